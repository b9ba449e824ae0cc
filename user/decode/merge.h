/* SPDX-License-Identifier: MIT */
/*
 * Interleaves the streams and the sideband by time, as perf does: a stream runs until its time
 * passes that of the next stream, or reaches that of the next record. This is the serial part of a
 * decode, and works on marks, never on single edges.
 */
#ifndef PTCAP_DECODE_MERGE_H
#define PTCAP_DECODE_MERGE_H

#include "decode/delivery.h"
#include "decode/log.h"
#include "decode/sampler.h"
#include "decode/switches.h"

/* How far the merge is in one stream. */
struct track {
	struct slice slice; /* what its next slice will have in common with the last */
	struct chunk *chunk;
	u32 mark, event, edge; /* the next of each in the chunk's flow */
	u64 floor;	       /* the time it had reached before this chunk */
	u8 ratio;	       /* as last reported */
	bool queued;	       /* it is in the heap */
	struct switches switches;
	struct sampler sampler;
	struct chunk *spent; /* its last chunk, if the log may yet want it */
};

struct merge {
	const struct recording *recording;
	const struct wants *wants;
	struct supply *supply;
	struct delivery *delivery;
	struct log *log; /* or NULL */
	struct totals *totals;
	u64 total_bytes;   /* for progress; 0 when unknown */
	struct error *err; /* left empty if memory ran out */

	ARRAY(struct track) tracks; /* as recording.streams */
	struct heap heap;
	size_t record; /* the next of the sideband */
	bool muted;    /* what passes now is another shard's */
	struct pt_flow scratch;
};

void merge_free(struct merge *merge);

/* Queues the streams that have something to decode. */
int merge_refresh(struct merge *merge);

/* Delivers the records up to and including @tsc, and the trace from before it. */
int merge_until(struct merge *merge, u64 tsc);

/* Gives up the open chunks, before more of a pipe is read. Their places are kept. */
int merge_pause(struct merge *merge);

#endif
