// SPDX-License-Identifier: MIT
/* --format=stat: the totals, one to a line. */
#include <inttypes.h>

#include "output/counts.h"

static void count_selected(const struct census *census, struct totals *totals)
{
	totals->instructions = totals->branches = 0;
	for (u32 i = 0; i < census->nr_edges; i++) {
		const struct pt_edge *edge = &census->edges[i];

		if (!census->counts[i] || !census_selects(census, edge->from))
			continue;
		totals->instructions += census->counts[i] * edge->instructions;
		totals->branches += edge->flags & PT_BRANCH ? census->counts[i] : 0;
	}
}

static int print(struct census *census)
{
	struct totals totals = *census->totals;
	struct text *text = &census->text;

	if (selection_has_moments(census->selection) || selection_has_code(census->selection))
		count_selected(census, &totals);
	text_printf(text, "trace bytes: %" PRIu64 "\n", totals.trace_bytes);
	text_printf(text, "skipped bytes: %" PRIu64 "\n", totals.skipped_bytes);
	text_printf(text, "instructions: %" PRIu64 "\n", totals.instructions);
	text_printf(text, "branches: %" PRIu64 "\n", totals.branches);
	text_printf(text, "errors: %" PRIu64 "\n", totals.errors);
	text_printf(text, "gaps: %" PRIu64 "\n", totals.gaps);
	return 0;
}

const struct census_format stat_format = { .edges = PT_ANY_EDGE,
					   .totals_do = true,
					   .print = print };
