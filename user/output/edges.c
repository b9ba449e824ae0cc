// SPDX-License-Identifier: MIT
/* --format=edges: how often each branch went to each target, in the order of their addresses. */
#include "output/counts.h"

static void add_edge(void *branches, const struct census *census, const struct pt_edge *edge,
		     u64 count)
{
	if (edge->flags & PT_BRANCH && census_selects(census, edge->from))
		pairs_add(branches, edge->from.offset, edge->to.offset, count);
}

static int print(struct census *census)
{
	struct pairs branches = {};
	int ret;

	census_visit(census, add_edge, &branches);
	pairs_settle(&branches);
	ret = census_print(census, &branches, (const char *const[]){ "", " ", " ", "\n" });
	free(branches.at);
	return ret;
}

const struct census_format edges_format = { .edges = PT_BRANCH, .print = print };
