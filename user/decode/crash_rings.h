/* SPDX-License-Identifier: MIT */
/* The module's rings in a crash dump. */
#ifndef PTCAP_DECODE_CRASH_RINGS_H
#define PTCAP_DECODE_CRASH_RINGS_H

#include "base/reader.h"
#include "image/vmcore.h"

typedef ARRAY(struct ptcap_dump_label) crash_labels;

/* Those of the boot that crashed, by CPU. False when memory is out. */
bool crash_find_labels(const struct vmcore *core, crash_labels *labels);

struct crash_trace {
	struct bytes bytes; /* from a PSB on; empty if there is none */
	bool unpublished;   /* its end was found from its contents, and the last bit is missing */
	u8 *memory;	    /* to free */
};

/* -EINVAL if the ring's tables are damaged. */
int crash_read_trace(const struct vmcore *core, const struct ptcap_dump_label *label,
		     struct crash_trace *trace);

/*
 * The trace in a ring whose head is unknown, given twice over as @doubled. Unless it has @lapped,
 * it starts at the ring's start.
 */
struct bytes crash_recover_trace(struct bytes doubled, bool lapped);

#endif
