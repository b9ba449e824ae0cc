// SPDX-License-Identifier: MIT
/* Each open stack keeps its own figures, which go into the rows when it closes. */
#include "output/report.h"

#include <inttypes.h>

#define DEFAULT_SORT "comm,dso,symbol"
#define DEFAULT_QUANTUM (100 * NSEC_PER_MSEC)
#define SAMPLE_INSTRUCTIONS 100 /* shown on either side of an occurrence that has no time */

struct entry {
	struct figures figures;
	u32 active; /* its frames on the stack; only the outermost adds to the total */
	u32 row;
};

/* A frame's note is its entry's number. Entry 0 takes what no row shows. */
struct tally {
	ARRAY(u32) by_code;
	ARRAY(struct entry) entries;
	u64 charged_time; /* to lines */
	u32 last_line;
};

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

static u32 learn_function(struct report *report, u32 function)
{
	u32 code = report_code(report, function, 0);

	if (array_cover(&report->function_codes, function))
		report->function_codes.at[function] = code + 1;
	return code;
}

static inline u32 code_of(struct report *report, u32 function)
{
	if (likely(function < report->function_codes.nr && report->function_codes.at[function]))
		return report->function_codes.at[function] - 1;
	return learn_function(report, function);
}

static u32 add_entry(struct report *report, struct stack *stack, u32 code)
{
	struct tally *tally = stack->data;
	u32 row;

	if (code == NO_CODE)
		return 0;
	row = lookup_number(&report->row_lookup, (u64)stack->context << 32 | code, report->rows.nr);
	if (row &&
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
	const struct tally *tally = stack->data;

	if (likely(code < tally->by_code.nr && tally->by_code.at[code]))
		return tally->by_code.at[code];
	return add_entry(report, stack, code);
}

static inline struct entry *entry_at(const struct stack *stack, u64 number)
{
	return &((struct tally *)stack->data)->entries.at[number];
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
	struct tally *tally = stack->data ?: calloc(1, sizeof(*tally));

	stack->data = tally;
	if (tally && array_cover(&tally->entries, 0))
		tally->charged_time = stack->cost.time;
	else
		calls->failed = true;
}

static void close_stack(struct calls *calls, struct stack *stack)
{
	struct report *report = sink_of(calls, struct report);
	struct tally *tally = stack->data;

	for (size_t i = 1; i < tally->entries.nr; i++) {
		const struct entry *entry = &tally->entries.at[i];
		struct row *row = &report->rows.at[entry->row];

		row->figures.self.both += entry->figures.self.both;
		row->figures.total.both += entry->figures.total.both;
		row->figures.calls += entry->figures.calls;
		tally->by_code.at[row->code] = 0;
	}
	tally->entries.nr = tally->last_line = 0;
}

static void release_stack(struct stack *stack)
{
	struct tally *tally = stack->data;

	free(tally->by_code.at);
	free(tally->entries.at);
	free(tally);
}

static __always_inline void enter(struct calls *calls, struct stack *stack, struct frame *frame)
{
	struct report *report = sink_of(calls, struct report);
	struct entry *entry;

	frame->note = entry_of(report, stack, code_of(report, frame->function));
	entry = entry_at(stack, frame->note);
	entry->active++;
	entry->figures.calls += !(frame->flags & FRAME_CUT);
	if (unlikely(report->base.options.samples))
		sample(report, stack, entry);
}

static __always_inline struct cost leave_total(struct stack *stack, const struct frame *frame)
{
	struct entry *entry = entry_at(stack, frame->note);
	struct cost cost = cost_since(stack, frame->before);
	u64 outermost = -(u64) !--entry->active;

	entry->figures.total.both += cost.both & outermost;
	return cost;
}

/* A function's own cost is what its calls cost, less the calls that they made. */
static __always_inline void leave(struct calls *calls __maybe_unused, struct stack *stack,
				  struct frame *frame)
{
	struct cost cost = leave_total(stack, frame);

	entry_at(stack, frame->note)->figures.self.both += cost.both;
	if (likely(frame != stack->at))
		entry_at(stack, frame[-1].note)->figures.self.both -= cost.both;
}

static void adopt(struct calls *calls, struct stack *stack, struct frame *frame)
{
	struct figures *figures;

	enter(calls, stack, frame);
	figures = &entry_at(stack, frame->note)->figures;
	figures->total = (struct cost){};
	figures->self.both -= cost_since(stack, frame->before).both;
}

static const struct call_observer by_function = {
	.context = context,
	.open = open_stack,
	.close = close_stack,
	.enter = enter,
	.leave = leave,
	.adopt = adopt,
	.release = release_stack,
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
	struct tally *tally = stack->data;

	charge_line(stack, tally->last_line,
		    (struct cost){ .time = stack->cost.time - tally->charged_time });
	tally->charged_time = stack->cost.time;
}

static void run_lines(struct calls *calls, struct stack *stack)
{
	struct report *report = sink_of(calls, struct report);
	struct edge_runs runs = report_edge_runs(report, calls->edge);
	struct tally *tally = stack->data;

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
	charge_time(stack);
	leave_total(stack, frame);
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
	free(report->function_codes.at);
	free(report->edge_runs.at);
	free(report->runs.at);
}

const struct stack_format report_format = {
	.size = sizeof(struct report),
	.start = start,
	.take = take,
	.finish = report_print,
	.free = release,
};
