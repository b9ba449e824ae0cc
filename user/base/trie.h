/* SPDX-License-Identifier: MIT */
/*
 * An ordered map from u64 to pointers in which every version lives on: a change returns a new root
 * and shares the rest. So a copy is free, and readers need no lock. NULL is the empty map. When
 * the arena fails, a change does nothing.
 */
#ifndef PTCAP_BASE_TRIE_H
#define PTCAP_BASE_TRIE_H

#include "base/arena.h"

struct trie;

const struct trie *trie_put(struct arena *arena, const struct trie *root, u64 key, void *value);
const struct trie *trie_remove(struct arena *arena, const struct trie *root, u64 key);

/* The value at @key; at the nearest key at or below it; at or above it. NULL if there is none. */
void *trie_get(const struct trie *root, u64 key);
void *trie_floor(const struct trie *root, u64 key);
void *trie_ceiling(const struct trie *root, u64 key);

#endif
