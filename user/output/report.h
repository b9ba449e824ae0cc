/* SPDX-License-Identifier: MIT */
/*
 * --format=report: report.c counts, report_glide.c does so quickly for the usual calls,
 * report_lines.c finds source lines, and report_print.c prints.
 */
#ifndef PTCAP_OUTPUT_REPORT_H
#define PTCAP_OUTPUT_REPORT_H

#include "output/stack_sink.h"

/* The values of the sort keys, 0 for those not in use. Text is among the functions' names. */
struct sort_values {
	s64 of[NR_SORT_KEYS];
};

struct figures {
	struct cost self, total;
	u64 calls;
};

/* A row is a context, for the keys about a moment, and a code, for those about a place. */
struct row {
	u32 context, code;
	struct figures figures;
	u64 nr_occurrences;
	struct occurrence *samples;
};

struct code {
	u32 function, line;
};

/* Code 0 is what the selection leaves out. */
#define NO_CODE 0

struct entry {
	struct figures figures;
	u32 active; /* for a line: its frames on the stack; only the outermost adds to the total */
	u32 row;
};

/* An open stack's data. A frame's note is its entry's number. Entry 0 stands for none. */
struct stack_tally {
	ARRAY(u32) by_code;
	ARRAY(u32) by_function; /* its entry's number, or 0 */
	ARRAY(struct entry) entries;
	struct cost charged; /* as some entry's own */
	u32 last_line;
};

/* Instructions that follow each other on one line. */
struct line_run {
	u32 code, instructions;
};

struct edge_runs {
	u32 first, nr;
};

struct report {
	struct stack_sink base;
	u32 keys; /* a bit for each in use */
	struct names context_names;
	ARRAY(struct sort_values) contexts;
	struct lookup code_lookup, row_lookup;
	ARRAY(struct code) codes;
	ARRAY(struct row) rows;
	ARRAY(struct edge_runs) edge_runs;
	ARRAY(struct line_run) runs;
	unsigned short random[3];
};

static inline bool sorts_by(const struct report *report, enum sort_key key)
{
	return report->keys & 1U << key;
}

u32 report_code(struct report *report, u32 function, u32 line);

/* The code of one instruction. */
u32 report_line_code(struct report *report, struct location at);
/* The lines of an edge. There is at least one, and the last is that of its branch. */
struct edge_runs report_edge_runs(struct report *report, u32 edge);

/* The glide() of the observer that counts by function. */
u32 report_glide(struct calls *calls, struct stack *stack, u32 position);

int report_print(struct stack_sink *sink, struct error *err);

#endif
