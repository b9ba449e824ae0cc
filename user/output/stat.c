// SPDX-License-Identifier: MIT
/* --format=stat: the totals, one to a line. */
#include <inttypes.h>

#include "output/counts.h"

static void add_edge(void *context, const struct census *census, const struct pt_edge *edge,
		     u64 count)
{
	struct totals *totals = context;

	if (!census_selects(census, edge->from))
		return;
	totals->instructions += count * edge->instructions;
	totals->branches += edge->flags & PT_BRANCH ? count : 0;
}

static int print(struct census *census)
{
	struct totals totals = *census->totals;
	struct buffer *text = &census->text;

	if (selection_has_moments(census->selection) || selection_has_code(census->selection)) {
		totals.instructions = totals.branches = 0;
		census_visit(census, add_edge, &totals);
	}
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
