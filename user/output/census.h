/* SPDX-License-Identifier: MIT */
/*
 * How often each edge ran in the selected times, CPUs and threads: the start of every format that
 * only counts. The decoder's own counts serve unless the selection needs the edges in order.
 */
#ifndef PTCAP_OUTPUT_CENSUS_H
#define PTCAP_OUTPUT_CENSUS_H

#include "base/pairs.h"
#include "base/text.h"
#include "output/selection.h"

struct census {
	const struct recording *recording;
	const struct selection *selection;
	const struct totals *totals;
	const struct pt_edge *edges;
	const u64 *counts; /* by edge; the selection of code is left to census_selects() */
	u32 nr_edges;
	struct buffer text; /* the output; what is left in it at the end is written */
	int fd;
	struct error *err;
};

struct census_format {
	u16 edges;	 /* it needs those with any of these enum pt_flag */
	bool totals_do;	 /* it needs none when nothing is selected */
	bool needs_walk; /* quick decoding is no use to it */
	int (*print)(struct census *census);
};

/* The arguments must outlive the sink. To select by address, the recording must be pinned. */
int census_sink_new(const struct census_format *format, const struct selection *selection,
		    const struct recording *recording, const struct decode_options *options,
		    FILE *out, struct sink **sink, struct error *err);

static inline bool census_selects(const struct census *census, struct location at)
{
	return !selection_has_code(census->selection) ||
	       selects_code(census->selection, at, at.offset);
}

/* Calls @visit for each edge that ran. */
void census_visit(const struct census *census,
		  void (*visit)(void *context, const struct census *census,
				const struct pt_edge *edge, u64 count),
		  void *context);

/* If there were gaps or errors, adds a line that says so in one word, between the two texts. */
void census_warn(struct census *census, const char *before, const char *after);

/* Writes the text out, if enough has gathered. */
int census_flush(struct census *census);

/* A line for each pair: @words go around and between its addresses, in hex, and its count. */
int census_print(struct census *census, const struct pairs *pairs, const char *const words[4]);

#endif
