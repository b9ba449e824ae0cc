// SPDX-License-Identifier: MIT
#include "lib/counting.h"

/* Edges are large, so each is read once, and while it is new. */
static bool know_counters(struct counting *counting)
{
	bool bitmap = counting->results->options.output == PTCAP_BITMAP;

	while (counting->counters.nr < counting->code->nr_edges && !counting->failed) {
		u32 edge = counting->counters.nr;
		u32 counter =
			bitmap ? results_counter(counting->results, &counting->code->edges[edge]) :
				 edge;

		counting->failed = !array_push(&counting->counters, counter);
	}
	return !counting->failed;
}

static const u32 *counters(struct pt_collector *collector)
{
	struct counting *counting = container_of(collector, struct counting, collector);

	return know_counters(counting) ? counting->counters.at : NULL;
}

static void add_to_bitmap(struct pt_collector *collector)
{
	struct counting *counting = container_of(collector, struct counting, collector);
	const struct pt_tally *tally = collector->tallies, *end = tally + collector->nr;
	u8 *bitmap = counting->results->options.bitmap;

#pragma GCC unroll 4
	for (; tally < end; tally++)
		counter_add(&bitmap[tally->counter], tally->times);
}

static void add_to_counts(struct pt_collector *collector)
{
	struct counting *counting = container_of(collector, struct counting, collector);

	if (!array_cover(&counting->counts, counting->code->nr_edges) ||
	    !array_reserve(&counting->counted, collector->nr)) {
		counting->failed = true;
		return;
	}
	for (size_t i = 0; i < collector->nr; i++) {
		struct pt_tally tally = collector->tallies[i];

		counting->counted.at[counting->counted.nr] = tally.counter;
		counting->counted.nr += !counting->counts.at[tally.counter];
		counting->counts.at[tally.counter] += tally.times;
	}
}

void counting_init(struct counting *counting, const struct pt_code *code, struct results *results)
{
	bool bitmap = results->options.output == PTCAP_BITMAP;

	counting->code = code;
	counting->results = results;
	counting->collector.counters = counters;
	counting->collector.take = bitmap ? add_to_bitmap : add_to_counts;
}

void counting_free(struct counting *counting)
{
	free(counting->counters.at);
	free(counting->counts.at);
	free(counting->counted.at);
}

void counting_add(struct counting *counting, const u32 *edges, size_t nr)
{
	struct pt_collector *collector = &counting->collector;
	const u32 *end = edges + nr;

	while (edges < end && know_counters(counting)) {
		const u32 *stop = edges + MIN(end - edges, PT_COLLECTED);
		struct pt_tally *tally = collector->tallies;

		for (; edges < stop; edges++) {
			*tally = (struct pt_tally){ counting->counters.at[*edges], 1 };
			tally += counting->counters.at[*edges] != PT_NO_COUNTER;
		}
		collector->nr = tally - collector->tallies;
		collector->take(collector);
	}
}

void counting_deliver(struct counting *counting)
{
	for (size_t i = 0; i < counting->counted.nr; i++) {
		u32 edge = counting->counted.at[i];

		results_count(counting->results, &counting->code->edges[edge],
			      counting->counts.at[edge]);
		counting->counts.at[edge] = 0;
	}
	counting->counted.nr = 0;
	counting->results->result.instructions += counting->collector.instructions;
	counting->collector.instructions = 0;
}

void counting_forget(struct counting *counting)
{
	counting->counters.nr = counting->counts.nr = counting->counted.nr = 0;
	counting->failed = false;
}
