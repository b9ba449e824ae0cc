/* SPDX-License-Identifier: MIT */
/*
 * The hops met so far. They lie in the order in which they first ran, which is much the order in
 * which they run again, and only their numbers are scattered by hash. That keeps the memory that a
 * large program touches small.
 */
#ifndef PTCAP_PT_HOP_MEMO_H
#define PTCAP_PT_HOP_MEMO_H

#include "pt/collector.h"

struct pt_hop_key {
	u64 ips[2]; /* where it starts, and where it ends */
	u64 tokens;
};

struct pt_hop {
	struct pt_hop_key key;
	u32 hits;
	u32 list; /* in the memo's lists */
} __attribute__((aligned(32)));

struct pt_hop_memo {
	struct pt_hop *hops; /* number 0 matches no key */
	u32 *index;	     /* their numbers, by hash */
	u32 shift;	     /* turns a hash into a slot of the index */
	u32 nr_hops, max_hops;
	/* For each hop, { instructions, how many tallies } and then its tallies. */
	struct pt_tally *lists;
	u32 lists_used;
	u32 *touched; /* the hops that have hits */
	size_t nr_touched;
};

/* It grows as it fills, up to about @budget bytes. */
int pt_hop_memo_init(struct pt_hop_memo *memo, size_t budget);
void pt_hop_memo_free(struct pt_hop_memo *memo);

/* A closed hop ends in an odd token. An open one is looked up without its end. */
static inline bool pt_hop_is_closed(u64 tokens)
{
	return tokens & 0x0101010101010100;
}

static inline u64 pt_hop_hash(const u64 ips[2], u64 tokens, bool closed)
{
	return ((ips[0] * HASH_ODD + (closed ? ips[1] : 0)) ^ tokens) * HASH_OTHER_ODD;
}

static inline bool pt_hop_matches(const struct pt_hop *hop, const u64 ips[2], u64 tokens,
				  bool closed)
{
	return hop->key.tokens == tokens && hop->key.ips[0] == ips[0] &&
	       (!closed || hop->key.ips[1] == ips[1]);
}

/* These give the hop's number, or 0 if it is not there or has no room. */
u32 pt_hop_memo_find(struct pt_hop_memo *memo, const u64 ips[2], u64 tokens);
u32 pt_hop_memo_add(struct pt_hop_memo *memo, struct pt_hop_key key, u32 instructions,
		    const u32 *counters, size_t nr);

bool pt_hop_memo_full(const struct pt_hop_memo *memo);
/* Hands the hits over, and clears them. */
void pt_hop_memo_harvest(struct pt_hop_memo *memo, struct pt_collector *collector);
/* Drops every hop, with its hits. */
void pt_hop_memo_clear(struct pt_hop_memo *memo);

#endif
