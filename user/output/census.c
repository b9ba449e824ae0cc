// SPDX-License-Identifier: MIT
#include "output/census.h"

#include <inttypes.h>

#define FLUSH_SIZE (1 << 16)
#define BATCH_EDGES (1 << 16)

typedef ARRAY(u64) edge_counts;

struct census_sink {
	struct sink sink;
	const struct census_format *format;
	struct census census;
	int threads;
	edge_counts counts[]; /* of each thread */
};

static int count_listed(struct sink *sink, struct batch *batch, int thread, struct error *err)
{
	struct census_sink *own = container_of(sink, struct census_sink, sink);
	edge_counts *counts = &own->counts[thread];

	for (size_t i = 0; i < batch->slices.nr; i++) {
		struct slice rest = batch->slices.at[i], part;

		while (selection_next(own->census.selection, own->census.recording, &rest, &part)) {
			const u32 *numbers = part.flow->edges.at;

			for (u32 position = part.begin; position < part.end; position++) {
				if (!array_cover(counts, numbers[position]))
					return no_memory(err);
				counts->at[numbers[position]]++;
			}
		}
	}
	return 0;
}

static bool add_up_threads(struct census_sink *own)
{
	edge_counts *sum = &own->counts[0];

	for (int i = 1; i < own->threads; i++) {
		if (own->counts[i].nr && !array_cover(sum, own->counts[i].nr - 1))
			return false;
		for (size_t edge = 0; edge < own->counts[i].nr; edge++)
			sum->at[edge] += own->counts[i].at[edge];
	}
	own->census.counts = sum->at;
	own->census.nr_edges = sum->nr;
	return true;
}

void census_visit(const struct census *census,
		  void (*visit)(void *context, const struct census *census,
				const struct pt_edge *edge, u64 count),
		  void *context)
{
	for (u32 i = 0; i < census->nr_edges; i++) {
		if (census->counts[i])
			visit(context, census, &census->edges[i], census->counts[i]);
	}
}

void census_warn(struct census *census, const char *before, const char *after)
{
	const struct totals *totals = census->totals;

	if (totals->gaps || totals->errors)
		text_printf(&census->text,
			    "%scounts-may-be-low,gaps=%" PRIu64 ",errors=%" PRIu64 "%s\n", before,
			    totals->gaps, totals->errors, after);
}

int census_flush(struct census *census)
{
	return census->text.nr < FLUSH_SIZE ? 0 :
					      text_write(&census->text, census->fd, census->err);
}

static int finish(struct sink *sink, const struct totals *totals, struct error *err)
{
	struct census_sink *own = container_of(sink, struct census_sink, sink);
	struct census *census = &own->census;

	census->totals = totals;
	census->edges = totals->edges;
	census->counts = totals->counts;
	census->nr_edges = totals->nr_edges;
	census->err = err;
	if (sink->render && !add_up_threads(own))
		return no_memory(err);
	return own->format->print(census) ?: text_write(&census->text, census->fd, err);
}

static void release(struct sink *sink)
{
	struct census_sink *own = container_of(sink, struct census_sink, sink);

	for (int i = 0; i < own->threads; i++)
		free(own->counts[i].at);
	buffer_free(&own->census.text);
	free(own);
}

int census_sink_new(const struct census_format *format, const struct selection *selection,
		    const struct recording *recording, const struct decode_options *options,
		    FILE *out, struct sink **sink, struct error *err)
{
	struct census_sink *own;

	if (format->needs_walk && options->quick)
		return failure(err, EINVAL, "--itrace=q skips the code that this format counts");
	if (format->needs_walk && recording->config.ctl & PT_CONFIG_NOTNT)
		return failure(err, EINVAL, "%s has no conditional branches; record without notnt",
			       recording->name);
	own = calloc(1, sizeof(*own) + options->threads * sizeof(edge_counts));
	if (!own)
		return no_memory(err);
	own->sink = (struct sink){ .finish = finish, .free = release };
	if (selection_has_moments(selection)) {
		own->sink.wants =
			(struct wants){ .edges = format->edges, .batch_edges = BATCH_EDGES };
		own->sink.render = count_listed;
	} else if (!format->totals_do || selection_has_code(selection)) {
		own->sink.wants = (struct wants){ .edges = format->edges, .counts = true };
	}
	own->format = format;
	own->threads = options->threads;
	own->census = (struct census){ .recording = recording,
				       .selection = selection,
				       .fd = fileno(out) };
	*sink = &own->sink;
	return 0;
}

int census_print(struct census *census, const struct pairs *pairs, const char *const words[4])
{
	int ret = pairs->failed ? no_memory(census->err) : 0;
	struct buffer *text = &census->text;

	for (size_t i = 0; i < pairs->nr && !ret; i++) {
		text_string(text, words[0]);
		text_hex(text, pairs->at[i].first, 0);
		text_string(text, words[1]);
		text_hex(text, pairs->at[i].second, 0);
		text_string(text, words[2]);
		text_decimal(text, pairs->at[i].count, 0);
		text_string(text, words[3]);
		ret = census_flush(census);
	}
	return ret;
}
