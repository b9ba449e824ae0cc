/* SPDX-License-Identifier: MIT */
/* A trail is a thread's call stack and last branches, followed through the edges in their order. */
#ifndef PTCAP_DECODE_TRAIL_H
#define PTCAP_DECODE_TRAIL_H

#include "decode/decode.h"

/* A stack that would grow deeper forgets its outer half. */
#define TRAIL_MAX_DEPTH 8192

/* The edges that a call stack depends on. */
#define TRAIL_STACK_EDGES (PT_CALL | PT_RETURN | PT_TRACE_BEGIN)

struct last_branch {
	u64 from, to;
	u16 flags; /* enum pt_flag */
	u16 cycles;
	bool predicted, mispredicted;
};

struct past_edge {
	const struct view *view;
	u32 edge;
};

/* How deep the stack is after an edge; for a return, as deep as at its call. */
struct level {
	u32 position, depth;
};

struct trail {
	/* Where the trace came from. A thread starts afresh wherever it does not run on. */
	const struct stream *stream;
	u32 stretch;
	u32 depth, room;
	u64 *returns; /* from index 1, outermost first */
	struct past_edge *ring;
	u64 branches; /* ever put into the ring */
};

/* Set the first six members of a zeroed one. */
struct trails {
	const struct recording *recording;
	bool stacks;
	bool sifts; /* wants.odd_edges is TRAIL_STACK_EDGES */
	u16 noted;  /* branches with any of these flags get a level */
	u32 ring_size;
	bool through_gaps; /* keep them where a ring lost data, as perf does */
	ARRAY(struct trail *) tasks, idle;
	ARRAY(struct stack_step) steps; /* by edge */
	ARRAY(u32) sifted;
};

/* Sets @trail to NULL for a thread that is not known. False when memory is out. */
bool trail_find(struct trails *all, const struct task *task, s32 cpu, struct trail **trail);

/*
 * Follows the slice's edges from position @begin to @end. Unless @levels is NULL, stores those of
 * the noted edges there, given room for all, and moves it on. False when memory is out.
 */
bool trail_follow(struct trails *all, struct trail *trail, const struct pt_edge *edges,
		  const struct slice *slice, u32 begin, u32 end, struct level **levels);

/*
 * A call chain of up to @size addresses as a sample holds it, with PERF_CONTEXT_* markers, for
 * which @chain needs room too: @size + 1 in all. Returns its length. A @late one is for a sample
 * that the kernel took while the trace went on. @trail may be NULL.
 */
u32 trail_chain(const struct trails *all, const struct trail *trail, u64 ip, bool late, u64 *chain,
		u32 size);

/* Up to @size last branches, newest first. Returns how many. */
u32 trail_branches(const struct trails *all, const struct trail *trail, const struct pt_edge *edges,
		   u64 ip, bool late, struct last_branch *branches, u32 size);

void trails_free(struct trails *all);

#endif
