// SPDX-License-Identifier: MIT
/* A crit-bit tree: it needs no balancing, and no input can make it deeper than 64. */
#include "base/trie.h"

struct trie {
	u64 key; /* in a fork, only the bits above @bit count */
	u64 bit; /* the one that its sides differ in; 0 in a leaf */
	union {
		const struct trie *side[2];
		void *value;
	};
};

/* Whether @node is a fork that @key belongs under. */
static bool leads_to(const struct trie *node, u64 key)
{
	return (node->key ^ key) >> 1 < node->bit;
}

static int side_of(const struct trie *node, u64 key)
{
	return !!(key & node->bit);
}

/* A fork like @shape, with @near on the side of @key and @far on the other. */
static const struct trie *fork_of(struct arena *arena, struct trie shape, u64 key,
				  const struct trie *near, const struct trie *far)
{
	shape.side[side_of(&shape, key)] = near;
	shape.side[!side_of(&shape, key)] = far;
	return near ? arena_new(arena, shape) : far;
}

/* Puts @leaf at @key; a NULL one removes it. */
static const struct trie *replace(struct arena *arena, const struct trie *node, u64 key,
				  const struct trie *leaf)
{
	u64 bit;

	if (!node || (!node->bit && node->key == key))
		return leaf;
	if (leads_to(node, key)) {
		int side = side_of(node, key);

		return fork_of(arena, *node, key, replace(arena, node->side[side], key, leaf),
			       node->side[!side]);
	}
	bit = 1ULL << (63 - __builtin_clzll(node->key ^ key));
	return fork_of(arena, (struct trie){ .key = key, .bit = bit }, key, leaf, node);
}

const struct trie *trie_put(struct arena *arena, const struct trie *root, u64 key, void *value)
{
	const struct trie *leaf = arena_new(arena, (struct trie){ .key = key, .value = value });
	const struct trie *changed = replace(arena, root, key, leaf);

	return arena->failed ? root : changed;
}

const struct trie *trie_remove(struct arena *arena, const struct trie *root, u64 key)
{
	const struct trie *changed = replace(arena, root, key, NULL);

	return arena->failed ? root : changed;
}

void *trie_get(const struct trie *root, u64 key)
{
	while (root && root->bit)
		root = root->side[side_of(root, key)];
	return root && root->key == key ? root->value : NULL;
}

static inline void *nearest(const struct trie *node, u64 key, int toward)
{
	const struct trie *passed = NULL;

	if (!node)
		return NULL;
	while (leads_to(node, key)) {
		int side = side_of(node, key);

		if (side != toward)
			passed = node->side[toward];
		node = node->side[side];
	}
	/* All of @node now lies on one side of the key. */
	if (node->key != key && (node->key > key) != toward)
		node = passed;
	while (node && node->bit)
		node = node->side[!toward];
	return node ? node->value : NULL;
}

void *trie_floor(const struct trie *root, u64 key)
{
	return nearest(root, key, 0);
}

void *trie_ceiling(const struct trie *root, u64 key)
{
	return nearest(root, key, 1);
}
