// SPDX-License-Identifier: MIT
/* The report's sort keys, and its table. */
#include <inttypes.h>
#include <strings.h>

#include "base/quote.h"
#include "output/report.h"

#define FIGURE_WIDTH 13
#define MAX_KEY_WIDTH 40 /* longer values push the rest of their own row along */
#define SEPARATORS ", \t"

static const char *const sort_key_names[NR_SORT_KEYS] = {
	[SORT_COMM] = "comm",	  [SORT_PID] = "pid",	      [SORT_TID] = "tid",
	[SORT_CPU] = "cpu",	  [SORT_TIME] = "time",	      [SORT_DSO] = "dso",
	[SORT_SYMBOL] = "symbol", [SORT_SRCLINE] = "srcline",
};

static void add_key(struct sort_order *order, enum sort_key key)
{
	for (size_t i = 0; i < order->nr; i++) {
		if (order->keys[i] == key)
			return;
	}
	order->keys[order->nr++] = key;
}

int sort_order_parse(const char *text, struct sort_order *order, struct notices *notices,
		     struct error *err)
{
	size_t size;

	order->nr = 0;
	for (; *(text += strspn(text, SEPARATORS)); text += size) {
		enum sort_key key = 0;

		size = strcspn(text, SEPARATORS);
		while (key < NR_SORT_KEYS && strncasecmp(sort_key_names[key], text, size) != 0)
			key++;
		if (key < NR_SORT_KEYS)
			add_key(order, key);
		else if (!strncasecmp(text, "overhead", size))
			continue; /* rows are always in that order */
		else if (notices)
			notice(notices, "report.sort_order: '%.*s' is left out; it is no key here",
			       (int)size, text);
		else
			return failure(
				err, EINVAL,
				"'%.*s' is not comm, pid, tid, cpu, dso, symbol, srcline or time",
				(int)size, text);
	}
	return order->nr ? 0 : failure(err, EINVAL, "give at least one key, such as symbol");
}

static bool is_text(enum sort_key key)
{
	return key == SORT_COMM || key >= SORT_DSO;
}

static s64 value_of(const struct report *report, const struct row *row, enum sort_key key)
{
	const struct code *code = &report->codes.at[row->code];
	const struct function *function = &report->base.calls.functions.at[code->function];

	if (key < SORT_DSO)
		return report->contexts.at[row->context].of[key];
	return key == SORT_DSO ? function->dso : key == SORT_SYMBOL ? function->name : code->line;
}

static const char *name_of(const struct report *report, s64 value)
{
	return report->base.calls.functions.names.at[value];
}

/* By time if that is a key, then the dearest first. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct report *report = context;
	const struct sort_order *sort = &report->base.options.sort;
	const struct row *a = left, *b = right;
	int order = 0;

	if (sorts_by(report, SORT_TIME))
		order = COMPARE(value_of(report, a, SORT_TIME), value_of(report, b, SORT_TIME));
	order = order ?: COMPARE(b->figures.self.time, a->figures.self.time);
	order = order ?: COMPARE(b->figures.self.instructions, a->figures.self.instructions);
	for (size_t i = 0; !order && i < sort->nr; i++) {
		s64 first = value_of(report, a, sort->keys[i]);
		s64 second = value_of(report, b, sort->keys[i]);

		order = is_text(sort->keys[i]) ?
				strcmp(name_of(report, first), name_of(report, second)) :
				COMPARE(first, second);
	}
	return order ?: COMPARE(a->code, b->code);
}

struct table {
	struct report *report;
	struct buffer *text;
	struct cost sum;
	size_t widths[NR_SORT_KEYS];
	bool timed, calls;
};

static void add_value(const struct table *table, const struct row *row, enum sort_key key)
{
	s64 value = value_of(table->report, row, key);

	if (is_text(key))
		text_string(table->text, name_of(table->report, value));
	else if (key == SORT_TIME)
		add_seconds(table->text, value);
	else
		text_signed(table->text, value, 0);
}

/* With no @row, their names. */
static void add_keys(const struct table *table, const struct row *row)
{
	const struct sort_order *sort = &table->report->base.options.sort;

	for (size_t i = 0; i < sort->nr; i++) {
		size_t start = table->text->nr + 2;

		text_spaces(table->text, 2);
		if (row)
			add_value(table, row, sort->keys[i]);
		else
			text_string(table->text, sort_key_names[sort->keys[i]]);
		if (i + 1 < sort->nr)
			text_left(table->text, start, table->widths[i]);
	}
	text_char(table->text, '\n');
}

static void measure(struct table *table, const struct row *row)
{
	const struct sort_order *sort = &table->report->base.options.sort;
	size_t start = table->text->nr;

	table->sum.instructions += row->figures.self.instructions;
	table->sum.time += row->figures.self.time;
	for (size_t i = 0; i < sort->nr; i++) {
		add_value(table, row, sort->keys[i]);
		table->widths[i] = MAX(table->widths[i], strlen(sort_key_names[sort->keys[i]]));
		table->widths[i] =
			MAX(table->widths[i], MIN(table->text->nr - start, MAX_KEY_WIDTH));
		table->text->nr = start;
	}
}

static void add_heading(const struct table *table)
{
	struct buffer *text = table->text;

	text_printf(text, "# %" PRIu64 " instructions", table->sum.instructions);
	if (table->timed)
		text_printf(text, " in %s of traced time", format_duration(table->sum.time).text);
	text_string(text, ".\n");
	add_preamble(&table->report->base);
	text_string(text, "#\n#  self%");
	if (table->timed)
		text_printf(text, " %*s %*s", FIGURE_WIDTH, "self-ns", FIGURE_WIDTH, "total-ns");
	text_printf(text, " %*s %*s", FIGURE_WIDTH, "self-insns", FIGURE_WIDTH, "total-insns");
	if (table->calls)
		text_printf(text, " %*s", FIGURE_WIDTH, "calls");
	add_keys(table, NULL);
}

static int by_time(const void *left, const void *right)
{
	const struct occurrence *a = left, *b = right;

	return COMPARE(a->last, b->last);
}

static void add_samples(const struct table *table, const struct row *row)
{
	struct stack_sink *sink = &table->report->base;
	const struct config *config = sink->options.config;
	size_t count = MIN(row->nr_occurrences, sink->options.samples);
	struct buffer *text = table->text;

	qsort(row->samples, count, sizeof(*row->samples), by_time);
	for (const struct occurrence *sample = row->samples; sample < row->samples + count;
	     sample++) {
		text_char(text, '\t');
		add_command(sink, sample);
		for (size_t i = 0; i < config->nr_scripts; i++) {
			text_string(text, "\n\t");
			text_printable(text, config->scripts[i].command, "");
			text_string(text, " -i ");
			text_shell_word(text, sink->options.path);
			add_whereabouts(sink, sample);
			text_string(text, " # ");
			text_printable(text, config->scripts[i].name, "");
		}
		text_char(text, '\n');
	}
}

static void add_figure(struct buffer *text, u64 figure)
{
	text_char(text, ' ');
	text_decimal(text, figure, FIGURE_WIDTH);
}

static void add_row(const struct table *table, const struct row *row)
{
	const struct figures *figures = &row->figures;
	struct buffer *text = table->text;
	u64 part = table->sum.time ? figures->self.time : figures->self.instructions;
	u64 whole = table->sum.time ?: table->sum.instructions;

	text_printf(text, "%7.2f%%", 100.0 * (double)part / (double)MAX(whole, 1));
	if (table->timed) {
		add_figure(text, figures->self.time);
		add_figure(text, figures->total.time);
	}
	add_figure(text, figures->self.instructions);
	add_figure(text, figures->total.instructions);
	if (table->calls)
		add_figure(text, figures->calls);
	add_keys(table, row);
	if (row->samples)
		add_samples(table, row);
}

static bool is_empty(const struct row *row)
{
	return !row->figures.total.instructions && !row->figures.total.time && !row->figures.calls;
}

int report_print(struct stack_sink *sink, struct error *err)
{
	struct report *report = container_of(sink, struct report, base);
	struct row *rows = report->rows.at + 1;
	size_t nr = report->rows.nr - 1;
	struct table table = {
		.report = report,
		.text = &sink->text,
		.timed = !sink->recording->timeless,
		.calls = sorts_by(report, SORT_SYMBOL) && !sorts_by(report, SORT_SRCLINE),
	};
	int ret = 0;

	qsort_r(rows, nr, sizeof(*rows), compare_rows, report);
	for (size_t i = 0; i < nr; i++)
		measure(&table, &rows[i]);
	add_heading(&table);
	for (size_t i = 0; i < nr && !ret; i++) {
		if (!is_empty(&rows[i]))
			add_row(&table, &rows[i]);
		ret = stack_sink_spill(sink, err);
	}
	return ret;
}
