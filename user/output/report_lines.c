// SPDX-License-Identifier: MIT
/* Which source lines the instructions of an edge are on. */
#include "output/report.h"
#include "pt/instruction.h"

/* Code without debug information goes by its function's name. */
u32 report_line_code(struct report *report, struct location at)
{
	struct functions *functions = &report->base.calls.functions;
	u32 function = function_at(functions, at), name = functions->at[function].name;
	struct place place = place_image_of(at);
	struct source_line line;
	char text[NAME_MAX + 16];

	if (place_source(&place, &line, 1) && line.path) {
		snprintf(text, sizeof(text), "%.255s:%u", basename(line.path), line.line);
		name = functions_name(functions, text);
	}
	return report_code(report, function, name);
}

static bool add_run(struct report *report, struct edge_runs *runs, struct line_run run)
{
	if (runs->nr && report->runs.at[report->runs.nr - 1].code == run.code) {
		report->runs.at[report->runs.nr - 1].instructions += run.instructions;
		return true;
	}
	runs->nr++;
	return array_push(&report->runs, run);
}

static bool find_runs(struct report *report, const struct pt_edge *edge, struct edge_runs *runs)
{
	struct location at = pt_edge_start(edge);

	for (u32 i = 0; i < edge->instructions; i++) {
		struct pt_instruction insn;
		size_t size = 0;
		const u8 *code = at.region->code(at.region, at.offset, &size);

		if (!add_run(report, runs, (struct line_run){ report_line_code(report, at), 1 }))
			return false;
		if (code && pt_instruction_decode(code, size, edge->bits, &insn))
			at.offset += insn.size;
	}
	at = edge->flags & PT_TRACE_BEGIN ? edge->to : edge->from;
	return add_run(report, runs, (struct line_run){ report_line_code(report, at), 0 });
}

struct edge_runs report_edge_runs(struct report *report, u32 edge)
{
	struct edge_runs runs = { .first = report->runs.nr };
	struct calls *calls = &report->base.calls;

	if (likely(edge < report->edge_runs.nr && report->edge_runs.at[edge].nr))
		return report->edge_runs.at[edge];
	if (array_cover(&report->edge_runs, edge) && find_runs(report, &calls->edges[edge], &runs))
		return report->edge_runs.at[edge] = runs;
	calls->failed = true;
	return (struct edge_runs){};
}
