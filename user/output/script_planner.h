/* SPDX-License-Identifier: MIT */
/* What the planner's files share. */
#ifndef PTCAP_OUTPUT_SCRIPT_PLANNER_H
#define PTCAP_OUTPUT_SCRIPT_PLANNER_H

#include "decode/tally.h"
#include "output/script_plan.h"

/* What a call trace needs to know of an edge. */
struct label {
	u32 name_size; /* 0 unless it is shown */
	bool known;
};

struct graph {
	bool inside; /* one of the functions of --graph-function */
	u32 depth;   /* at which it was entered */
};

/* What a stream has run, and how much of that lines have shown. */
struct account {
	struct tally tally;
	u64 instructions, sampled; /* up to the last edge; up to the last PT_EVENT_SAMPLE */
	struct instruction ending; /* the last one, if it ended the trace */
	u8 ratio, shown_ratio;	   /* core to bus; they differ while its line is held back */
	u64 psb;		   /* the offset last shown */
	u64 skipped;		   /* by samples that --itrace=s passed over */
	bool reached;		   /* a sample has taken the tally to the end of the next edge */
	struct effort shown[MADE_CYCLES + 1];
};

/* perf's first attempt to read a file. If that was for a line, it has one error less to report. */
struct visit {
	const struct image *image;
	bool for_line;
};

struct planner {
	const struct styles *styles;
	const struct script_options *options;
	const struct recording *recording;
	u16 branch_mask;
	bool instructions; /* each has a line */
	bool follows;	   /* the threads' trails */
	bool counts_cycles;
	bool shows_endings;
	bool runs;   /* the options let whole slices go to the fragment cache */
	bool quotes; /* or at least single lines */
	const struct style *switch_on, *switch_off;
	const struct style *pebs; /* the first event that writes into the trace, if asked for */

	struct trails trails;
	ARRAY(struct label) labels;	      /* by edge */
	ARRAY(struct graph) graphs;	      /* by task */
	ARRAY(struct account) accounts;	      /* by stream */
	ARRAY(const struct style *) counters; /* PEBS, by CPU and counter */
	ARRAY(struct visit) visits;
	struct buffer scratch;
	u64 skipped, shown;
	u64 origin, previous_time;
	u32 column; /* that names in a call trace are padded to */
	bool switched_off;
	bool failed;

	/* While a batch is being planned. */
	const struct pt_edge *edges;
	struct plan *plan;
};

/* Adds a slice's lines one by one, whatever the options. */
void plan_edges(struct planner *planner, const struct slice *slice);
/* Whether the first line of the slice has to be a frequency that was held back. */
bool owes_frequency(const struct planner *planner, const struct slice *slice);
void plan_event(struct planner *planner, const struct slice *slice);
void plan_error(struct planner *planner, const struct slice *slice);
void plan_record(struct planner *planner, const struct slice *slice);
void plan_pebs(struct planner *planner, const struct slice *slice);

/* The steps of planning a line, in their order. @trail may be NULL. */
bool planner_in_time(const struct planner *planner, u64 time);
struct trail *planner_trail(struct planner *planner, const struct line *line);
bool planner_skips(struct planner *planner);
bool planner_shows(struct planner *planner, const struct line *line, const struct trail *trail);
void plan_chain(struct planner *planner, struct line *line, const struct trail *trail, bool late);
void plan_branches(struct planner *planner, struct line *line, const struct trail *trail,
		   bool late);
void plan_line(struct planner *planner, enum item_type type, struct line *line);

/* Notes an attempt on the file at @at. Returns whether the first was for a line. */
bool planner_visit(struct planner *planner, struct location at, bool for_line);

/* Counts an event against --max-events, as planner_shows() does. False once past it. */
bool planner_count(struct planner *planner);

u32 call_name_size(struct planner *planner, const struct line *line);
/* The same for an edge, remembered; 0 if its line is not selected. */
u32 planner_name_size(struct planner *planner, const struct slice *slice, u32 number);

static inline void planner_add(struct planner *planner, struct item item)
{
	planner->failed |= !array_push(&planner->plan->items, item);
}

#endif
