// SPDX-License-Identifier: MIT
#include "decode/sampler.h"

#include "pt/block.h"

/* One pass over a flow, which writes its marks and events anew with the samples among them. */
struct pass {
	const struct pt_edge *edges;
	const struct pt_flow *in;
	struct pt_flow *out;
	const struct space *space;
	u32 edge, before;   /* a position, and the instructions before it */
	size_t mark, event; /* the next to copy */
	u64 tsc;	    /* of the last mark passed */
	s64 last; /* instructions up to the last sample; negative if that was in an earlier flow */
	bool failed;
};

static bool has_event(const struct pass *pass)
{
	return pass->event < pass->in->events.nr &&
	       pass->in->events.at[pass->event].mark == pass->mark;
}

static void add(struct pass *pass, struct pt_mark mark, const struct pt_event *event)
{
	struct pt_flow *out = pass->out;

	if (!array_push(&out->marks, mark) || (event && !array_push(&out->events, *event)))
		pass->failed = true;
	else if (event)
		out->events.at[out->events.nr - 1].mark = out->marks.nr - 1;
}

/* Marks at which no branch was taken were only kept to time the samples. */
static void copy_mark(struct pass *pass)
{
	const struct pt_mark *mark = &pass->in->marks.at[pass->mark];
	const struct pt_event *event = has_event(pass) ? &pass->in->events.at[pass->event++] : NULL;

	if (event && event->type == PT_EVENT_SPACE)
		pass->space = event->space;
	if (event || ++pass->mark == pass->in->marks.nr || mark[1].branches != mark->branches)
		add(pass, *mark, event);
	pass->mark += event != NULL;
	pass->tsc = mark->tsc;
}

/* The same, with no branch, for the marks before the next event and before position @edge. */
static void copy_plain_marks(struct pass *pass, u32 edge)
{
	const struct pt_flow *in = pass->in;
	size_t last =
		pass->event < in->events.nr ? in->events.at[pass->event].mark : in->marks.nr - 1;
	const struct pt_mark *first = in->marks.at + pass->mark, *mark = first;
	const struct pt_mark *end = in->marks.at + last;
	struct pt_mark *out;

	if (mark >= end || !array_reserve(&pass->out->marks, end - mark))
		return;
	for (out = pass->out->marks.at + pass->out->marks.nr; mark < end && mark->edge < edge;
	     mark++) {
		*out = *mark;
		out += mark[1].branches != mark->branches;
	}
	pass->out->marks.nr = out - pass->out->marks.at;
	pass->mark += mark - first;
	pass->tsc = mark > first ? mark[-1].tsc : pass->tsc;
}

/* A mark without an event times only the branch of its first edge, not what leads up to it. */
static void copy_marks(struct pass *pass, bool at_branch)
{
	const struct pt_flow *in = pass->in;

	while (copy_plain_marks(pass, pass->edge), pass->mark + 1 < in->marks.nr) {
		u32 edge = in->marks.at[pass->mark].edge;
		bool event_waits = pass->event < in->events.nr &&
				   in->marks.at[in->events.at[pass->event].mark].edge == pass->edge;

		if (edge > pass->edge || (edge == pass->edge && !at_branch && !event_waits))
			break;
		copy_mark(pass);
	}
}

/* Moves on to the edge with the instruction that brings the flow's count to @count. */
static const struct pt_edge *find_edge(struct pass *pass, u32 count)
{
	for (; pass->edge < pass->in->edges.nr; pass->edge++) {
		const struct pt_edge *edge = &pass->edges[pass->in->edges.at[pass->edge]];

		if (pass->before + edge->instructions >= count)
			return edge;
		pass->before += edge->instructions;
	}
	return NULL;
}

/* Samples the instruction that brings the flow's count to @count. */
static void sample(struct pass *pass, u32 count)
{
	struct pt_event event = { .type = PT_EVENT_SAMPLE, .payload = count - pass->last };
	const struct pt_edge *edge = find_edge(pass, count);
	struct pt_block block;
	bool at_branch;

	if (!edge)
		return;

	at_branch = edge->size && pass->before + edge->instructions == count;
	copy_marks(pass, at_branch);
	block = pt_edge_block(edge);
	event.ip = space_address(
		pass->space,
		at_branch ? edge->from : pt_block_instruction(&block, count - pass->before - 1));
	event.flags = edge->flags & (at_branch ? ~PT_ANY_EDGE : PT_IN_TX | PT_INTR_DISABLE);
	if (at_branch && edge->conditional)
		event.flags |= PT_CONDITIONAL;
	add(pass,
	    (struct pt_mark){ pass->tsc, pass->edge, pass->in->marks.at[pass->mark - 1].branches },
	    &event);
	pass->last = count;
}

static void sample_by_count(struct pass *pass, u64 period, u32 instructions)
{
	for (u64 count = pass->last + period; count <= instructions; count += period)
		sample(pass, count);
}

/*
 * Between readings, each instruction is taken to last one tick. The period is rounded down to a
 * power of two, and the first instruction to reach each multiple of it is sampled. A period in
 * which tracing resumes has none. This covers the instructions after @count, up to @end.
 */
static void sample_span(struct sampler *sampler, struct pass *pass, u64 period, u64 base, u32 count,
			u32 end)
{
	while (count < end) {
		u64 now = base + count + !sampler->running, window = now & -period, next;

		if (window == sampler->window && base + end + 1 < window + period)
			break;
		if (window > sampler->window && sampler->running) {
			next = count + 1;
		} else if (window < sampler->window && period > UINT8_MAX) {
			count += MIN(sampler->window - now, end - count);
			continue;
		} else {
			bool behind = window < sampler->window;
			const struct pt_edge *edge =
				sampler->running && !behind ? NULL : find_edge(pass, count + 1);
			u32 edge_end = edge ? pass->before + edge->instructions : end;

			sampler->running |= window > sampler->window;
			sampler->window = MAX(sampler->window, window);
			next = count + (behind ? period : window + period - now);
			/*
			 * perf looks again at every branch. That matters until a period has begun,
			 * and after a reading has set the clock back: only an edge as long as the
			 * period is sampled then.
			 */
			if (edge && next > edge_end) {
				count = edge_end;
				continue;
			}
		}
		if (next > end)
			break;
		count = next;
		sample(pass, count);
		window = (base + count) & -period;
		sampler->window = window > sampler->window ? window : sampler->window + period;
	}
}

/* The last of the ticks from @tick to before @end up to which the clock stays in its period. */
static const struct pt_tick *last_quiet_tick(const struct pt_tick *tick, const struct pt_tick *end,
					     u64 window, u64 period)
{
	while (tick + 1 < end && tick->tsc >= window && tick[1].tsc &&
	       tick->tsc + (tick[1].instructions - tick->instructions) + 1 < window + period)
		tick++;
	return tick;
}

static void sample_by_time(struct sampler *sampler, struct pass *pass, u64 period, u32 instructions)
{
	const struct pt_flow *in = pass->in;
	u64 base = sampler->clock;
	size_t stop = 0;
	u32 count = 0;

	period = 1ULL << (63 - __builtin_clzll(period));
	for (size_t i = 0; i <= in->ticks.nr; i++) {
		const struct pt_tick *tick = i < in->ticks.nr ? &in->ticks.at[i] : NULL;
		u32 end = tick ? tick->instructions : instructions;

		for (; stop < in->stops.nr && in->stops.at[stop].ticks <= i; stop++) {
			sample_span(sampler, pass, period, base, count,
				    in->stops.at[stop].instructions);
			count = in->stops.at[stop].instructions;
			/* An interrupt uses up a period even if no instruction ran in it. */
			if (!sampler->running)
				sampler->window =
					MAX(sampler->window, (base + count + 1) & -period);
			sampler->running = false;
		}
		sample_span(sampler, pass, period, base, count, end);
		if (tick) {
			size_t stopped =
				stop < in->stops.nr ? in->stops.at[stop].ticks : in->ticks.nr;

			if (tick->tsc)
				tick = last_quiet_tick(tick, in->ticks.at + stopped,
						       sampler->window, period);
			i = tick - in->ticks.at;
			count = pass->before = tick->instructions;
			pass->edge = tick->edge;
			base = tick->tsc ? tick->tsc - count : base;
		}
	}
	sampler->clock = base + instructions;
}

bool sampler_apply(struct sampler *sampler, const struct wants *wants, const struct pt_edge *edges,
		   struct pt_flow *flow, u32 instructions, struct pt_flow *scratch)
{
	struct pass pass = {
		.edges = edges, .in = flow, .out = scratch, .last = -(s64)sampler->since
	};
	struct pt_flow old = *flow;

	scratch->marks.nr = scratch->events.nr = 0;
	if (wants->period_unit == PERIOD_INSTRUCTIONS)
		sample_by_count(&pass, MAX(wants->period, 1), instructions);
	else
		sample_by_time(sampler, &pass, MAX(wants->period, 1), instructions);
	sampler->since = instructions - pass.last;
	while (pass.mark < flow->marks.nr) {
		copy_plain_marks(&pass, UINT32_MAX);
		copy_mark(&pass);
	}

	flow->marks = scratch->marks;
	flow->events = scratch->events;
	scratch->marks = old.marks;
	scratch->events = old.events;
	return !pass.failed;
}
