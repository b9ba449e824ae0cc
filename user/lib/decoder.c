// SPDX-License-Identifier: MIT
/* Drives a hopper and an engine over buffers, and keeps what they learn from one to the next. */
#include "lib/decoder.h"

#include <cpuid.h>
#include <unistd.h>

#include "base/size.h"
#include "lib/outcome.h"
#include "pt/sync.h"

#define DEFAULT_CACHE (128 * MIB)
#define LEAST_CACHE (64 * KIB)
#define MOST_CACHE (4 * GIB)

/* Short runs are cut finer, to fill the lanes, but a chunk must be worth its start. */
#define LEAST_CHUNK (1 * KIB)

/* Beyond this the engine counts. That beats listing, but ends with a pass over its whole memo. */
#define LONG_RUN (2 * MIB)
#define MAX_REFUSALS 9

/* Beyond these, what is no longer of use is worth starting afresh for. */
#define MAX_RETIRED (1U << 16)
#define MAX_ABSENT_PAGES 4096

static void drop_caches(struct ptcap_decoder *decoder)
{
	pt_engine_free(decoder->engine);
	pt_hopper_free(decoder->hopper);
	pt_code_free(&decoder->code);
	memory_clear(&decoder->memory);
	counting_forget(&decoder->counting);
	decoder->engine = NULL;
	decoder->hopper = NULL;
	decoder->code = (struct pt_code){};
	decoder->retired = 0;
	decoder->stale = decoder->failed = false;
}

static bool make_caches(struct ptcap_decoder *decoder)
{
	size_t budget = decoder->results.options.cache_size ?: DEFAULT_CACHE;
	bool counts = decoder->rules.counts_only = results_are_counts(&decoder->results);

	/* The hopper gets half. */
	budget = MIN(MAX(budget >> counts, LEAST_CACHE), MOST_CACHE);
	if (!pt_code_init(&decoder->code, &decoder->rules))
		decoder->engine = pt_engine_new(&decoder->code, budget);
	if (decoder->engine && counts)
		decoder->hopper =
			pt_hopper_new(&decoder->code, budget, &decoder->counting.collector);
	if (decoder->engine && (decoder->hopper || !counts))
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
	if (decoder->stale && decoder->hopper)
		pt_hopper_forget(decoder->hopper);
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

		if (end > done && results_are_counts(results))
			counting_add(&decoder->counting, flow->edges.at + done, end - done);
		else if (end > done)
			results_list(results, decoder->code.edges, flow->edges.at + done,
				     end - done);
		if (i < flow->events.nr)
			results_error(results, &flow->events.at[i]);
		done = end;
	}
}

/* The engine's counts, which hold nothing of use after it has listed. */
static void take_counts(struct ptcap_decoder *decoder, bool wanted)
{
	u64 *counts = pt_engine_counts(decoder->engine);

	for (u32 edge = 0; edge < decoder->code.nr_edges; edge++) {
		if (wanted && counts[edge])
			results_count(&decoder->results, &decoder->code.edges[edge], counts[edge]);
		counts[edge] = 0;
	}
}

static void run_engine(struct ptcap_decoder *decoder, size_t nr, size_t left)
{
	struct pt_chunk *chunks[DECODER_CHUNKS];

	if (decoder->hopper && left > LONG_RUN && !decoder->rules.counts_only) {
		take_counts(decoder, false);
		decoder->rules.counts_only = true;
	}
	for (size_t i = 0; i < nr; i++)
		chunks[i] = &decoder->chunks[i].pt;
	pt_engine_run(decoder->engine, chunks, nr);
	for (size_t i = 0; i < nr; i++)
		take_chunk(decoder, chunks[i]);
}

static bool hopper_is_due(const struct ptcap_decoder *decoder)
{
	return decoder->hopper && !decoder->rest;
}

/* With RET compression it refuses nearly all, so it is asked ever more rarely. */
static bool hopper_takes(struct ptcap_decoder *decoder, const struct pt_chunk *chunk)
{
	if (!hopper_is_due(decoder)) {
		decoder->rest -= !!decoder->rest;
		return false;
	}
	if (pt_hopper_run(decoder->hopper, chunk)) {
		decoder->refusals = 0;
		return true;
	}
	decoder->refusals += decoder->refusals < MAX_REFUSALS;
	decoder->rest = 1U << decoder->refusals >> 2;
	return false;
}

static void run(struct ptcap_decoder *decoder, const u8 *trace, size_t size)
{
	size_t lane_step = MIN(MAX(size / (4 * PT_LANES), LEAST_CHUNK), PT_USUAL_CHUNK);
	size_t start = pt_next_psb(trace, size, 0), nr = 0;

	if (size && start == size)
		decoder->results.status |= PTCAP_DAMAGED;
	decoder->rules.counts_only = false;
	while (start < size && !decoder->failed) {
		size_t step = hopper_is_due(decoder) ? PT_USUAL_CHUNK : lane_step;
		size_t end = size - start > step ? pt_next_psb(trace, size, start + step) : size;
		struct pt_chunk *chunk = &decoder->chunks[nr].pt;

		chunk->data = trace + start;
		chunk->size = end - start;
		chunk->readable = size - start;
		chunk->offset = start;
		start = end;
		nr += !hopper_takes(decoder, chunk);
		/* Listed edges should still be in the CPU's cache when they are used. */
		if (nr == (decoder->rules.counts_only ? DECODER_CHUNKS : 2 * PT_LANES) ||
		    (nr && start == size)) {
			run_engine(decoder, nr, size - start);
			nr = 0;
		}
	}
	if (decoder->rules.counts_only)
		take_counts(decoder, true);
	if (decoder->hopper)
		pt_hopper_flush(decoder->hopper);
	counting_deliver(&decoder->counting);
	decoder->failed |= decoder->counting.failed;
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
	counting_init(&made->counting, &made->code, &made->results);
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
	counting_free(&decoder->counting);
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
