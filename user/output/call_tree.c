// SPDX-License-Identifier: MIT
/* A parent comes before its children in the array, except that each root follows the last one. */
#include "output/call_tree.h"

#include <errno.h>

struct links {
	u64 total;
	u32 child, sibling;
};

bool call_tree_init(struct call_tree *tree)
{
	tree->root = 1;
	return array_cover(tree, tree->root);
}

void call_tree_free(struct call_tree *tree)
{
	free(tree->at);
	free(tree->lookup.slots);
	*tree = (struct call_tree){};
}

u32 call_tree_raise(struct call_tree *tree, u32 name)
{
	u32 node = tree->root, root = tree->nr;

	if (!array_cover(tree, root) || !lookup_number(&tree->lookup, (u64)root << 32 | name, node))
		return 0;
	tree->at[node].parent = tree->root = root;
	tree->at[node].name = name;
	return node;
}

static bool was_root(const struct call_tree *tree, u32 node)
{
	return tree->at[node].parent > node;
}

static bool copy_node(struct call_tree *to, const struct call_tree *from, u32 node, u32 *copies)
{
	const struct tree_node *original = &from->at[node];

	copies[node] = call_tree_child(to, copies[original->parent], original->name);
	to->at[copies[node]].self += original->self;
	return copies[node];
}

bool call_tree_merge(struct call_tree *to, struct call_tree *from)
{
	u32 *copies;
	bool done;

	if (from->nr > to->nr) {
		struct call_tree smaller = *to;

		*to = *from;
		*from = smaller;
	}
	copies = calloc(from->nr, sizeof(*copies));
	done = copies;
	if (done)
		copies[from->root] = to->root;
	for (u32 node = from->nr - 1; done && node; node--)
		done = !was_root(from, node) || copy_node(to, from, node, copies);
	for (u32 node = 1; done && node < from->nr; node++)
		done = was_root(from, node) || node == from->root ||
		       copy_node(to, from, node, copies);
	free(copies);
	call_tree_free(from);
	return done;
}

static void add_up(const struct call_tree *tree, struct links *links)
{
	for (u32 node = tree->nr - 1; node; node--) {
		links[node].total += tree->at[node].self;
		if (!was_root(tree, node))
			links[tree->at[node].parent].total += links[node].total;
	}
	for (u32 node = 1; node < tree->nr; node++) {
		if (was_root(tree, node))
			links[tree->at[node].parent].total += links[node].total;
	}
}

static int by_name(const void *left, const void *right, void *context)
{
	char *const *names = context;

	return strcmp(names[*(const u32 *)left], names[*(const u32 *)right]);
}

/* Chains the nodes of each name, then hands them to their parents, the last name first. */
static bool link_children(const struct call_tree *tree, const struct names *names,
			  struct links *links)
{
	u32 *order = calloc(2 * names->nr, sizeof(*order)), *chains = order + names->nr;

	if (!order)
		return false;
	for (u32 name = 0; name < names->nr; name++)
		order[name] = name;
	qsort_r(order + 1, names->nr - 1, sizeof(*order), by_name, (void *)names->at);
	for (u32 node = 1; node < tree->nr; node++) {
		if (links[node].total) {
			links[node].sibling = chains[tree->at[node].name];
			chains[tree->at[node].name] = node;
		}
	}
	for (u32 i = names->nr - 1; i; i--) {
		for (u32 node = chains[order[i]], next; node; node = next) {
			next = links[node].sibling;
			links[node].sibling = links[tree->at[node].parent].child;
			links[tree->at[node].parent].child = node;
		}
	}
	free(order);
	return true;
}

int call_tree_walk(struct call_tree *tree, const struct names *names,
		   int (*visit)(void *context, const struct tree_visit *visit), void *context)
{
	u32 path[TREE_MAX_DEPTH + 1], depth = 0;
	struct links *links;
	int ret = 0;

	free(tree->lookup.slots);
	tree->lookup = (struct lookup){};
	links = calloc(tree->nr, sizeof(*links));
	if (links)
		add_up(tree, links);
	if (!links || !link_children(tree, names, links)) {
		free(links);
		return -ENOMEM;
	}
	for (path[0] = links[tree->root].child; ret >= 0 && (depth || path[0]);) {
		u32 node = path[depth];
		struct tree_visit at;

		if (!node) {
			depth--;
			continue;
		}
		at = (struct tree_visit){ names->at[tree->at[node].name], depth,
					  tree->at[node].self, links[node].total };
		path[depth] = links[node].sibling;
		ret = visit(context, &at);
		if (ret || !links[node].child)
			continue;
		at.total -= at.self;
		if (depth + 1 < TREE_MAX_DEPTH)
			path[++depth] = links[node].child;
		else
			ret = visit(context, &(struct tree_visit){ DEEPER_NAME, depth + 1, at.total,
								   at.total });
	}
	free(links);
	return MIN(ret, 0);
}
