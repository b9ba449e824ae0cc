// SPDX-License-Identifier: MIT
/* Sets a decode up, and drives it through a file, a pipe or a shard. */
#include "decode/decode.h"

#include "decode/filters.h"
#include "decode/merge.h"
#include "decode/shard.h"

struct decoder {
	struct recording *recording;
	struct pt_rules rules;
	struct filters filters;
	struct pool pool;
	struct supply supply;
	struct delivery delivery;
	struct merge merge;
};

static struct pt_rules make_rules(const struct recording *recording,
				  const struct decode_options *options, const struct wants *wants)
{
	u64 ctl = recording->config.ctl;
	struct pt_rules rules = {
		.config = recording->config,
		.kernel_start = recording->kernel_start,
		.switch_address = recording->switch_address,
		.no_branches = ctl & PT_CONFIG_PT && !(ctl & PT_CONFIG_BRANCH),
		.event_trace = recording->event_trace,
		.has_mtc = ctl & PT_CONFIG_MTC,
		.warm_clock = ctl & PT_CONFIG_CYC || wants->ticks,
		.skip_guests = !recording->raw,
		.unknown_filters = recording->raw,
		.max_loops = options->max_loops ?: PT_DEFAULT_MAX_LOOPS,
		.quick = MAX(options->quick, !!(ctl & PT_CONFIG_NOTNT)),
		.edges = wants->edges,
		.sieve = wants->sieve,
		.odd_edges = wants->odd_edges,
		.events = wants->events | PT_INTERNAL_EVENTS | 1U << PT_EVENT_ERROR |
			  1U << PT_EVENT_GUEST,
		.counts_only = wants->counts,
		.instruction_times = wants->instruction_times,
		.all_marks = wants->instruction_times,
		.ticks = wants->ticks,
	};

	if (wants->period_unit && !rules.quick) {
		rules.edges = PT_ANY_EDGE;
		rules.ticks = rules.all_marks = true;
		/* Any event gives its time to the samples after it. */
		rules.events = UINT32_MAX;
	}
	return rules;
}

static int set_up(struct decoder *decoder, const struct decode_options *options, struct sink *sink)
{
	const struct recording *recording = decoder->recording;
	int ret = pool_init(&decoder->pool, options->threads);

	decoder->rules = make_rules(recording, options, &sink->wants);
	if (!ret && recording->filter && *recording->filter) {
		ret = filters_parse(&decoder->filters, recording->filter);
		decoder->rules.filtered_out = filters_exclude;
		decoder->rules.filters = &decoder->filters;
	}
	if (!ret)
		ret = supply_init(&decoder->supply, recording, options, &decoder->rules,
				  &decoder->pool);
	decoder->supply.exact_errors =
		!sink->wants.counts &&
		(sink->wants.events & 1U << PT_EVENT_ERROR || options->log.open);
	delivery_init(&decoder->delivery, sink, &decoder->supply);

	decoder->merge.recording = recording;
	decoder->merge.wants = &sink->wants;
	decoder->merge.supply = &decoder->supply;
	decoder->merge.delivery = &decoder->delivery;
	if (!ret && options->log.open)
		ret = log_new(recording, options, &decoder->rules, &decoder->merge.log);
	return ret;
}

static void tear_down(struct decoder *decoder)
{
	pool_free(&decoder->pool);
	log_free(decoder->merge.log);
	merge_free(&decoder->merge);
	delivery_free(&decoder->delivery);
	supply_free(&decoder->supply);
	filters_free(&decoder->filters);
}

/* Lets go of the pieces and records that nothing can ask for again. */
static void release_input(struct decoder *decoder)
{
	struct recording *recording = decoder->recording;
	struct merge *merge = &decoder->merge;
	u64 oldest = recording->horizon;
	size_t nr_records = 0;

	for (size_t i = 0; i < merge->tracks.nr; i++) {
		struct source *source = &decoder->supply.sources.at[i];
		struct track *track = &merge->tracks.at[i];

		oldest = MIN(oldest, source->cutter.tsc);
		if (track->chunk || source->first || source->ahead)
			return;
		supply_return(&decoder->supply, track->spent);
		track->spent = NULL;
		stream_release_pieces(recording->streams.at[i], source->cutter.piece);
		source->cutter.piece = 0;
	}
	while (nr_records < merge->record && recording->sideband.at[nr_records].tsc < oldest)
		nr_records++;
	recording_release_sideband(recording, nr_records);
	merge->record -= nr_records;
}

static int run_whole(struct decoder *decoder, struct error *err)
{
	struct recording *recording = decoder->recording;
	struct merge *merge = &decoder->merge;

	for (;;) {
		int ret = merge_refresh(merge);

		if (ret || recording->ended)
			return ret ?: merge_until(merge, TSC_NEVER);
		if (recording->horizon)
			ret = merge_until(merge, recording->horizon - 1);
		ret = ret ?: merge_pause(merge);
		if (ret)
			return ret;
		release_input(decoder);
		ret = recording_read(recording, err);
		if (ret)
			return ret;
	}
}

/* A shard has the records after its first chunk's time, up to that of the next shard's. */
static int run_shard(struct decoder *decoder, struct error *err)
{
	struct supply *supply = &decoder->supply;
	struct merge *merge = &decoder->merge;
	int ret = 0;

	while (!ret && !decoder->recording->ended)
		ret = recording_read(decoder->recording, err);
	ret = ret ?: shard_plan(supply);
	ret = ret ?: merge_refresh(merge);
	if (!ret && supply->options->shard) {
		merge->muted = true;
		ret = merge_until(merge, supply->from.tsc);
		merge->muted = false;
	}
	ret = ret ?: merge_until(merge, supply->to.tsc);

	/* The rest of its own chunks counts here, unless it is the next shard's by its time. */
	merge->record = decoder->recording->sideband.nr;
	merge->muted = supply->by_time;
	return ret ?: merge_until(merge, TSC_NEVER);
}

static u64 total_bytes(const struct recording *recording)
{
	u64 bytes = 0;

	for (size_t i = 0; i < recording->streams.nr; i++) {
		const struct stream *stream = recording->streams.at[i];

		for (size_t piece = 0; piece < stream->pieces.nr; piece++)
			bytes += stream->pieces.at[piece].size;
	}
	return recording->ended ? bytes : 0;
}

static void count_unsynchronised(const struct supply *supply, struct totals *totals)
{
	for (size_t i = 0; i < supply->sources.nr && !supply->options->shard; i++) {
		totals->trace_bytes += supply->sources.at[i].cutter.skipped;
		totals->skipped_bytes += supply->sources.at[i].cutter.skipped;
	}
}

static int finish(struct decoder *decoder, struct sink *sink, struct totals *totals,
		  struct error *err)
{
	int ret = 0;

	supply_drain(&decoder->supply);
	totals->edges = decoder->supply.code.edges;
	totals->counts = supply_counts(&decoder->supply);
	totals->nr_edges = totals->counts ? decoder->supply.code.nr_edges : 0;
	if (sink->finish)
		ret = sink->finish(sink, totals, err);
	totals->edges = NULL;
	totals->counts = NULL;
	totals->nr_edges = 0;
	return ret;
}

int decode_run(struct recording *recording, const struct decode_options *options, struct sink *sink,
	       struct totals *totals, struct error *err)
{
	struct decoder decoder = {
		.recording = recording,
		.merge = { .totals = totals, .total_bytes = total_bytes(recording), .err = err },
	};
	int ret;

	*totals = (struct totals){ 0 };
	err->text[0] = '\0';
	ret = set_up(&decoder, options, sink);
	if (!ret)
		ret = options->nr_shards ? run_shard(&decoder, err) : run_whole(&decoder, err);
	ret = ret ?: delivery_drain(&decoder.delivery);
	count_unsynchronised(&decoder.supply, totals);
	if (ret >= 0)
		ret = finish(&decoder, sink, totals, err);
	tear_down(&decoder);

	if (decoder.delivery.status < 0)
		*err = decoder.delivery.error;
	else if (ret < 0 && !err->text[0])
		return no_memory(err);
	return MIN(ret, 0);
}
