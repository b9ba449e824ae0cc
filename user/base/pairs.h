/* SPDX-License-Identifier: MIT */
/* Counts by a pair of addresses: the ends of a branch, or of a range of code. */
#ifndef PTCAP_BASE_PAIRS_H
#define PTCAP_BASE_PAIRS_H

#include "base/array.h"

struct pair {
	u64 first, second, count;
};

/* A zeroed one is empty; free(pairs.at) releases it. */
struct pairs {
	struct pair *at;
	size_t nr, room;
	bool failed; /* memory ran out */
};

static inline void pairs_add(struct pairs *pairs, u64 first, u64 second, u64 count)
{
	pairs->failed |= !array_push(pairs, (struct pair){ first, second, count });
}

/* Sorts them, and adds up those with the same addresses. */
void pairs_settle(struct pairs *pairs);

/* Among settled pairs: the index of the first that is not below these addresses, and its count. */
size_t pairs_find(const struct pairs *pairs, u64 first, u64 second);
u64 pairs_count(const struct pairs *pairs, u64 first, u64 second);

#endif
