/* SPDX-License-Identifier: MIT */
/* Where a hopper's counts go. */
#ifndef PTCAP_PT_COLLECTOR_H
#define PTCAP_PT_COLLECTOR_H

#include "base/types.h"

struct pt_tally {
	u32 counter, times;
};

#define PT_HOP_TALLIES 256 /* the most in one hop */
#define PT_COLLECTED 1024

#define PT_NO_COUNTER UINT32_MAX

/* Is given counts in batches: each counter is to go up by so many. */
struct pt_collector {
	/* By edge, the number of its counter or PT_NO_COUNTER, for good. NULL if memory is out. */
	const u32 *(*counters)(struct pt_collector *collector);
	void (*take)(struct pt_collector *collector);
	u64 instructions; /* added to, and otherwise the owner's */
	size_t nr;
	struct pt_tally tallies[PT_COLLECTED + 2 * PT_HOP_TALLIES];
};

#endif
