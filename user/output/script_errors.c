// SPDX-License-Identifier: MIT
/* Plans the lines of errors. perf reports a missing file only once or twice. */
#include "output/script_planner.h"

#define FAULT_EDGES 3 /* the end of the trace, its start, and one to spare */

bool planner_visit(struct planner *planner, struct location at, bool for_line)
{
	struct visit visit = { place_image_of(at).image, for_line };

	for (size_t i = planner->visits.nr; i--;) {
		if (planner->visits.at[i].image == visit.image)
			return planner->visits.at[i].for_line;
	}
	planner->failed |= !array_push(&planner->visits, visit);
	return for_line;
}

/* The first entry into a file tends to fault, and perf reads the code for that interrupt's line. */
static bool is_surplus(struct planner *planner, const struct slice *slice)
{
	for (u32 back = 1; back <= MIN(slice->begin, FAULT_EDGES); back++) {
		const struct pt_edge *edge =
			&planner->edges[slice->flow->edges.at[slice->begin - back]];

		if (edge->flags & PT_ASYNC && edge->flags & planner->branch_mask)
			planner_visit(planner, edge->from, true);
	}
	return planner_visit(planner, view_locate(slice->view, slice->event->ip), false) &&
	       slice->last_report;
}

void plan_error(struct planner *planner, const struct slice *slice)
{
	const struct itrace *itrace = &planner->options->itrace;
	u64 error = slice->event->payload;

	if (error == PT_ERROR_NO_CODE && (slice->repeated || is_surplus(planner, slice)))
		return;
	if (itrace->errors && !itrace_hides(itrace, error) &&
	    (error == PT_ERROR_LOST ||
	     planner_in_time(planner, trace_time(planner->recording, slice->mark->tsc))) &&
	    planner_count(planner))
		planner_add(planner, (struct item){ .type = ITEM_ERROR, .slice = slice });
}
