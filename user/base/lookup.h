/* SPDX-License-Identifier: MIT */
/* A hash table from 64-bit keys to numbers. A zeroed one is empty; free(lookup.slots) ends it. */
#ifndef PTCAP_BASE_LOOKUP_H
#define PTCAP_BASE_LOOKUP_H

#include "base/types.h"

struct lookup_slot {
	u64 key;
	u32 number; /* 0: the slot is free */
} __attribute__((packed, aligned(4)));

struct lookup {
	struct lookup_slot *slots;
	size_t used, size;
};

bool lookup_grow(struct lookup *lookup);

static inline struct lookup_slot *lookup_probe(const struct lookup *lookup, u64 key)
{
	size_t at = (key ^ key >> 29) * HASH_ODD >> __builtin_clzll(lookup->size - 1);

	while (lookup->slots[at].number && lookup->slots[at].key != key)
		at = (at + 1) & (lookup->size - 1);
	return &lookup->slots[at];
}

/*
 * The key's number. A new key gets @fresh, which must be above 0 and above all the numbers so far.
 * Returns 0 when memory is out.
 */
static inline u32 lookup_number(struct lookup *lookup, u64 key, u32 fresh)
{
	struct lookup_slot *slot;

	if (unlikely(2 * lookup->used >= lookup->size) && !lookup_grow(lookup))
		return 0;
	slot = lookup_probe(lookup, key);
	if (!slot->number) {
		*slot = (struct lookup_slot){ key, fresh };
		lookup->used++;
	}
	return slot->number;
}

/* Strings by number, from 1, each kept once. A zeroed table is empty. */
struct names {
	struct lookup lookup;
	char **at;
	size_t nr, room;
};

/* Returns 0 when memory is out. */
u32 names_number(struct names *names, const char *name);
void names_free(struct names *names);

#endif
