/* SPDX-License-Identifier: MIT */
/* One thread's cache of what the walker did with a block and the next few tokens. */
#ifndef PTCAP_PT_MEMO_H
#define PTCAP_PT_MEMO_H

#include "pt/flow.h"

#define PT_STEP_TNTS 3 /* the most TNT tokens in a key */
#define PT_STEP_SLOTS 7
#define PT_STEP_EDGES UINT8_MAX
#define PT_EDGES_PER_ENTRY 16 /* room in the lists */
#define PT_STEP_UNBOUND UINT8_MAX

struct pt_key {
	u64 blocks; /* the current one, above its return address if it ends in a return */
	u64 input;  /* the tokens, above the block that their TIP leads to */
};

/* What a step adds to the flow. */
struct pt_yield {
	u32 list; /* where its edges are in the memo's lists */
	u16 instructions;
	u8 branches, nr_edges;
	/* What comes before the first branch that uses a token; PT_STEP_UNBOUND if none does. */
	u8 prefix_edges, prefix_branches;
} __attribute__((packed, aligned(2)));

/* One cache line. */
struct pt_entry {
	struct pt_key key;
	u32 slots[PT_STEP_SLOTS]; /* the new top of the stack, which ends with the new block */
	u32 hits;
	struct pt_yield yield;
	u8 pops, pushes;
	u8 tokens, ips; /* used up */
	u8 change;	/* to the next token, if it is partly used */
	u8 reach;	/* bits of TNT tokens in the next key, at most */
} __attribute__((aligned(64)));

struct pt_memo {
	struct pt_entry *entries;
	u32 shift; /* turns a hash into an index */
	u32 nr_entries, max_entries, used;
	u32 *lists;
	u32 lists_used;
	u64 *counts; /* by edge, of the hits no longer in entries; NULL if not wanted */
	/* Hits on their way there. In a batch, the waits for memory overlap. */
	struct pt_harvested {
		u32 list, nr_edges, hits;
	} harvested[64];
	size_t nr_harvested;
};

/* The memo grows as it fills, up to about @budget bytes. */
int pt_memo_init(struct pt_memo *memo, size_t budget, bool counts);
void pt_memo_free(struct pt_memo *memo);

static inline u64 pt_key_hash(struct pt_key key)
{
	return key.blocks * HASH_ODD + key.input * HASH_OTHER_ODD;
}

static inline bool pt_key_equal(struct pt_key a, struct pt_key b)
{
	return likely(a.blocks == b.blocks) && likely(a.input == b.input);
}

/* Where a key is most likely to be. */
static inline struct pt_entry *pt_memo_home(const struct pt_memo *memo, u64 hash)
{
	return &memo->entries[hash >> memo->shift];
}

/* A key has one other place than its home, in the same pair of cache lines. */
static inline struct pt_entry *pt_memo_neighbour(const struct pt_memo *memo,
						 const struct pt_entry *home)
{
	return &memo->entries[(home - memo->entries) ^ 1];
}

static __always_inline void pt_memo_prefetch(const struct pt_memo *memo, struct pt_key key)
{
	const struct pt_entry *home = pt_memo_home(memo, pt_key_hash(key));

	__builtin_prefetch(home);
	__builtin_prefetch(pt_memo_neighbour(memo, home));
}

struct pt_entry *pt_memo_find(struct pt_memo *memo, struct pt_key key);

/* The lists of evicted entries are only reclaimed by starting afresh, at the next addition. */
static inline bool pt_memo_full(const struct pt_memo *memo)
{
	return memo->lists_used > memo->max_entries * PT_EDGES_PER_ENTRY;
}

/* May move or drop any other entry, though every place stays valid. */
void pt_memo_add(struct pt_memo *memo, const struct pt_entry *entry, const u32 *edges);

/* Puts a word after the edges of the entry just added: at most one for each of them. */
static inline void pt_memo_append(struct pt_memo *memo, u32 word)
{
	memo->lists[memo->lists_used++] = word;
}

/* Counts edges that ran outside any step. */
void pt_memo_count(struct pt_memo *memo, const u32 *edges, size_t nr);

/* Moves every entry's hits into the counts. */
void pt_memo_harvest(struct pt_memo *memo);
/* The same, and drops the entries. */
void pt_memo_clear(struct pt_memo *memo);

#endif
