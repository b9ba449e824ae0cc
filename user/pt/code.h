/* SPDX-License-Identifier: MIT */
/*
 * The blocks and edges met so far, shared by all threads. Neither ever moves, so reading them takes
 * no lock. Their number grows with the code that ran, not with the trace.
 */
#ifndef PTCAP_PT_CODE_H
#define PTCAP_PT_CODE_H

#include <pthread.h>

#include "pt/block.h"

/* A block's number is twice its index, plus this if it ends in a return. 0 means none. */
#define PT_BLOCK_RETURNS 1
/* Not a block either: on a return stack, an address that must be looked up again. */
#define PT_BLOCK_STALE 2

#define PT_MAX_BLOCKS (1U << 25)
#define PT_MAX_EDGES (1U << 26)

/* Finds numbers by hash. A slot holds the hash above the number, or 0. */
struct pt_index {
	u64 *slots;
	u32 mask, used;
};

struct pt_code {
	const struct pt_rules *rules;
	struct pt_block *blocks;
	struct pt_edge *edges;
	pthread_mutex_t lock; /* guards the rest, and writes to a block's links */
	u32 nr_blocks, nr_edges;
	u32 nr_by_parity[2]; /* edges; see rules.odd_edges */
	struct pt_index block_index, edge_index;
};

int pt_code_init(struct pt_code *code, const struct pt_rules *rules);
void pt_code_free(struct pt_code *code);

static inline struct pt_block *pt_code_block(const struct pt_code *code, u32 number)
{
	return &code->blocks[number >> 1];
}

/* A block's successors were mostly found just after it, and so lie just after it. */
static inline void pt_code_prefetch(const struct pt_code *code, u32 number)
{
	for (size_t line = 0; line < 3; line++)
		__builtin_prefetch((const char *)pt_code_block(code, number) + 64 * line);
}

/* These give a number, or 0 when memory is out. */
u32 pt_code_find_block(struct pt_code *code, struct pt_shapes *shapes, const struct space *space,
		       struct location start, u8 mode);
u32 pt_code_find_edge(struct pt_code *code, const struct pt_edge *edge);

/*
 * Links one way out of @block to block @next, over @edge unless that is NULL. A way that is already
 * linked stays as it is. False when memory is out.
 */
bool pt_code_link(struct pt_code *code, struct pt_block *block, bool taken, u32 next,
		  const struct pt_edge *edge);

/*
 * The code of @region from offset @first to @last has changed: retires its blocks and the links
 * to them, and returns how many. Nothing else may use @code meanwhile. Their memory is not reused.
 */
u32 pt_code_forget(struct pt_code *code, const struct region *region, u64 first, u64 last);

/* Pairs with the release in pt_code_link(): whoever sees the link sees its block and edge. */
static inline u32 pt_code_next(const struct pt_block *block, bool taken)
{
	return __atomic_load_n(&block->next[taken], __ATOMIC_ACQUIRE);
}

#endif
