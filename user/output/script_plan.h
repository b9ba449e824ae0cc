/* SPDX-License-Identifier: MIT */
/*
 * Decides, in trace order, which lines a batch has and all that depends on earlier ones. Any thread
 * can then turn the plan into text. Wherever the options allow it, a plan names whole runs of edges
 * and leaves their lines to the fragment cache.
 */
#ifndef PTCAP_OUTPUT_SCRIPT_PLAN_H
#define PTCAP_OUTPUT_SCRIPT_PLAN_H

#include "output/script_line.h"

enum item_type {
	ITEM_SAMPLE, /* lines[first] */
	ITEM_RECORD, /* the same, for sideband */
	ITEM_ERROR,
	ITEM_EDGES, /* the whole slice */
	ITEM_CALLS, /* levels[first] and on */
};

struct item {
	enum item_type type;
	u32 first, count;
	const struct slice *slice;
	u32 column; /* ITEM_CALLS: as call_padding() has it before the first */
};

struct plan {
	ARRAY(struct item) items;
	ARRAY(struct line) lines;
	ARRAY(struct level) levels;
	ARRAY(u64) chains;
	ARRAY(struct last_branch) branches;
	u64 origin; /* that the times in runs count from */
	bool last;  /* --max-events is reached */
	struct buffer text;
};

struct planner;

int planner_new(const struct styles *styles, struct planner **result, struct error *err);
void planner_free(struct planner *planner);
struct wants planner_wants(const struct planner *planner);

/* Replaces what @plan held. False when memory is out. */
bool plan_batch(struct planner *planner, const struct batch *batch, struct plan *plan);
void plan_free(struct plan *plan);

static inline bool lists_instructions(const struct styles *styles)
{
	return itrace_lists_instructions(&styles->options->itrace, styles->recording);
}

#define COLUMN_STEP 32U
#define MAX_PADDING 52

/* The padding after a name that ends at @end, or 0 for none. It changes seldom, to keep columns. */
static inline u32 call_padding(u32 *column, u32 end)
{
	bool moves = (end > *column) | (!!end & (end + MAX_PADDING < *column));

	*column = moves ? (end + 4 + COLUMN_STEP - 1) & -COLUMN_STEP : *column;
	return *column - end;
}

/* A line with no name is not indented. */
static inline u32 call_indent(u32 depth, u32 name_size)
{
	return INDENT_STEP * depth & -(u32) !!name_size;
}

#endif
