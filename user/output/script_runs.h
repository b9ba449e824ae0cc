/* SPDX-License-Identifier: MIT */
/* The fast path: each line is a cached head, the digits of its time, and a cached fragment. */
#ifndef PTCAP_OUTPUT_SCRIPT_RUNS_H
#define PTCAP_OUTPUT_SCRIPT_RUNS_H

#include "output/script_fragments.h"

#define CACHED_HEADS 64

/* The start of one task's lines on one stream. Only the last digits of the time vary. */
struct head {
	const struct task *task;
	const struct stream *stream;
	u64 first_tsc, tsc_span; /* in which the task keeps its name */
	u64 first_time;		 /* with those digits at zero */
	size_t digits_at;
	struct buffer text;
};

/* One for each thread. */
struct renderer {
	struct script_fragments fragments;
	struct head heads[CACHED_HEADS];
	struct frame_cache frames;
	ARRAY(u64) digits; /* for each edge of a slice */
};

/* Adds the lines of an ITEM_EDGES or ITEM_CALLS to the plan's text. False when memory is out. */
bool render_run(struct renderer *renderer, struct plan *plan, const struct item *item,
		const struct pt_edge *edges);
/* The same for one line that is quoted. */
bool render_quoted(struct renderer *renderer, struct buffer *text, const struct line *line,
		   const struct pt_edge *edges);
void renderer_free(struct renderer *renderer);

#endif
