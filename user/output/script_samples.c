// SPDX-License-Identifier: MIT
/* Plans lines one at a time: whether each shows, and what those made from the trace hold. */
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

bool planner_in_time(const struct planner *planner, u64 time)
{
	u64 until;

	return !time || time_spans_have(&planner->options->selection.times, time, &until);
}

bool planner_count(struct planner *planner)
{
	u64 limit = planner->options->max_events;

	return !limit || planner->shown++ < limit;
}

struct trail *planner_trail(struct planner *planner, const struct line *line)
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

bool planner_shows(struct planner *planner, const struct line *line, const struct trail *trail)
{
	const struct selection *selection = &planner->options->selection;
	u64 until;

	return selects_cpu(selection, line->cpu) &&
	       selects_task(selection, line->task, line->tsc, &until) &&
	       selects_code(selection, line->ip.at, line->ip.address) &&
	       in_graph(planner, line, trail ? trail->depth : 0) &&
	       switched_on(planner, line->style) && line->style->fields && planner_count(planner);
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
	u32 size = line->quoted ? planner_name_size(planner, line->slice, line->edge) :
				  call_name_size(planner, line);

	if (size && trail)
		line->indent = INDENT_STEP * (trail->depth + !!(line->flags & PT_RETURN));
	line->pad = call_padding(&planner->column, line->indent + size);
}

void plan_line(struct planner *planner, enum item_type type, struct line *line)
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
	planner_add(planner, (struct item){ type, plan->lines.nr, 1, line->slice, 0 });
	planner->failed |= !array_push(&plan->lines, *line);
}

void plan_chain(struct planner *planner, struct line *line, const struct trail *trail, bool late)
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

void plan_branches(struct planner *planner, struct line *line, const struct trail *trail, bool late)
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

bool planner_skips(struct planner *planner)
{
	bool skip = planner->skipped < planner->options->itrace.skip;

	planner->skipped += skip;
	return skip;
}

/* Gives the line what ran since the last of its kind, if the cycles up to here are known. */
static void add_effort(const struct planner *planner, struct account *account, struct line *line,
		       u64 instructions)
{
	enum made made = line->style - planner->styles->made;
	bool approximate = planner->options->itrace.approximate_ipc || made == MADE_CYCLES;
	u64 cycles = approximate ? account->tally.approximate : account->tally.exact;
	struct effort *shown = &account->shown[made];

	/* Without CYC packets the count is an estimate, and as good here as anywhere. */
	if (!approximate && !account->tally.fresh && planner->recording->config.ctl & PT_CONFIG_CYC)
		return;
	if (cycles == shown->cycles)
		return;
	line->ipc_instructions = instructions - shown->instructions;
	line->ipc_cycles = cycles - shown->cycles;
	*shown = (struct effort){ instructions, cycles };
}

/* An event made from the trace, which nothing has skipped. */
static void offer(struct planner *planner, struct line *line, const struct trail *trail)
{
	const struct style *style = line->style;

	if (!planner_shows(planner, line, trail))
		return;
	if (style->branch && style->fields & FIELD_CALLINDENT)
		set_indent(planner, line, trail);
	/* The kernel takes on the next thread's mappings before it becomes that thread. */
	if ((style->chain || style->last_branches) && planner->recording->switch_address)
		line->view = recording_task_view(planner->recording, line->task, line->tsc, NULL);
	if (style->chain)
		plan_chain(planner, line, trail, false);
	if (style->last_branches)
		plan_branches(planner, line, trail, false);
	plan_line(planner, ITEM_SAMPLE, line);
}

static bool frequency_is_due(const struct planner *planner, const struct account *account)
{
	return account->ratio != account->shown_ratio && planner->styles->made[MADE_CBR].name;
}

/*
 * A frequency from before a --time span, or from among the events that are skipped, still holds
 * afterwards. It is shown at the next thing that happens, a few events before skipping ends.
 */
static void offer_frequency(struct planner *planner, struct account *account, const struct line *at)
{
	struct line line;

	if (!frequency_is_due(planner, account) ||
	    planner->skipped + 4 < planner->options->itrace.skip)
		return;
	line = *at;
	line.style = &planner->styles->made[MADE_CBR];
	line.payload = account->shown_ratio = account->ratio;
	line.period = 1;
	if (!line.ip.address)
		line.flags = 0;
	offer(planner, &line, planner_trail(planner, &line));
}

bool owes_frequency(const struct planner *planner, const struct slice *slice)
{
	u32 stream = slice->stream->index;

	return stream < planner->accounts.nr &&
	       planner->accounts.at[stream].ratio != planner->accounts.at[stream].shown_ratio;
}

static void offer_instruction(struct planner *planner, struct account *account, struct line line,
			      const struct trail *trail, u64 instructions)
{
	struct line cycles = line;

	offer_frequency(planner, account, &line);
	if (line.style->name && planner_skips(planner)) {
		account->skipped += planner->options->itrace.quick ? 0 : line.period;
	} else if (line.style->name) {
		line.period += account->skipped;
		account->skipped = 0;
		add_effort(planner, account, &line, instructions);
		offer(planner, &line, trail);
	}
	cycles.style = &planner->styles->made[MADE_CYCLES];
	if (!cycles.style->name)
		return;
	add_effort(planner, account, &cycles, instructions);
	cycles.period = cycles.ipc_cycles;
	if (cycles.period && !planner_skips(planner))
		offer(planner, &cycles, trail);
}

static struct account *account_of(struct planner *planner, const struct slice *slice)
{
	if (array_cover(&planner->accounts, slice->stream->index))
		return &planner->accounts.at[slice->stream->index];
	planner->failed = true;
	return NULL;
}

/* Lines are planned in place, so what one has been given must not stay for the next. */
static void offer_in_place(struct planner *planner, struct account *account, struct line *line,
			   const struct trail *trail, u64 instructions)
{
	u64 time = line->time;

	add_effort(planner, account, line, instructions);
	offer(planner, line, trail);
	line->time = time;
	line->view = line->slice->view;
	line->ipc_instructions = line->ipc_cycles = 0;
	line->indent = line->pad = line->chain_size = line->nr_branches = line->ending.size = 0;
}

static void plan_instruction(struct planner *planner, struct account *account, struct line *line,
			     const struct trail *trail, u32 nth, u64 instructions)
{
	if (line->quoted) {
		line->style = &planner->styles->made[MADE_INSTRUCTION];
		line->nth = nth;
		offer_in_place(planner, account, line, trail, instructions);
	} else {
		line_set_instruction(line, planner->styles, &planner->edges[line->edge], nth);
		offer_instruction(planner, account, *line, trail, instructions);
	}
}

static void plan_branch(struct planner *planner, struct account *account, struct line *line,
			struct trail *trail, u32 position)
{
	const struct pt_edge *edge = &planner->edges[line->edge];
	bool wanted = edge->flags & planner->branch_mask;

	if (line->quoted) {
		line->style = &planner->styles->made[MADE_BRANCH];
		line->ip.at = edge->from;
		line->addr.at = edge->to;
		line->flags = edge->flags & ~PT_ANY_EDGE;
		line->nth = planner->instructions ? edge->instructions : 0;
	} else if (wanted || owes_frequency(planner, line->slice)) {
		line_set_branch(line, planner->styles, edge);
		offer_frequency(planner, account, line);
	}
	if (trail && !trail_follow(&planner->trails, trail, planner->edges, line->slice, position,
				   position + 1, NULL))
		planner->failed = true;
	if (wanted && !planner_skips(planner)) {
		if (edge->flags & PT_TRACE_BEGIN)
			line->ending = account->ending;
		offer_in_place(planner, account, line, trail, account->instructions);
	}
}

static void plan_edge(struct planner *planner, struct account *account, struct line *line,
		      struct trail *trail, u32 position)
{
	const struct pt_edge *edge = &planner->edges[line->slice->flow->edges.at[position]];
	bool selected = planner_in_time(planner, line->time);
	u32 listed = selected && planner->instructions ? edge->instructions : 0;
	u32 leading = listed - (listed && edge->size);

	line->edge = edge - planner->edges;
	line->quoted =
		planner->quotes && !account->ending.size && !frequency_is_due(planner, account);
	for (u32 nth = 0; nth < leading; nth++)
		plan_instruction(planner, account, line, trail, nth,
				 account->instructions + nth + 1);
	account->instructions += edge->instructions;
	if (planner->counts_cycles && !account->reached)
		tally_edge(&account->tally, line->slice, position, edge, planner->instructions);
	if (leading < listed)
		plan_instruction(planner, account, line, trail, leading, account->instructions);
	if (selected && edge->flags & PT_BRANCH)
		plan_branch(planner, account, line, trail, position);
	account->ending.size = 0;
	if (planner->shows_endings && edge->flags & PT_TRACE_END && edge->size)
		account->ending = instruction_at(
			line->view, spot_of(line->view, edge->from).address, edge->bits);
	account->tally.fresh = account->reached = false;
}

void plan_edges(struct planner *planner, const struct slice *slice)
{
	struct account *account = account_of(planner, slice);
	const struct pt_mark *mark = slice->mark;
	struct line line = line_of_slice(slice);
	struct trail *trail = planner_trail(planner, &line);

	for (u32 position = slice->begin; account && position < slice->end; position++) {
		while (mark[1].edge <= position)
			mark++;
		line.tsc = mark->tsc;
		line.time = trace_time(planner->recording, mark->tsc);
		plan_edge(planner, account, &line, trail, position);
	}
}

/* A sample comes ahead of its edge. If it falls on the branch, it shares what that one has. */
static void plan_sample(struct planner *planner, struct account *account, struct line *line)
{
	const struct slice *slice = line->slice;
	const struct pt_flow *flow = slice->flow;

	line->period = slice->event->payload;
	account->sampled += line->period;
	if (slice->begin < flow->edges.nr && !planner->options->itrace.quick) {
		const struct pt_edge *edge = &planner->edges[flow->edges.at[slice->begin]];

		line->bits = edge->bits;
		if (edge->size && location_equal(edge->from, line->ip.at)) {
			line_set_instruction(line, planner->styles, edge, edge->instructions - 1);
			account->reached = planner->counts_cycles;
		}
		if (account->reached)
			tally_edge(&account->tally, slice, slice->begin, edge, true);
	}
	if (planner_in_time(planner, line->time))
		offer_instruction(planner, account, *line, planner_trail(planner, line),
				  account->sampled);
}

/* While tracing is off, perf gives an event the kind of the branch that turned it off. */
static u16 lingering_flags(const struct planner *planner, const struct slice *slice)
{
	const struct pt_event *event = slice->event;
	const struct pt_edge *last;

	if (!slice->begin || !event->ip || event->has_ip || event->flags ||
	    event->type == PT_EVENT_PSB)
		return 0;
	last = &planner->edges[slice->flow->edges.at[slice->begin - 1]];
	if (!(last->flags & PT_TRACE_END) || !last->size)
		return 0;
	return last->flags & ~(PT_ANY_EDGE | PT_TRACE_END);
}

/* A frequency that is due comes after some kinds of event, and before the others. */
static void offer_event(struct planner *planner, struct account *account, struct line *line,
			enum pt_event_type type)
{
	bool leads = type == PT_EVENT_PSB || type == PT_EVENT_TRACE || type == PT_EVENT_IFLAG;
	struct line frequency = *line;

	if (!leads)
		offer_frequency(planner, account, &frequency);
	if (line->style->name && type != PT_EVENT_CBR && !planner_skips(planner))
		offer(planner, line, planner_trail(planner, line));
	if (leads)
		offer_frequency(planner, account, &frequency);
}

void plan_event(struct planner *planner, const struct slice *slice)
{
	const struct pt_event *event = slice->event;
	struct account *account = slice->flow ? account_of(planner, slice) : NULL;
	struct line line;

	/* An event that comes with a branch leaves its cycles to that. */
	if (account && planner->counts_cycles && event->type != PT_EVENT_SAMPLE &&
	    !(event->flags & PT_BRANCH)) {
		tally_event(&account->tally, slice);
		account->tally.fresh = false;
	}
	if (event->type == PT_EVENT_ERROR)
		plan_error(planner, slice);
	if (event->type == PT_EVENT_BLOCK)
		plan_pebs(planner, slice);
	if (!account || event->type >= ARRAY_SIZE(made_from) || !made_from[event->type])
		return;
	line = line_of_slice(slice);
	line.style = &planner->styles->made[made_from[event->type]];
	line.tsc = slice->mark->tsc;
	line.time = trace_time(planner->recording, line.tsc);
	line.ip = spot_at(line.view, event->ip);
	if (event->to)
		line.addr = spot_at(line.view, event->to);
	line.flags = (event->flags & ~PT_ANY_EDGE) | lingering_flags(planner, slice);
	if (event->flags & PT_CONDITIONAL)
		line.flags |= PT_BRANCH;
	line.payload = event->payload;
	/* perf does not note the offset of a PSB that it had to search for. */
	if (slice->opens && (recording_is_partial(planner->recording) || slice->stretch == 1))
		line.payload = account->psb;
	if (event->type == PT_EVENT_PSB)
		account->psb = line.payload;
	if (event->type == PT_EVENT_CBR)
		account->ratio = event->payload;
	if (event->type == PT_EVENT_SAMPLE)
		plan_sample(planner, account, &line);
	else if (planner_in_time(planner, line.time))
		offer_event(planner, account, &line, event->type);
}
