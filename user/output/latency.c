// SPDX-License-Identifier: MIT
/* --format=latency: how long calls took, from their first instruction to their return. */
#include <inttypes.h>

#include "output/stack_sink.h"

/* Durations that agree in this many leading bits share a bucket, so that memory is bounded. */
#define PRECISION 8
#define NR_OCTAVES 65
#define BAR_WIDTH 50
#define FIGURE_WIDTH 12

struct bucket {
	u64 count, longest;
	u32 function;
};

struct timing {
	/* Most calls take no time, or as long as the last that took any. They wait here. */
	u64 instant, repeats, duration;
	u64 calls, cut, total, longest;
	struct occurrence slowest;
};

/* A function's place among the sorted buckets. */
struct summary {
	const struct timing *timing;
	const char *name;
	const struct bucket *buckets;
	size_t nr_buckets;
	u32 function;
};

struct latency {
	struct stack_sink base;
	ARRAY(struct timing) timings; /* by function */
	ARRAY(struct bucket) buckets;
	struct lookup lookup;
};

static void file_calls(struct latency *latency, u32 function, u64 count, u64 duration)
{
	struct timing *timing = &latency->timings.at[function];
	u64 shift = MAX(64 - __builtin_clzll(duration | 1), PRECISION) - PRECISION;
	u64 key = (u64)function << 32 | shift << PRECISION | duration >> shift;
	u32 number = lookup_number(&latency->lookup, key, latency->buckets.nr);
	struct bucket *bucket;

	if (unlikely(!number || !array_cover(&latency->buckets, number))) {
		latency->base.calls.failed = true;
		return;
	}
	bucket = &latency->buckets.at[number];
	*bucket =
		(struct bucket){ bucket->count + count, MAX(bucket->longest, duration), function };
	timing->calls += count;
	timing->total += count * duration;
}

static void note_slowest(struct latency *latency, const struct stack *stack,
			 const struct frame *frame, u64 duration)
{
	struct timing *timing = &latency->timings.at[frame->function];
	u64 first = latency->base.calls.counting ? frame->note : frame->start;
	s32 tid = stack->thread->task->tid;

	timing->longest = duration;
	timing->slowest = (struct occurrence){ first, first + duration,
					       tid > 0 ? -1 : stack->thread->cpu, tid };
}

static void take_duration(struct latency *latency, const struct stack *stack,
			  const struct frame *frame, u64 duration)
{
	struct timing *timing = &latency->timings.at[frame->function];

	if (duration > timing->longest)
		note_slowest(latency, stack, frame, duration);
	if (timing->repeats)
		file_calls(latency, frame->function, timing->repeats, timing->duration);
	timing->duration = duration;
	timing->repeats = 1;
}

static __always_inline void enter(struct calls *calls, struct stack *stack __maybe_unused,
				  struct frame *frame)
{
	frame->note = calls->instructions;
}

static __always_inline void leave(struct calls *calls, struct stack *stack, struct frame *frame)
{
	struct latency *latency = sink_of(calls, struct latency);
	u64 duration = stack_moment(calls, stack) - frame->start;
	struct timing *timing;

	if (unlikely(!array_cover(&latency->timings, frame->function))) {
		calls->failed = true;
		return;
	}
	timing = &latency->timings.at[frame->function];
	if (unlikely(frame->flags & FRAME_CUT)) {
		timing->cut++;
		return;
	}
	if (duration && duration != timing->duration) {
		take_duration(latency, stack, frame, duration);
		return;
	}
	if (unlikely(!(timing->instant | timing->repeats)))
		note_slowest(latency, stack, frame, 0);
	timing->instant += !duration;
	timing->repeats += !!duration;
}

static const struct call_observer observer = {
	.context = selected_at_all,
	.enter = enter,
	.leave = leave,
};

static int take(struct sink *sink, struct batch *batch, struct error *err)
{
	return calls_take(&container_of(sink, struct stack_sink, sink)->calls, &observer, batch,
			  err);
}

static int by_duration(const void *left, const void *right)
{
	const struct bucket *a = left, *b = right;

	return COMPARE(a->function, b->function) ?: COMPARE(a->longest, b->longest);
}

static int by_total(const void *left, const void *right)
{
	const struct summary *a = left, *b = right;
	int order = COMPARE(b->timing->total, a->timing->total);

	order = order ?: COMPARE(b->timing->calls, a->timing->calls);
	order = order ?: strcmp(a->name, b->name);
	return order ?: COMPARE(a->function, b->function);
}

/* The least duration that this share of the calls does not exceed. */
static u64 percentile(const struct summary *summary, u64 percent)
{
	u64 rank = (summary->timing->calls * percent + 99) / 100, count = 0;
	const struct bucket *bucket = summary->buckets;

	while ((count += bucket->count) < rank)
		bucket++;
	return bucket->longest;
}

static void add_summary(struct stack_sink *sink, const struct summary *summary)
{
	const struct timing *timing = summary->timing;
	struct buffer *text = &sink->text;

	text_printf(text, "%*" PRIu64 " %*" PRIu64, FIGURE_WIDTH, timing->calls, FIGURE_WIDTH,
		    timing->cut);
	if (timing->calls) {
		u64 figures[] = { timing->total, percentile(summary, 50), percentile(summary, 99),
				  timing->longest };

		for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
			text_printf(text, " %*" PRIu64, FIGURE_WIDTH, figures[i]);
	} else {
		for (int i = 0; i < 4; i++)
			text_printf(text, " %*s", FIGURE_WIDTH, "-");
	}
	text_printf(text, "  %s  (%s)\n", summary->name,
		    function_dso(&sink->calls.functions, summary->function));
	if (!timing->calls)
		return;
	text_char(text, '\t');
	add_command(sink, &timing->slowest);
	text_char(text, '\n');
}

static void add_histogram(struct buffer *text, const struct summary *summary, const char *unit)
{
	u64 counts[NR_OCTAVES] = {}, most = 1;
	int first = NR_OCTAVES, last = 0;
	bool started = false;

	for (size_t i = 0; i < summary->nr_buckets; i++) {
		const struct bucket *bucket = &summary->buckets[i];

		last = bucket->longest ? 64 - __builtin_clzll(bucket->longest) : 0;
		first = MIN(first, last);
		counts[last] += bucket->count;
		most = MAX(most, counts[last]);
	}
	text_printf(text, "#\n# %s: %s\n#%*s %*s %*s\n", summary->name, unit, FIGURE_WIDTH - 1,
		    "from", FIGURE_WIDTH, "to", FIGURE_WIDTH, "calls");
	for (int i = first; i <= last; i++) {
		u64 least = i ? 1ULL << (i - 1) : 0;

		/* Nothing lies between 0 and the clock's step. */
		started |= i && counts[i];
		if (i && !started)
			continue;
		text_printf(text, "%*" PRIu64 " %*" PRIu64 " %*" PRIu64 "  |", FIGURE_WIDTH, least,
			    FIGURE_WIDTH, i ? 2 * least - 1 : 0, FIGURE_WIDTH, counts[i]);
		for (u64 bar = (counts[i] * BAR_WIDTH + most - 1) / most; bar; bar--)
			text_char(text, '#');
		text_char(text, '\n');
	}
}

static size_t summarise(struct latency *latency, struct summary *summaries)
{
	const struct bucket *bucket = latency->buckets.at + 1, *end;
	size_t nr = 0;

	qsort(latency->buckets.at + 1, latency->buckets.nr - 1, sizeof(*bucket), by_duration);
	end = latency->buckets.at + latency->buckets.nr;
	for (u32 function = 0; function < latency->timings.nr; function++) {
		struct summary summary = { &latency->timings.at[function],
					   function_name(&latency->base.calls.functions, function),
					   bucket, 0, function };

		for (; bucket < end && bucket->function == function; bucket++)
			summary.nr_buckets++;
		if ((summary.timing->calls || summary.timing->cut) &&
		    function != FUNCTION_UNCERTAIN && selects_function(&latency->base, function))
			summaries[nr++] = summary;
	}
	qsort(summaries, nr, sizeof(*summaries), by_total);
	return nr;
}

static int print(struct stack_sink *sink, const struct summary *summaries, size_t nr,
		 struct error *err)
{
	const char *unit = sink->recording->timeless ? "instructions" : "nanoseconds";
	int ret = 0;

	text_printf(&sink->text,
		    "# Whole calls, in %s. Below each row, the command for its slowest.\n", unit);
	add_preamble(sink);
	text_printf(&sink->text, "#\n#%*s %*s %*s %*s %*s %*s  function\n", FIGURE_WIDTH - 1,
		    "calls", FIGURE_WIDTH, "cut", FIGURE_WIDTH, "total", FIGURE_WIDTH, "median",
		    FIGURE_WIDTH, "p99", FIGURE_WIDTH, "max");
	for (size_t i = 0; i < nr && !ret; i++) {
		add_summary(sink, &summaries[i]);
		ret = stack_sink_spill(sink, err);
	}
	for (size_t i = 0; sink->options.selection->symbols.nr == 1 && i < nr; i++) {
		if (summaries[i].timing->calls)
			add_histogram(&sink->text, &summaries[i], unit);
	}
	return ret;
}

static int finish(struct stack_sink *sink, struct error *err)
{
	struct latency *latency = container_of(sink, struct latency, base);
	struct summary *summaries = calloc(latency->timings.nr + 1, sizeof(*summaries));
	int ret;

	for (u32 function = 0; function < latency->timings.nr; function++) {
		const struct timing *timing = &latency->timings.at[function];

		if (timing->instant)
			file_calls(latency, function, timing->instant, 0);
		if (timing->repeats)
			file_calls(latency, function, timing->repeats, timing->duration);
	}
	ret = summaries ? calls_status(&sink->calls, err) : no_memory(err);
	if (!ret)
		ret = print(sink, summaries, summarise(latency, summaries), err);
	free(summaries);
	return ret;
}

static int start(struct stack_sink *sink, struct error *err)
{
	if (!array_cover(&container_of(sink, struct latency, base)->buckets, 0))
		return no_memory(err);
	return stack_sink_observe(sink, &observer, false, err);
}

static void release(struct stack_sink *sink)
{
	struct latency *latency = container_of(sink, struct latency, base);

	free(latency->timings.at);
	free(latency->buckets.at);
	free(latency->lookup.slots);
}

const struct stack_format latency_format = {
	.size = sizeof(struct latency),
	.start = start,
	.commit = take,
	.finish = finish,
	.free = release,
};
