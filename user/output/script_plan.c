// SPDX-License-Identifier: MIT
/* Sets the planner up, and plans the slices that can be taken whole. */
#include "output/script_planner.h"

static const u32 events_of[NR_MADE] = {
	[MADE_INSTRUCTION] = 1 << PT_EVENT_SAMPLE,
	[MADE_CYCLES] = 1 << PT_EVENT_SAMPLE,
	[MADE_TRANSACTION] = 1 << PT_EVENT_TRANSACTION,
	[MADE_PTWRITE] = 1 << PT_EVENT_PTWRITE,
	[MADE_CBR] = 1 << PT_EVENT_CBR,
	[MADE_PSB] = 1 << PT_EVENT_PSB,
	[MADE_MWAIT] = 1 << PT_EVENT_MWAIT,
	[MADE_PWRE] = 1 << PT_EVENT_PWRE,
	[MADE_EXSTOP] = 1 << PT_EVENT_EXSTOP,
	[MADE_PWRX] = 1 << PT_EVENT_PWRX,
	[MADE_EVT] = 1 << PT_EVENT_TRACE,
	[MADE_IFLAG] = 1 << PT_EVENT_IFLAG,
};

static bool indents(const struct planner *planner)
{
	return planner->styles->made[MADE_BRANCH].fields & FIELD_CALLINDENT;
}

/* Whether a line's body follows from its edge, but for its indent and IPC. */
static bool allows_fragments(const struct planner *planner)
{
	const struct style *made = planner->styles->made;
	const struct style *lines = &made[planner->instructions ? MADE_INSTRUCTION : MADE_BRANCH];

	if (planner->instructions && (indents(planner) || planner->options->itrace.skip ||
				      lines->chain || lines->last_branches))
		return false;
	return lines->fields && !(lines->fields & FIELD_SRCCODE) &&
	       !planner->options->selection.addresses.nr;
}

static bool allows_runs(const struct planner *planner)
{
	const struct script_options *options = planner->options;

	if (planner->counts_cycles)
		return false;
	if (!planner->instructions && !planner->branch_mask)
		return true;
	return allows_fragments(planner) && !options->deltatime && !options->graph_functions.nr &&
	       !options->switch_on && !options->switch_off && !options->max_events;
}

static bool allows_quotes(const struct planner *planner)
{
	const struct script_options *options = planner->options;
	const struct style *made = planner->styles->made;
	u32 fields = planner->branch_mask ? made[MADE_BRANCH].fields : 0;

	/* These would follow a branch's IPC. */
	if (fields & FIELD_IPC && fields & (FIELD_SRCLINE | FIELDS_INSTRUCTION))
		return false;
	if (planner->instructions && (made[MADE_CYCLES].name || options->graph_functions.nr ||
				      selection_has_code(&options->selection)))
		return false;
	return allows_fragments(planner) &&
	       planner->instructions == lists_instructions(planner->styles);
}

static bool records_samples(const struct styles *styles, const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	return event != styles->recording->file->pt && style_of(styles, event)->fields &&
	       (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY);
}

/* Nothing is followed unless some line shows it. */
static void choose_trails(struct planner *planner)
{
	const struct itrace *itrace = &planner->options->itrace;
	const struct styles *styles = planner->styles;
	const struct perfdata *file = planner->recording->file;
	bool chains = false, branches = false;

	for (enum made made = 0; made < NR_MADE; made++) {
		chains |= styles->made[made].chain;
		branches |= styles->made[made].last_branches;
	}
	for (size_t i = 0; i < styles->recorded.nr; i++) {
		bool pebs = file->events.at[i]->attr.aux_output;

		if (!records_samples(styles, file->events.at[i]))
			continue;
		chains |= styles->recorded.at[i].chain &&
			  (itrace->add_chains || (pebs && itrace->chains));
		branches |= styles->recorded.at[i].last_branches &&
			    (itrace->add_last_branches || (pebs && itrace->last_branches));
	}
	planner->trails.recording = planner->recording;
	planner->trails.through_gaps = !recording_is_partial(planner->recording);
	planner->trails.stacks = chains || indents(planner) || planner->options->graph_functions.nr;
	planner->trails.noted = planner->branch_mask;
	planner->trails.sifts = planner->trails.stacks && !indents(planner);
	if (branches)
		planner->trails.ring_size = itrace->last_branches_size;
	/* The trace runs on while the kernel takes a sample. */
	if (branches && itrace->add_last_branches)
		planner->trails.ring_size += planner->recording->kernel_traced ? 1024 : 1;
	planner->follows = planner->trails.stacks || branches;
}

static int find_switch(const struct styles *styles, const char *name, const struct style **style,
		       struct error *err)
{
	*style = name ? style_named(styles, name) : NULL;
	if (name && !*style)
		return failure(err, EINVAL, "%s has no event '%s'; --header-only lists its events",
			       styles->recording->name, name);
	return 0;
}

int planner_new(const struct styles *styles, struct planner **result, struct error *err)
{
	const struct script_options *options = styles->options;
	struct planner *planner = calloc(1, sizeof(*planner));
	int ret;

	*result = planner;
	if (!planner)
		return no_memory(err);
	planner->styles = styles;
	planner->options = options;
	planner->recording = styles->recording;
	if (styles->made[MADE_BRANCH].name)
		planner->branch_mask = itrace_branch_mask(&options->itrace);
	planner->instructions = lists_instructions(styles) && !options->itrace.off;
	planner->counts_cycles =
		styles->made[MADE_CYCLES].name ||
		(styles->made[MADE_BRANCH].fields | styles->made[MADE_INSTRUCTION].fields) &
			FIELD_IPC;
	planner->shows_endings = styles->made[MADE_BRANCH].fields & FIELDS_INSTRUCTION &&
				 planner->branch_mask & (PT_BRANCH | PT_TRACE_BEGIN);
	planner->runs = allows_runs(planner);
	planner->quotes = allows_quotes(planner);
	planner->switched_off = options->switch_on;
	for (size_t i = styles->recorded.nr; options->itrace.pebs && i--;) {
		if (styles->recorded.at[i].attr.aux_output)
			planner->pebs = &styles->recorded.at[i];
	}
	choose_trails(planner);
	ret = find_switch(styles, options->switch_on, &planner->switch_on, err);
	return ret ? ret : find_switch(styles, options->switch_off, &planner->switch_off, err);
}

struct wants planner_wants(const struct planner *planner)
{
	const struct itrace *itrace = &planner->options->itrace;
	const struct perfdata *file = planner->recording->file;
	const struct styles *styles = planner->styles;
	struct wants wants = { .edges = planner->branch_mask };

	for (enum made made = 0; made < NR_MADE; made++)
		wants.events |= styles->made[made].name ? events_of[made] : 0;
	if (planner->pebs)
		wants.events |= 1 << PT_EVENT_BLOCK;
	if (itrace->errors)
		wants.events |= 1 << PT_EVENT_ERROR;
	if (planner->instructions) {
		wants.edges = PT_ANY_EDGE;
		wants.events &= ~(1 << PT_EVENT_SAMPLE);
		wants.instruction_times = true;
	} else if (wants.events & 1 << PT_EVENT_SAMPLE) {
		itrace_want_samples(itrace, planner->recording, &wants);
	}
	if (planner->counts_cycles) {
		wants.edges = PT_ANY_EDGE;
		wants.events |= 1 << PT_EVENT_PSB | 1 << PT_EVENT_ERROR | 1 << PT_EVENT_PTWRITE |
				1 << PT_EVENT_TRANSACTION;
		wants.ticks = true;
	}
	/* A frequency that was held back goes with the next branch of any kind. */
	if (styles->made[MADE_CBR].name && (itrace->skip || planner->options->selection.times.nr))
		wants.edges |= PT_BRANCH;
	if (planner->shows_endings || styles->made[MADE_CBR].fields & FIELD_FLAGS)
		wants.edges |= PT_TRACE_END;
	if (planner->trails.stacks)
		wants.edges |= TRAIL_STACK_EDGES;
	if (planner->trails.sifts)
		wants.odd_edges = TRAIL_STACK_EDGES;
	if (planner->trails.ring_size)
		wants.edges |= PT_BRANCH;
	wants.records = planner->options->records;
	for (size_t i = 0; i < styles->recorded.nr; i++)
		wants.records |= records_samples(styles, file->events.at[i]);
	return wants;
}

static void make_label(struct planner *planner, const struct slice *slice, u32 number)
{
	struct label *label = &planner->labels.at[number];
	struct line line = line_of_slice(slice);

	line_set_branch(&line, planner->styles, &planner->edges[number]);
	label->known = true;
	if (selects_code(&planner->options->selection, line.ip.at, line.ip.address))
		label->name_size = call_name_size(planner, &line);
}

u32 planner_name_size(struct planner *planner, const struct slice *slice, u32 number)
{
	if (!array_cover(&planner->labels, number)) {
		planner->failed = true;
		return 0;
	}
	if (unlikely(!planner->labels.at[number].known))
		make_label(planner, slice, number);
	return planner->labels.at[number].name_size;
}

/* Where the name on a line of a call trace ends, or 0 if there is none. */
static u32 name_end(struct planner *planner, const struct slice *slice, const struct level *level)
{
	u32 size = planner_name_size(planner, slice, slice->flow->edges.at[level->position]);

	return call_indent(level->depth, size) + size;
}

/* Only one column is within reach of a name that ends here, so earlier lines have no say in it. */
static bool fixes_column(u32 end)
{
	return end && (-end & (COLUMN_STEP - 1)) + COLUMN_STEP > MAX_PADDING;
}

/* Padding is left to the renderer. Only the column that it will end with is needed here. */
static void plan_calls(struct planner *planner, const struct slice *slice, const struct level *end)
{
	struct plan *plan = planner->plan;
	const struct level *first = plan->levels.at + plan->levels.nr, *level = end;

	if (first == end)
		return;
	planner_add(planner, (struct item){ ITEM_CALLS, plan->levels.nr, end - first, slice,
					    planner->column });
	plan->levels.nr += end - first;
	while (--level > first && !fixes_column(name_end(planner, slice, level)))
		;
	for (; level < end; level++)
		call_padding(&planner->column, name_end(planner, slice, level));
}

static u64 last_tsc(const struct slice *slice)
{
	const struct pt_mark *mark = slice->mark;

	while (mark[1].edge < slice->end)
		mark++;
	return mark->tsc;
}

static bool starts_or_ends_trace(const struct planner *planner, const struct slice *slice)
{
	u16 flags = 0;

	for (u32 position = slice->begin; position < slice->end; position++)
		flags |= planner->edges[slice->flow->edges.at[position]].flags;
	return flags & (PT_TRACE_BEGIN | PT_TRACE_END);
}

/* False if the slice must be taken line by line after all. */
static bool plan_run(struct planner *planner, const struct slice *slice)
{
	const struct selection *selection = &planner->options->selection;
	bool lines = planner->instructions || planner->branch_mask;
	u64 tsc = slice->mark->tsc, time_until, task_until;
	bool in_time = time_spans_have(&selection->times, trace_time(planner->recording, tsc),
				       &time_until);
	bool shown = selects_task(selection, slice->task, tsc, &task_until) &&
		     selects_cpu(selection, slice->stream->cpu) && lines;
	struct plan *plan = planner->plan;
	struct trail *trail = NULL;
	struct level *levels;

	if (time_until != UINT64_MAX || task_until != TSC_NEVER) {
		tsc = last_tsc(slice);
		if (tsc >= task_until || trace_time(planner->recording, tsc) >= time_until)
			return false;
	}
	if (!in_time)
		return true;
	if (owes_frequency(planner, slice) ||
	    (planner->shows_endings && starts_or_ends_trace(planner, slice)))
		return false;
	if (lines && (planner->skipped < planner->options->itrace.skip ||
		      (planner->options->reltime && !planner->origin)))
		return false;
	if (planner->follows &&
	    (!trail_find(&planner->trails, slice->task, slice->stream->cpu, &trail) || !trail ||
	     !array_reserve(&plan->levels, indents(planner) ? slice->end - slice->begin : 1)))
		return false;
	levels = trail ? plan->levels.at + plan->levels.nr : NULL;
	if (trail && !trail_follow(&planner->trails, trail, planner->edges, slice, slice->begin,
				   slice->end, shown && indents(planner) ? &levels : NULL))
		planner->failed = true;
	else if (shown && indents(planner))
		plan_calls(planner, slice, levels);
	else if (shown)
		planner_add(planner, (struct item){ .type = ITEM_EDGES, .slice = slice });
	return true;
}

bool plan_batch(struct planner *planner, const struct batch *batch, struct plan *plan)
{
	u64 limit = planner->options->max_events;

	plan->items.nr = plan->lines.nr = plan->levels.nr = 0;
	plan->chains.nr = plan->branches.nr = plan->text.nr = 0;
	planner->plan = plan;
	planner->edges = batch->edges;
	for (size_t i = 0; i < batch->slices.nr && (!limit || planner->shown < limit); i++) {
		const struct slice *slice = &batch->slices.at[i];

		if (slice->type == SLICE_EVENT)
			plan_event(planner, slice);
		else if (slice->type == SLICE_RECORD)
			plan_record(planner, slice);
		else if (slice->begin < slice->end && !(planner->runs && plan_run(planner, slice)))
			plan_edges(planner, slice);
	}
	plan->origin = planner->origin;
	plan->last = limit && planner->shown >= limit;
	return !planner->failed && !planner->scratch.failed;
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	free(plan->items.at);
	free(plan->lines.at);
	free(plan->levels.at);
	free(plan->chains.at);
	free(plan->branches.at);
	buffer_free(&plan->text);
	free(plan);
}

void planner_free(struct planner *planner)
{
	if (!planner)
		return;
	trails_free(&planner->trails);
	free(planner->labels.at);
	free(planner->graphs.at);
	free(planner->accounts.at);
	free((void *)planner->counters.at);
	free(planner->visits.at);
	buffer_free(&planner->scratch);
	free(planner);
}
