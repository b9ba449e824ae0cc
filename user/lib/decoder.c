// SPDX-License-Identifier: MIT
/* Drives one engine over buffers, and keeps what it has learnt from one to the next. */
#include "lib/decoder.h"

#include <cpuid.h>
#include <unistd.h>

#include "base/size.h"
#include "lib/outcome.h"
#include "pt/sync.h"

#define DEFAULT_CACHE (64 * MIB)
#define LEAST_CACHE (64 * KIB)
#define MOST_CACHE (4 * GIB)

/* Short runs are cut finer, to fill the lanes, but a chunk must be worth its start. */
#define LEAST_CHUNK (1 * KIB)
#define USUAL_CHUNK (12 * KIB)
#define BRIEF_RUN (4 * MIB)

/* Beyond these, what is no longer of use is worth starting afresh for. */
#define MAX_RETIRED (1U << 16)
#define MAX_ABSENT_PAGES 4096

static struct ptcap_decoder *decoder_of(struct pt_collector *collector)
{
	return container_of(collector, struct ptcap_decoder, collector);
}

static bool place_new_edges(struct ptcap_decoder *decoder)
{
	size_t nr = decoder->counters.nr;

	if (!array_cover(&decoder->counters, decoder->code.nr_edges - 1)) {
		decoder->failed = true;
		return false;
	}
	for (; nr < decoder->counters.nr; nr++)
		decoder->counters.at[nr] =
			results_counter(&decoder->results, &decoder->code.edges[nr]) ?:
				&decoder->unused_counter;
	return true;
}

static void add_to_bitmap(struct pt_collector *collector)
{
	struct ptcap_decoder *decoder = decoder_of(collector);
	u8 *const *counters;

	if (unlikely(decoder->counters.nr < decoder->code.nr_edges) && !place_new_edges(decoder))
		return;
	counters = decoder->counters.at;
	for (size_t i = 0, nr = collector->nr; i < nr; i++)
		counter_add(counters[collector->edges[i]], collector->times[i]);
}

static void add_to_counts(struct pt_collector *collector)
{
	struct ptcap_decoder *decoder = decoder_of(collector);
	const u32 *edges = collector->edges;
	size_t nr = collector->nr;

	if (!array_cover(&decoder->counts, decoder->code.nr_edges) ||
	    !array_reserve(&decoder->counted, nr)) {
		decoder->failed = true;
		return;
	}
	for (size_t i = 0; i < nr; i++) {
		decoder->counted.at[decoder->counted.nr] = edges[i];
		decoder->counted.nr += !decoder->counts.at[edges[i]];
		decoder->counts.at[edges[i]] += collector->times[i];
	}
}

static void deliver_counts(struct ptcap_decoder *decoder)
{
	pt_engine_counts(decoder->engine);
	for (size_t i = 0; i < decoder->counted.nr; i++) {
		u32 edge = decoder->counted.at[i];

		results_count(&decoder->results, &decoder->code.edges[edge],
			      decoder->counts.at[edge]);
		decoder->counts.at[edge] = 0;
	}
	decoder->counted.nr = 0;
}

static void drop_caches(struct ptcap_decoder *decoder)
{
	pt_engine_free(decoder->engine);
	pt_code_free(&decoder->code);
	memory_clear(&decoder->memory);
	decoder->engine = NULL;
	decoder->code = (struct pt_code){};
	decoder->retired = decoder->counters.nr = decoder->counts.nr = decoder->counted.nr = 0;
	decoder->stale = decoder->failed = false;
}

static bool make_caches(struct ptcap_decoder *decoder)
{
	size_t budget = decoder->results.options.cache_size ?: DEFAULT_CACHE;

	if (!pt_code_init(&decoder->code, &decoder->rules))
		decoder->engine =
			pt_engine_new(&decoder->code, MIN(MAX(budget, LEAST_CACHE), MOST_CACHE));
	if (decoder->engine && (!results_are_counts(&decoder->results) ||
				!pt_engine_collect(decoder->engine, &decoder->collector)))
		return true;
	drop_caches(decoder);
	return false;
}

static void code_changed(struct memory *memory, u64 first, u64 last)
{
	struct ptcap_decoder *decoder = container_of(memory, struct ptcap_decoder, memory);
	u32 retired = pt_code_forget(&decoder->code, &memory->region, first, last);

	decoder->retired += retired;
	decoder->stale |= retired;
}

static bool get_ready(struct ptcap_decoder *decoder)
{
	if (decoder->memory.wanted.nr)
		memory_retry(&decoder->memory);
	if (decoder->memory.nr_absent > MAX_ABSENT_PAGES ||
	    decoder->retired > MAX(MAX_RETIRED, decoder->code.nr_blocks / 2))
		drop_caches(decoder);
	if (decoder->stale)
		pt_engine_forget(decoder->engine);
	decoder->stale = false;
	return decoder->engine || make_caches(decoder);
}

static void take_chunk(struct ptcap_decoder *decoder, const struct pt_chunk *chunk)
{
	const struct pt_flow *flow = &chunk->flow;
	struct results *results = &decoder->results;
	size_t done = 0;

	decoder->failed |= chunk->failed;
	if (chunk->failed)
		return;
	results->result.instructions += chunk->instructions;
	for (size_t i = 0; i <= flow->events.nr; i++) {
		size_t end = i < flow->events.nr ? flow->marks.at[flow->events.at[i].mark].edge :
						   flow->edges.nr;

		if (end > done)
			results_list(results, decoder->code.edges, flow->edges.at + done,
				     end - done);
		if (i < flow->events.nr)
			results_error(results, &flow->events.at[i]);
		done = end;
	}
}

static void run(struct ptcap_decoder *decoder, const u8 *trace, size_t size)
{
	size_t step = MIN(MAX(size / (4 * PT_LANES), LEAST_CHUNK), USUAL_CHUNK);
	/* Listed edges should still be in the CPU's cache when they are used. */
	size_t most = results_are_counts(&decoder->results) ? DECODER_CHUNKS : 2 * PT_LANES;
	size_t start = pt_next_psb(trace, size, 0);

	pt_engine_expect(decoder->engine,
			 results_are_counts(&decoder->results) && size <= BRIEF_RUN);
	if (size && start == size)
		decoder->results.status |= PTCAP_DAMAGED;
	while (start < size && !decoder->failed) {
		struct pt_chunk *chunks[DECODER_CHUNKS];
		size_t nr = 0;

		for (; start < size && nr < most; nr++) {
			size_t end =
				size - start > step ? pt_next_psb(trace, size, start + step) : size;
			struct pt_chunk *chunk = chunks[nr] = &decoder->chunks[nr].pt;

			chunk->data = trace + start;
			chunk->size = end - start;
			chunk->readable = size - start;
			chunk->offset = start;
			start = end;
		}
		pt_engine_run(decoder->engine, chunks, nr);
		for (size_t i = 0; i < nr; i++)
			take_chunk(decoder, chunks[i]);
	}
	deliver_counts(decoder);
}

int ptcap_decode(struct ptcap_decoder *decoder, const void *trace, size_t size,
		 struct ptcap_result *result, struct ptcap_error *error)
{
	bool ready = get_ready(decoder);
	struct error err;
	int status;

	results_begin(&decoder->results);
	if (ready)
		run(decoder, trace, size);
	status = results_end(&decoder->results, result);
	if (likely(ready && status >= 0 && !decoder->failed && !decoder->memory.failed))
		return status;
	drop_caches(decoder);
	return outcome(no_memory(&err), &err, error);
}

static const struct space *space_at(const struct pt_chunk *chunk, u64 tsc __maybe_unused,
				    u64 *until)
{
	*until = UINT64_MAX;
	return container_of(chunk, struct decoder_chunk, pt)->space;
}

static bool filtered_out(const void *filters, const struct space *space __maybe_unused, u64 address)
{
	const struct ptcap_decoder_options *options = filters;

	for (size_t i = 0; i < ARRAY_SIZE(options->filters); i++) {
		if (address - options->filters[i].start < options->filters[i].size)
			return false;
	}
	return true;
}

static struct pt_cpu own_cpu(void)
{
	u32 signature, vendor, unused;

	__cpuid(0, unused, vendor, unused, unused);
	if (vendor != signature_INTEL_ebx)
		return (struct pt_cpu){};
	__cpuid(1, signature, unused, unused, unused);
	return (struct pt_cpu){ (signature >> 8 & 15) + (signature >> 20 & 255),
				(signature >> 4 & 15) | (signature >> 12 & 0xf0), signature & 15 };
}

static struct pt_rules make_rules(const struct results *results)
{
	const struct ptcap_decoder_options *options = &results->options;
	struct pt_rules rules = {
		.config.cpu = { options->family, options->model, options->stepping },
		.unknown_filters = true,
		.filters = options,
		.max_loops = PT_DEFAULT_MAX_LOOPS,
		.edges = results_are_counts(results) ? PT_ANY_EDGE : PT_BRANCH,
		.events = 1U << PT_EVENT_ERROR,
		.counts_only = results_are_counts(results),
		.decisions_only = options->output == PTCAP_BITMAP,
	};

	if (!options->family)
		rules.config.cpu = own_cpu();
	for (size_t i = 0; i < ARRAY_SIZE(options->filters); i++) {
		if (options->filters[i].size) {
			rules.filtered_out = filtered_out;
			rules.unknown_filters = false;
		}
	}
	return rules;
}

static int check(const struct ptcap_decoder_options *options, struct error *err)
{
	size_t size = options->bitmap_size;

	switch (options->output) {
	case PTCAP_BITMAP:
		if (!options->bitmap || !size || size & (size - 1))
			return failure(err, EINVAL, "give a bitmap whose size is a power of two");
		return 0;
	case PTCAP_BRANCHES:
		return options->take_branches ? 0 : failure(err, EINVAL, "give take_branches");
	case PTCAP_COUNTS:
		return 0;
	}
	return failure(err, EINVAL, "there is no output %d", options->output);
}

int ptcap_decoder_new(const struct ptcap_decoder_options *options, struct ptcap_decoder **decoder,
		      struct ptcap_error *error)
{
	struct error err;
	int ret = check(options, &err);
	struct ptcap_decoder *made = *decoder = ret ? NULL : calloc(1, sizeof(*made));

	if (!made)
		return outcome(ret ?: no_memory(&err), &err, error);
	made->results.options = *options;
	made->rules = make_rules(&made->results);
	made->collector.take = options->output == PTCAP_BITMAP ? add_to_bitmap : add_to_counts;
	made->memory.read_page = options->read_page;
	made->memory.context = options->context;
	made->memory.changed = code_changed;
	memory_init(&made->memory);
	for (size_t i = 0; i < DECODER_CHUNKS; i++)
		made->chunks[i] =
			(struct decoder_chunk){ { .space_at = space_at }, &made->memory.space };
	return 0;
}

void ptcap_decoder_free(struct ptcap_decoder *decoder)
{
	if (!decoder)
		return;
	drop_caches(decoder);
	memory_free(&decoder->memory);
	results_free(&decoder->results);
	for (size_t i = 0; i < DECODER_CHUNKS; i++)
		pt_flow_free(&decoder->chunks[i].pt.flow);
	free((void *)decoder->counters.at);
	free(decoder->counts.at);
	free(decoder->counted.at);
	free(decoder);
}

int ptcap_decoder_add_elf(struct ptcap_decoder *decoder, const char *path, uint64_t bias,
			  struct ptcap_error *error)
{
	struct error err;

	return outcome(memory_add_elf(&decoder->memory, path, bias, &err), &err, error);
}

int ptcap_decoder_add_process(struct ptcap_decoder *decoder, pid_t pid, struct ptcap_error *error)
{
	struct error err;

	return outcome(memory_add_process(&decoder->memory, pid ?: getpid(), &err), &err, error);
}

void ptcap_decoder_invalidate(struct ptcap_decoder *decoder, uint64_t start, uint64_t size)
{
	if (size)
		memory_invalidate(&decoder->memory, start,
				  start + MIN(size - 1, UINT64_MAX - start));
}
