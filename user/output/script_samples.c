// SPDX-License-Identifier: MIT
/* Plans lines one at a time: what each holds, and whether it shows. */
#include "output/script_planner.h"

static const u8 made_from[] = {
	[PT_EVENT_SAMPLE] = MADE_INSTRUCTION,
	[PT_EVENT_TRANSACTION] = MADE_TRANSACTION,
	[PT_EVENT_PTWRITE] = MADE_PTWRITE,
	[PT_EVENT_PSB] = MADE_PSB,
	[PT_EVENT_CBR] = MADE_CBR,
	[PT_EVENT_MWAIT] = MADE_MWAIT,
	[PT_EVENT_PWRE] = MADE_PWRE,
	[PT_EVENT_EXSTOP] = MADE_EXSTOP,
	[PT_EVENT_PWRX] = MADE_PWRX,
	[PT_EVENT_IFLAG] = MADE_IFLAG,
	[PT_EVENT_TRACE] = MADE_EVT,
};

static bool in_time(const struct planner *planner, u64 time)
{
	u64 until;

	return !time || time_spans_have(&planner->options->selection.times, time, &until);
}

/* Counts an event against --max-events. */
static bool count_event(struct planner *planner)
{
	u64 limit = planner->options->max_events;

	return !limit || planner->shown++ < limit;
}

static struct trail *trail_of(struct planner *planner, const struct line *line)
{
	struct trail *trail = NULL;

	if (planner->follows)
		planner->failed |= !trail_find(&planner->trails, line->task, line->cpu, &trail);
	return trail;
}

static bool in_graph(struct planner *planner, const struct line *line, u32 depth)
{
	struct graph *graph;

	if (!planner->options->graph_functions.nr)
		return true;
	if (!array_cover(&planner->graphs, line->task->index)) {
		planner->failed = true;
		return false;
	}
	graph = &planner->graphs.at[line->task->index];
	if (graph->inside) {
		graph->inside = depth > graph->depth;
	} else {
		graph->inside = name_list_has(&planner->options->graph_functions, call_name(line));
		graph->depth = depth;
	}
	return graph->inside;
}

static bool switched_on(struct planner *planner, const struct style *style)
{
	bool flips = style == (planner->switched_off ? planner->switch_on : planner->switch_off);

	if (!flips)
		return !planner->switched_off;
	planner->switched_off = !planner->switched_off;
	return planner->options->show_switching;
}

static bool shows(struct planner *planner, const struct line *line, const struct trail *trail)
{
	const struct selection *selection = &planner->options->selection;
	u64 until;

	return selects_cpu(selection, line->cpu) &&
	       selects_task(selection, line->task, line->tsc, &until) &&
	       selects_code(selection, line->ip.at, line->ip.address) &&
	       in_graph(planner, line, trail ? trail->depth : 0) &&
	       switched_on(planner, line->style) && line->style->fields && count_event(planner);
}

u32 call_name_size(struct planner *planner, const struct line *line)
{
	struct printer printer = { .styles = planner->styles, .text = &planner->scratch };

	planner->scratch.nr = 0;
	print_call_name(&printer, line);
	return planner->scratch.nr;
}

static void set_indent(struct planner *planner, struct line *line, const struct trail *trail)
{
	u32 size = call_name_size(planner, line);

	if (size && trail)
		line->indent = INDENT_STEP * (trail->depth + !!(line->flags & PT_RETURN));
	line->pad = call_padding(&planner->column, line->indent + size);
}

static void add_line(struct planner *planner, enum item_type type, struct line *line)
{
	struct plan *plan = planner->plan;
	u64 time = line->time;

	if (line->style->fields & FIELD_TIME && planner->options->reltime) {
		if (!planner->origin)
			planner->origin = time;
		line->time -= planner->origin;
	} else if (line->style->fields & FIELD_TIME && planner->options->deltatime) {
		line->time = planner->previous_time ? time - planner->previous_time : 0;
		planner->previous_time = time;
	}
	planner_add(planner, (struct item){ type, plan->lines.nr, 1, line->slice });
	planner->failed |= !array_push(&plan->lines, *line);
}

static void add_chain(struct planner *planner, struct line *line, const struct trail *trail,
		      bool late)
{
	u32 size = planner->options->itrace.chain_size;
	struct plan *plan = planner->plan;

	if (!array_reserve(&plan->chains, size + 2)) {
		planner->failed = true;
		return;
	}
	line->chain = plan->chains.nr;
	line->chain_size = trail_chain(&planner->trails, trail, line->ip.address, late,
				       plan->chains.at + line->chain, size);
	plan->chains.nr += line->chain_size;
}

static void add_branches(struct planner *planner, struct line *line, const struct trail *trail,
			 bool late)
{
	u32 size = planner->options->itrace.last_branches_size;
	struct plan *plan = planner->plan;

	if (!array_reserve(&plan->branches, size + 1)) {
		planner->failed = true;
		return;
	}
	line->branches = plan->branches.nr;
	line->nr_branches =
		trail_branches(&planner->trails, trail, planner->edges, line->ip.address, late,
			       plan->branches.at + line->branches, size);
	for (u32 i = 0; i < line->nr_branches; i++)
		plan->branches.at[plan->branches.nr++].mispredicted =
			planner->options->mispredict_all;
}

/* Whether --itrace=s passes over the line. What it ran is added to the next one's period. */
static bool skips(struct planner *planner, struct line *line)
{
	bool skip = planner->skipped < planner->options->itrace.skip;
	const struct style *made = planner->styles->made;
	u32 stream = line->slice->stream->index;

	if (line->style == &made[MADE_CBR])
		return skip;
	planner->skipped += skip;
	if (line->style != &made[MADE_INSTRUCTION] || planner->options->itrace.quick)
		return skip;
	if (!array_cover(&planner->tallies, stream)) {
		planner->failed = true;
		return true;
	}
	line->period += planner->tallies.at[stream].skipped_instructions;
	planner->tallies.at[stream].skipped_instructions = skip ? line->period : 0;
	return skip;
}

/* An event made from the trace. */
static void offer(struct planner *planner, struct line line, const struct trail *trail)
{
	const struct style *style = line.style;

	if (!style->name || (planner->options->itrace.skip && skips(planner, &line)) ||
	    !shows(planner, &line, trail))
		return;
	if (style->branch && style->fields & FIELD_CALLINDENT)
		set_indent(planner, &line, trail);
	if (style->chain)
		add_chain(planner, &line, trail, false);
	if (style->last_branches)
		add_branches(planner, &line, trail, false);
	add_line(planner, ITEM_SAMPLE, &line);
}

void plan_edges(struct planner *planner, const struct slice *slice)
{
	const struct pt_mark *mark = slice->mark;
	struct line line = line_of_slice(slice);
	struct trail *trail = trail_of(planner, &line);

	for (u32 position = slice->begin; position < slice->end; position++) {
		const struct pt_edge *edge = &planner->edges[slice->flow->edges.at[position]];

		while (mark[1].edge <= position)
			mark++;
		line.tsc = mark->tsc;
		line.time = trace_time(planner->recording, mark->tsc);
		if (!in_time(planner, line.time))
			continue;
		for (u32 nth = 0; planner->instructions && nth < edge->instructions; nth++) {
			line_set_instruction(&line, planner->styles, edge, nth);
			offer(planner, line, trail);
		}
		if (!(edge->flags & PT_BRANCH))
			continue;
		if (trail && !trail_follow(&planner->trails, trail, planner->edges, slice, position,
					   position + 1, NULL))
			planner->failed = true;
		if (edge->flags & planner->branch_mask) {
			line_set_branch(&line, planner->styles, edge);
			offer(planner, line, trail);
		}
	}
}

static void plan_error(struct planner *planner, const struct slice *slice)
{
	const struct itrace *itrace = &planner->options->itrace;
	u64 error = slice->event->payload;

	if (itrace->errors && !(error == PT_ERROR_OVERFLOW && itrace->hide_overflows) &&
	    !(error == PT_ERROR_LOST && itrace->hide_lost) &&
	    (error == PT_ERROR_LOST ||
	     in_time(planner, trace_time(planner->recording, slice->mark->tsc))) &&
	    count_event(planner))
		planner_add(planner, (struct item){ .type = ITEM_ERROR, .slice = slice });
}

void plan_event(struct planner *planner, const struct slice *slice)
{
	const struct pt_event *event = slice->event;
	struct line line;

	if (event->type == PT_EVENT_ERROR)
		plan_error(planner, slice);
	if (event->type >= ARRAY_SIZE(made_from) || !made_from[event->type])
		return;
	line = line_of_slice(slice);
	line.style = &planner->styles->made[made_from[event->type]];
	line.tsc = slice->mark->tsc;
	line.time = trace_time(planner->recording, line.tsc);
	line.ip = spot_at(line.view, event->ip);
	line.flags = event->flags & ~PT_ANY_EDGE;
	if (event->type == PT_EVENT_SAMPLE)
		line.period = event->payload;
	if (in_time(planner, line.time))
		offer(planner, line, trail_of(planner, &line));
}

static void copy_chain(struct planner *planner, struct line *line, struct bytes chain)
{
	struct plan *plan = planner->plan;

	line->chain = plan->chains.nr;
	line->chain_size = chain.size / sizeof(u64);
	for (u32 i = 0; i < line->chain_size; i++)
		planner->failed |= !array_push(&plan->chains, load64(chain.data + i * sizeof(u64)));
}

static void copy_branches(struct planner *planner, struct line *line, struct bytes branches)
{
	struct reader reader = reader_of(branches);
	struct plan *plan = planner->plan;
	struct perf_branch_entry entry;

	line->branches = plan->branches.nr;
	for (; read_into(&reader, &entry, sizeof(entry)); line->nr_branches++) {
		struct last_branch branch = {
			.from = entry.from,
			.to = entry.to,
			.flags = (entry.in_tx ? PT_IN_TX : 0) | (entry.abort ? PT_TX_ABORT : 0),
			.cycles = entry.cycles,
			.predicted = entry.predicted,
			.mispredicted = entry.mispred,
		};

		planner->failed |= !array_push(&plan->branches, branch);
	}
}

static void plan_sample(struct planner *planner, struct line *line)
{
	const struct sideband *sideband = line->slice->record;
	const struct style *style = line->style;
	const struct trail *trail = trail_of(planner, line);
	struct sample sample;

	if (!in_time(planner, line->time) ||
	    !sample_parse(sideband->event, sideband->record, &sample))
		return;
	line->ip = spot_at(line->view, sample.ip);
	line->addr = spot_at(line->view, sample.addr);
	line->period = sample.period;
	line->weight = sample.weight;
	line->physical_address = sample.physical_address;
	if (!shows(planner, line, trail))
		return;
	if (style->chain && style->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		copy_chain(planner, line, sample.callchain);
	else if (style->chain)
		add_chain(planner, line, trail, true);
	if (style->last_branches && style->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
		copy_branches(planner, line, sample.branches);
	else if (style->last_branches)
		add_branches(planner, line, trail, true);
	add_line(planner, ITEM_SAMPLE, line);
}

/* Some records are about another thread than the one that wrote them. */
static s32 subject_of(const struct sideband *sideband)
{
	const void *record = sideband->record;

	switch (sideband->record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
		return (s32)((const struct record_thread *)record)->tid;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return (s32)((const struct record_task *)record)->tid;
	default:
		return sideband->tid;
	}
}

void plan_record(struct planner *planner, const struct slice *slice)
{
	const struct sideband *sideband = slice->record;
	u32 type = sideband->record->type;
	struct line line = {
		.style = style_of(planner->styles, sideband->event),
		.slice = slice,
		.tsc = sideband->tsc,
		.time = sideband->time,
		.cpu = sideband->cpu,
		.pid = sideband->pid,
		.tid = sideband->tid,
		.bits = 64,
	};
	bool asked = type < 64 && planner->options->records >> type & 1;

	if (!line.style || (type != PERF_RECORD_SAMPLE && !asked))
		return;
	line.task = recording_task(planner->recording, subject_of(sideband), line.tsc);
	line.view = recording_task_view(planner->recording, line.task, line.tsc, NULL);
	if (type == PERF_RECORD_SAMPLE)
		plan_sample(planner, &line);
	else if (selects_cpu(&planner->options->selection, line.cpu) && count_event(planner))
		add_line(planner, ITEM_RECORD, &line);
}
