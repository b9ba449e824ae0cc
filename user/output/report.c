// SPDX-License-Identifier: MIT
/* Each open stack keeps its own figures, which go into the rows when it closes. */
#include "output/report.h"

#include <inttypes.h>

#define DEFAULT_SORT "comm,dso,symbol"
#define DEFAULT_QUANTUM (100 * NSEC_PER_MSEC)
#define SAMPLE_INSTRUCTIONS 100 /* shown on either side of an occurrence that has no time */

static u32 context(struct calls *calls, const struct slice *slice, u64 time, u64 *until)
{
	struct report *report = sink_of(calls, struct report);
	u32 comm = selected_comm(calls, slice, time, until), number;
	u64 quantum = report->base.options.time_quantum;
	struct sort_values values = { {
		[SORT_COMM] = comm,
		[SORT_PID] = slice->task->pid,
		[SORT_TID] = slice->task->tid,
		[SORT_CPU] = slice->stream ? slice->stream->cpu : -1,
		[SORT_TIME] = (s64)(time - time % quantum),
	} };
	char name[SORT_DSO * 17 + 1], *end = name;

	if (!comm)
		return 0;
	if (sorts_by(report, SORT_TIME))
		*until = MIN(*until, values.of[SORT_TIME] + MIN(quantum, INT64_MAX));
	*end = '\0';
	for (enum sort_key key = 0; key < SORT_DSO; key++) {
		if (sorts_by(report, key))
			end += sprintf(end, "%" PRIx64 " ", values.of[key]);
	}
	number = names_number(&report->context_names, name);
	if (number && array_cover(&report->contexts, number)) {
		report->contexts.at[number] = values;
		return number;
	}
	calls->failed = true;
	return 0;
}

u32 report_code(struct report *report, u32 function, u32 line)
{
	u32 dso = report->base.calls.functions.at[function].dso, code;
	u64 key = sorts_by(report, SORT_SYMBOL) ? function : sorts_by(report, SORT_DSO) ? dso : 0;

	if (function == FUNCTION_UNCERTAIN || !selects_function(&report->base, function))
		return NO_CODE;
	code = lookup_number(&report->code_lookup, key << 32 | line, report->codes.nr);
	if (code && (code < report->codes.nr ||
		     array_push(&report->codes, (struct code){ function, line })))
		return code;
	report->base.calls.failed = true;
	return NO_CODE;
}

static u32 add_entry(struct report *report, struct stack *stack, u32 code)
{
	struct stack_tally *tally = stack->data;
	u64 key = (u64)stack->context << 32 | code;
	u32 row = code == NO_CODE ? 0 : lookup_number(&report->row_lookup, key, report->rows.nr);

	/* Row 0 takes what is not shown. */
	if ((row || code == NO_CODE) &&
	    (row < report->rows.nr ||
	     array_push(&report->rows, (struct row){ .context = stack->context, .code = code })) &&
	    array_cover(&tally->by_code, code) &&
	    array_push(&tally->entries, (struct entry){ .row = row }))
		return tally->by_code.at[code] = tally->entries.nr - 1;
	report->base.calls.failed = true;
	return 0;
}

static inline u32 entry_of(struct report *report, struct stack *stack, u32 code)
{
	const struct stack_tally *tally = stack->data;

	if (likely(code < tally->by_code.nr && tally->by_code.at[code]))
		return tally->by_code.at[code];
	return add_entry(report, stack, code);
}

static inline struct entry *entry_at(const struct stack *stack, u64 number)
{
	return &((struct stack_tally *)stack->data)->entries.at[number];
}

/* Each occurrence so far has the same chance to be among those kept. */
static void sample(struct report *report, const struct stack *stack, const struct entry *entry)
{
	const struct calls *calls = &report->base.calls;
	struct row *row = &report->rows.at[entry->row];
	u64 wanted = report->base.options.samples, slot = row->nr_occurrences++;
	u64 at = calls->counting ? calls->instructions : calls->time;
	u64 reach = calls->counting ? SAMPLE_INSTRUCTIONS :
				      report->base.options.config->samples_context;

	if (slot >= wanted)
		slot = (u64)(erand48(report->random) * (double)(slot + 1));
	if (slot >= wanted || !entry->row)
		return;
	row->samples = row->samples ?: calloc(wanted, sizeof(*row->samples));
	if (row->samples)
		row->samples[slot] =
			(struct occurrence){ at - MIN(at, reach), at + reach, stack->thread->cpu,
					     stack->thread->task->tid };
	else
		report->base.calls.failed = true;
}

static void open_stack(struct calls *calls, struct stack *stack)
{
	struct stack_tally *tally = stack->data ?: calloc(1, sizeof(*tally));

	stack->data = tally;
	if (tally && array_cover(&tally->entries, 0))
		tally->charged = stack->cost;
	else
		calls->failed = true;
}

static void close_stack(struct calls *calls, struct stack *stack)
{
	struct report *report = sink_of(calls, struct report);
	struct stack_tally *tally = stack->data;

	for (size_t i = 1; i < tally->entries.nr; i++) {
		const struct entry *entry = &tally->entries.at[i];
		struct row *row = &report->rows.at[entry->row];

		row->figures.self.both += entry->figures.self.both;
		row->figures.total.both += entry->figures.total.both;
		row->figures.calls += entry->figures.calls;
		tally->by_code.at[row->code] = 0;
	}
	tally->entries.nr = tally->by_function.nr = tally->last_line = 0;
}

static void release_stack(struct stack *stack)
{
	struct stack_tally *tally = stack->data;

	free(tally->by_code.at);
	free(tally->by_function.at);
	free(tally->entries.at);
	free(tally);
}

static u32 learn_function(struct report *report, struct stack *stack, u32 function)
{
	u32 number = entry_of(report, stack, report_code(report, function, 0));
	struct stack_tally *tally = stack->data;

	if (array_cover(&tally->by_function, function))
		tally->by_function.at[function] = number;
	return number;
}

/* What ran since the stack last moved is the own cost of the frame that was on top. */
static inline void charge(struct stack *stack, u64 number)
{
	struct stack_tally *tally = stack->data;

	entry_at(stack, number)->figures.self.both += cost_since(stack, tally->charged).both;
	tally->charged = stack->cost;
}

static inline struct entry *attach(struct report *report, struct stack *stack, struct frame *frame)
{
	const struct stack_tally *tally = stack->data;
	u32 function = frame->function;
	struct entry *entry;

	charge(stack, frame == stack->at ? 0 : frame[-1].note);
	if (likely(function < tally->by_function.nr && tally->by_function.at[function]))
		frame->note = tally->by_function.at[function];
	else
		frame->note = learn_function(report, stack, function);
	entry = entry_at(stack, frame->note);
	entry->figures.calls += !(frame->flags & FRAME_CUT);
	if (unlikely(report->base.options.samples))
		sample(report, stack, entry);
	return entry;
}

/*
 * A frame is backdated by its entry's total, and replaces that total when it ends. The outermost
 * call of a recursion ends last, so the inner ones are not counted twice.
 */
static __always_inline void enter(struct calls *calls, struct stack *stack, struct frame *frame)
{
	frame->before.both -=
		attach(sink_of(calls, struct report), stack, frame)->figures.total.both;
}

static __always_inline void leave(struct calls *calls __maybe_unused, struct stack *stack,
				  struct frame *frame)
{
	charge(stack, frame->note);
	entry_at(stack, frame->note)->figures.total = cost_since(stack, frame->before);
}

static void adopt(struct calls *calls, struct stack *stack, struct frame *frame)
{
	attach(sink_of(calls, struct report), stack, frame);
}

static const struct call_observer by_function = {
	.context = context,
	.open = open_stack,
	.close = close_stack,
	.enter = enter,
	.leave = leave,
	.adopt = adopt,
	.release = release_stack,
	.glide = report_glide,
};

/* A line's total is its own cost and that of the calls made from it. */
static void charge_line(struct stack *stack, u32 number, struct cost cost)
{
	struct entry *entry = entry_at(stack, number);

	entry->figures.self.both += cost.both;
	if (!entry->active)
		entry->figures.total.both += cost.both;
}

static void charge_time(struct stack *stack)
{
	struct stack_tally *tally = stack->data;

	charge_line(stack, tally->last_line,
		    (struct cost){ .time = stack->cost.time - tally->charged.time });
	tally->charged.time = stack->cost.time;
}

static void run_lines(struct calls *calls, struct stack *stack)
{
	struct report *report = sink_of(calls, struct report);
	struct edge_runs runs = report_edge_runs(report, calls->edge);
	struct stack_tally *tally = stack->data;

	for (u32 i = runs.first; i < runs.first + runs.nr; i++) {
		const struct line_run *run = &report->runs.at[i];

		tally->last_line = entry_of(report, stack, run->code);
		charge_line(stack, tally->last_line,
			    (struct cost){ .instructions = run->instructions });
		if (report->base.options.samples)
			sample(report, stack, entry_at(stack, tally->last_line));
	}
	charge_time(stack);
}

static void enter_line(struct calls *calls, struct stack *stack, struct frame *frame)
{
	struct report *report = sink_of(calls, struct report);
	struct edge_runs runs =
		frame->site ? report_edge_runs(report, frame->edge) : (struct edge_runs){};

	if (runs.nr)
		frame->note =
			entry_of(report, stack, report->runs.at[runs.first + runs.nr - 1].code);
	entry_at(stack, frame->note)->active++;
}

static void leave_line(struct calls *calls __maybe_unused, struct stack *stack, struct frame *frame)
{
	struct entry *entry = entry_at(stack, frame->note);

	charge_time(stack);
	if (!--entry->active)
		entry->figures.total.both += cost_since(stack, frame->before).both;
}

static void adopt_line(struct calls *calls, struct stack *stack, struct frame *frame)
{
	struct report *report = sink_of(calls, struct report);
	struct location call = calls->edges[calls->edge].to;
	u32 number;

	call.offset--;
	number = entry_of(report, stack, report_line_code(report, call));
	entry_at(stack, number)->figures.total = cost_since(stack, frame->before);
	enter_line(calls, stack, frame);
}

static const struct call_observer by_line = {
	.context = context,
	.open = open_stack,
	.close = close_stack,
	.enter = enter_line,
	.leave = leave_line,
	.adopt = adopt_line,
	.run = run_lines,
	.release = release_stack,
};

static int take(struct sink *sink, struct batch *batch, struct error *err)
{
	struct report *report = container_of(sink, struct report, base.sink);

	if (sorts_by(report, SORT_SRCLINE))
		return calls_take(&report->base.calls, &by_line, batch, err);
	return calls_take(&report->base.calls, &by_function, batch, err);
}

static int start(struct stack_sink *sink, struct error *err)
{
	struct report *report = container_of(sink, struct report, base);
	struct stack_options *options = &sink->options;
	struct sort_order *sort = &options->sort;
	bool lines;

	if (!sort->nr && *options->config->sort_order)
		sort_order_parse(options->config->sort_order, sort, sink->recording->notices, err);
	if (!sort->nr)
		sort_order_parse(DEFAULT_SORT, sort, NULL, err);
	for (size_t i = 0; i < sort->nr; i++)
		report->keys |= 1U << sort->keys[i];
	if (sorts_by(report, SORT_TIME) && sink->recording->timeless)
		return failure(err, EINVAL, "--sort time: %s is decoded without times",
			       sink->recording->name);
	options->time_quantum = options->time_quantum ?: DEFAULT_QUANTUM;
	if (!array_cover(&report->codes, NO_CODE) || !array_cover(&report->rows, 0))
		return no_memory(err);
	lines = sorts_by(report, SORT_SRCLINE);
	return stack_sink_observe(sink, lines ? &by_line : &by_function,
				  lines || sorts_by(report, SORT_TIME), err);
}

static void release(struct stack_sink *sink)
{
	struct report *report = container_of(sink, struct report, base);

	for (size_t i = 0; i < report->rows.nr; i++)
		free(report->rows.at[i].samples);
	names_free(&report->context_names);
	free(report->contexts.at);
	free(report->code_lookup.slots);
	free(report->row_lookup.slots);
	free(report->codes.at);
	free(report->rows.at);
	free(report->edge_runs.at);
	free(report->runs.at);
}

const struct stack_format report_format = {
	.size = sizeof(struct report),
	.start = start,
	.commit = take,
	.finish = report_print,
	.free = release,
};
