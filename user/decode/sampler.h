/* SPDX-License-Identifier: MIT */
/* Picks instruction samples from one stream, at the instructions that perf picks. */
#ifndef PTCAP_DECODE_SAMPLER_H
#define PTCAP_DECODE_SAMPLER_H

#include "decode/decode.h"

/* Zeroed at the start of the stream. */
struct sampler {
	u64 since;    /* instructions since the last sample */
	u64 clock;    /* at the end of the last flow */
	u64 window;   /* start of the last period of time that has been dealt with */
	bool running; /* tracing has not ended since a period began */
};

/*
 * Adds PT_EVENT_SAMPLE events to the stream's next flow, which lists every edge and has its ticks
 * and all its marks. @scratch is memory to reuse. False when memory is out.
 */
bool sampler_apply(struct sampler *sampler, const struct wants *wants, const struct pt_edge *edges,
		   struct pt_flow *flow, u32 instructions, struct pt_flow *scratch);

#endif
