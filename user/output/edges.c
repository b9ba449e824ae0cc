// SPDX-License-Identifier: MIT
/* --format=edges: how often each branch went to each target, in the order of their addresses. */
#include "output/counts.h"

static int print(struct census *census)
{
	struct pairs branches = {};
	int ret;

	for (u32 i = 0; i < census->nr_edges; i++) {
		const struct pt_edge *edge = &census->edges[i];

		if (census->counts[i] && edge->flags & PT_BRANCH &&
		    census_selects(census, edge->from))
			pairs_add(&branches, edge->from.offset, edge->to.offset, census->counts[i]);
	}
	pairs_settle(&branches);
	ret = census_print(census, &branches, (const char *const[]){ "", " ", " ", "\n" });
	free(branches.at);
	return ret;
}

const struct census_format edges_format = { .edges = PT_BRANCH, .print = print };
