// SPDX-License-Identifier: MIT
/* Writes the flow's marks, events and unusual edges. Times follow perf's conventions. */
#include "pt/walk.h"

void walk_out_of_memory(struct pt_walker *w)
{
	w->chunk->failed = true;
	w->step.impure = true;
}

u32 walk_number_edge(struct pt_walker *w, const struct pt_edge *edge)
{
	u32 number = pt_code_find_edge(w->code, edge);

	if (!number)
		walk_out_of_memory(w);
	return number;
}

void walk_catch_up(struct pt_walker *w)
{
	const struct pt_flow *flow = w->flow;
	struct pt_edge edge = { .flags = PT_ANY_EDGE };

	if (!w->rules->sieve ||
	    (u32)w->instructions == (flow->walked.nr ? flow->walked.at[flow->walked.nr - 1] : 0))
		return;
	edge.from = edge.to = w->space->locate(w->space, pt_walker_address(w));
	walk_list_edge(w, walk_number_edge(w, &edge), edge.flags);
}

void pt_walker_mark(struct pt_walker *w, u32 edge, u32 branches)
{
	struct pt_mark mark = { w->watch.shown, edge, branches }, *last;
	struct pt_flow *flow = w->flow;
	bool unused;

	if (!flow->marks.nr || !array_reserve(&flow->marks, 1)) {
		walk_out_of_memory(w);
		return;
	}
	last = &flow->marks.at[flow->marks.nr - 1];
	unused = pt_mark_unused(&w->watch, *last, mark, w->rules->all_marks);
	flow->marks.nr += pt_watch_mark(&w->watch, last, mark, unused) - last;
}

static void mark_here(struct pt_walker *w)
{
	struct pt_mark mark = { w->watch.shown, w->flow->edges.nr, w->branches };
	struct pt_flow *flow = w->flow;
	const struct pt_mark *last = flow->marks.nr ? &flow->marks.at[flow->marks.nr - 1] : NULL;

	if (last && last->edge == mark.edge &&
	    pt_mark_unused(&w->watch, *last, mark, w->rules->all_marks))
		flow->marks.nr--;
	if (!array_push(&flow->marks, mark))
		walk_out_of_memory(w);
	w->watch.pinned = false;
}

static void push_event(struct pt_walker *w, struct pt_event event)
{
	if (w->rules->events & 1U << event.type)
		walk_catch_up(w);
	mark_here(w);
	w->watch.pinned = true;
	w->step.impure = true;
	event.mark = w->flow->marks.nr - 1;
	event.ticks = w->flow->ticks.nr;
	if (w->rules->events & 1U << event.type && !w->chunk->failed &&
	    !array_push(&w->flow->events, event))
		walk_out_of_memory(w);
}

void walk_event(struct pt_walker *w, struct pt_event event)
{
	walk_consume(w);
	push_event(w, event);
}

/* Nothing times the instructions since the clock was read, so give them two cycles each. */
static u64 estimate(const struct pt_walker *w)
{
	u64 ticks = 2 * (w->instructions - w->watch.read_at);
	u32 nominal = w->rules->config.max_non_turbo_ratio;

	if (!w->chunk->timed)
		return w->watch.now;
	return w->watch.now + (w->ratio && nominal ? ticks * nominal / w->ratio : ticks);
}

void walk_estimate_time(struct pt_walker *w)
{
	u64 tsc = estimate(w);

	if (w->chunk->timed || w->rules->edges)
		w->step.impure = true;
	/* Without MTC, a new mapping is likelier to be in use than the clock to be read. */
	if (!w->rules->has_mtc && tsc >= w->watch.until)
		walk_look_up_space(w, tsc);
	if (tsc != w->watch.shown) {
		w->watch.shown = tsc;
		pt_walker_mark(w, w->flow->edges.nr, w->branches);
	}
}

void walk_switch_event(struct pt_walker *w, enum pt_switch_point point)
{
	if (w->rules->switch_address)
		push_event(w, (struct pt_event){ .type = PT_EVENT_SWITCH,
						 .ip = estimate(w),
						 .payload = point });
}

void walk_look_up_space(struct pt_walker *w, u64 tsc)
{
	const struct space *space = w->chunk->space_at(w->chunk, tsc, &w->watch.until);
	u64 address = w->state == PT_INTERRUPTED ? w->address : 0;

	walk_change(w, space, w->mode);
	if (address)
		w->cut.from = space->locate(space, address);
	push_event(w, (struct pt_event){ .type = PT_EVENT_SPACE, .ip = tsc, .space = space });
}

void pt_walker_read_clock(struct pt_walker *w, const struct pt_time *time)
{
	struct pt_tick tick = { time->tsc, time->cycles, w->flow->edges.nr, w->instructions };

	if (time->tsc >= w->watch.until)
		walk_look_up_space(w, time->tsc);
	if (w->rules->ticks && !array_push(&w->flow->ticks, tick))
		walk_out_of_memory(w);
}

void walk_add_edge(struct pt_walker *w, const struct pt_edge *edge)
{
	walk_list_edge(w, walk_lists_edge(w, edge) ? walk_number_edge(w, edge) : 0, edge->flags);
}

void walk_error(struct pt_walker *w, enum pt_error error, u64 address, const char *reason)
{
	w->watch.shown = estimate(w);
	push_event(w, (struct pt_event){ .type = PT_EVENT_ERROR, .ip = address, .payload = error });
	mark_here(w);
	w->watch.pending = true;
	w->reason = reason;

	/* The returns on the stack would pair with the wrong calls from here on. */
	walk_leave(w, error == PT_ERROR_NO_CODE ? PT_LOST_CODE : PT_LOST, address);
	pt_stack_clear(&w->stack, 0);
	w->stack_lost = true;
	w->bound = (struct pt_bound){ 0 };
	w->nr_held = 0;
	w->ptwrite_bits = 0;
}

void walk_close_flow(struct pt_walker *w)
{
	if (!w->chunk->open)
		walk_catch_up(w);
	mark_here(w);
}
