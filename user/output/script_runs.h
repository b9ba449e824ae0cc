/* SPDX-License-Identifier: MIT */
/* The fast path: each line is a cached head, the digits of its time, and a cached fragment. */
#ifndef PTCAP_OUTPUT_SCRIPT_RUNS_H
#define PTCAP_OUTPUT_SCRIPT_RUNS_H

#include "output/pen.h"
#include "output/script_fragments.h"

/* One for each thread. */
struct renderer {
	struct script_fragments fragments;
	struct heads heads;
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
