/* SPDX-License-Identifier: MIT */
/* Call stacks that share their common beginnings, each with a weight. */
#ifndef PTCAP_OUTPUT_CALL_TREE_H
#define PTCAP_OUTPUT_CALL_TREE_H

#include "base/array.h"
#include "base/lookup.h"

struct tree_node {
	u64 self;
	u32 parent, name;
};

/* Nodes count from 1. The root has no name. */
struct call_tree {
	struct tree_node *at;
	size_t nr, room;
	struct lookup lookup;
	u32 root;
};

/* For a zeroed or freed tree. All these return 0 or false when memory is out. */
bool call_tree_init(struct call_tree *tree);
void call_tree_free(struct call_tree *tree);

static inline u32 call_tree_child(struct call_tree *tree, u32 parent, u32 name)
{
	u32 node = array_reserve(tree, 1) ?
			   lookup_number(&tree->lookup, (u64)parent << 32 | name, tree->nr) :
			   0;

	if (node == tree->nr)
		tree->at[tree->nr++] = (struct tree_node){ 0, parent, name };
	return node;
}

/* Puts a frame under every stack. Returns its node. */
u32 call_tree_raise(struct call_tree *tree, u32 name);

/* Adds @from to @to, and frees it. */
bool call_tree_merge(struct call_tree *to, struct call_tree *from);

/* Deeper frames are shown as one. */
#define TREE_MAX_DEPTH 1000
#define DEEPER_NAME "[deeper]"

struct tree_visit {
	const char *name;
	u32 depth; /* 0 for a child of the root */
	u64 self, total;
};

#define VISIT_SKIP 1 /* leave out what lies above this node */

/*
 * Visits the nodes that have any weight, each before its children, and those in order of name.
 * Ends with the first negative value of visit(). The tree cannot grow afterwards.
 */
int call_tree_walk(struct call_tree *tree, const struct names *names,
		   int (*visit)(void *context, const struct tree_visit *visit), void *context);

#endif
