/* SPDX-License-Identifier: MIT */
/* Finds the places at which the trace in a ring can be cut. Ranges are [from, to). */
#ifndef PTCAP_CAPTURE_RING_H
#define PTCAP_CAPTURE_RING_H

#include <sys/uio.h>

#include "base/buffer.h"
#include "pt/sync.h"

/* Trace is missing at this position of a stream. */
struct ring_gap {
	u64 position;
	u64 tsc, time;	   /* whichever the source knows; the other is 0 */
	const char *cause; /* NULL: the ring was full */
	bool intended;	   /* a stop filter ended the trace, and nothing is lost */
};

/* Position P is at data[P % size]. */
struct ring {
	u32 cpu;
	const u8 *data;
	u64 size;
	u64 head, tail;
	ARRAY(struct ring_gap) gaps; /* not yet reached by the tail */
	bool seeking;		     /* for the PSB after a gap */
	u64 saved;		     /* bytes, in all snapshots so far */

	/* When a stream rotates: what was written since the last PSB, to start the next file with.
	 */
	struct buffer lead_in;
	bool lead_in_due;

	/* The source's own. */
	void *status, *control;
	u64 gaps_taken, full_at;
};

static inline struct ring ring_of_lead_in(const struct ring *ring)
{
	return (struct ring){ .cpu = ring->cpu,
			      .data = ring->lead_in.at,
			      .size = ring->lead_in.nr };
}

/* The range as it lies in memory. The second piece is empty unless it wraps. */
void ring_pieces(const struct ring *ring, u64 from, u64 to, struct iovec pieces[2]);

/* The position of the first or last PSB in the range, or @to. */
u64 ring_first_psb(const struct ring *ring, u64 from, u64 to);
u64 ring_last_psb(const struct ring *ring, u64 from, u64 to);

/* What the PSB at @from says. */
struct pt_psb ring_read_psb(const struct ring *ring, u64 from, u64 to);

/*
 * The end of the last whole packet, short of a PSB or FUP whose closing packet is missing, and of a
 * TNT whose deferred TIPs may be. A packet starts at @from.
 */
u64 ring_whole_packets(const struct ring *ring, u64 from, u64 to);

/*
 * After a gap, perf would follow the old flow on towards the address in the next PSB. This copies
 * the PSB at @from, with that address moved into a TIP.PGE after it: "the trace begins here".
 * Returns the size, which stays the same, or 0 if there is no address.
 */
#define RING_PSB_ROOM 256
size_t ring_restart_psb(const struct ring *ring, u64 from, u64 to, u8 out[RING_PSB_ROOM]);

#endif
