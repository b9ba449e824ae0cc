/* SPDX-License-Identifier: MIT */
/*
 * Counts one stream's instructions and cycles, for IPC. It needs every edge, and wants.ticks. A
 * cycle count is exact only at the first branch that the next packet decides.
 */
#ifndef PTCAP_DECODE_TALLY_H
#define PTCAP_DECODE_TALLY_H

#include "decode/decode.h"

struct effort {
	u64 instructions, cycles;
};

struct tally {
	u64 exact;	 /* cycles at the last place that was reported with an exact count */
	u64 approximate; /* the same, at any branch that a packet decided */
	bool fresh;	 /* this is such a place */

	u64 read; /* by the clock, which runs ahead of the walk */
	bool pending;
	const u8 *flow_data;
	u64 flow_start, flow_end; /* in cycles */
	size_t tick;
	u32 position;
};

/* Reaches the end of the edge at @position. An untaken branch is @reported only by a sample. */
void tally_edge(struct tally *tally, const struct slice *slice, u32 position,
		const struct pt_edge *edge, bool reported);
void tally_event(struct tally *tally, const struct slice *slice);

#endif
