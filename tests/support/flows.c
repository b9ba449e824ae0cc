// SPDX-License-Identifier: MIT
#include "support/flows.h"

#include "base/pairs.h"
#include "pt/engine.h"
#include "pt/hopper.h"
#include "pt/sync.h"
#include "support/arrays.h"

struct mapping {
	struct region region;
	const struct program *program;
};

struct memory {
	struct space space;
	struct mapping mappings[RUN_PROGRAMS];
};

struct chunk {
	struct pt_chunk chunk;
	const struct space *space;
};

static const u8 *mapping_code(const struct region *region, u64 offset, size_t *size)
{
	const byte_array *code = &container_of(region, struct mapping, region)->program->code;

	*size = code->nr - offset;
	return offset < code->nr ? code->at + offset : NULL;
}

static struct location memory_locate(const struct space *space, u64 address)
{
	const struct memory *memory = container_of(space, struct memory, space);

	for (const struct mapping *m = memory->mappings; m < memory->mappings + RUN_PROGRAMS; m++)
		if (address - m->program->address < m->program->code.nr)
			return (struct location){ &m->region, address - m->program->address };
	return (struct location){ NULL, address };
}

static u64 memory_base(const struct space *space __maybe_unused, const struct region *region)
{
	return container_of(region, struct mapping, region)->program->address;
}

static const struct space *chunk_space(const struct pt_chunk *chunk, u64 tsc __maybe_unused,
				       u64 *until)
{
	*until = UINT64_MAX;
	return container_of(chunk, struct chunk, chunk)->space;
}

static void collect(struct flow *flow, const struct chunk *chunk, const struct pt_edge *edges)
{
	const struct pt_flow *theirs = &chunk->chunk.flow;
	const struct pt_mark *mark = theirs->marks.at;

	for (u32 i = 0; i < theirs->edges.nr; i++) {
		const struct pt_edge *edge = &edges[theirs->edges.at[i]];
		u64 from = space_address(chunk->space, edge->from);

		while (mark[1].edge <= i)
			mark++;
		must_push(&flow->edges, (struct flow_edge){ from - edge->lead, from,
							    space_address(chunk->space, edge->to),
							    edge->flags & PT_BRANCH ? mark->tsc : 0,
							    edge->instructions, edge->flags });
	}
	for (size_t i = 0; i < theirs->events.nr; i++) {
		const struct pt_event *event = &theirs->events.at[i];

		if (event->type == PT_EVENT_ERROR)
			++*(event->payload == PT_ERROR_OVERFLOW ? &flow->overflows : &flow->errors);
		must_push(&flow->events,
			  (struct flow_event){ event->type, event->ip, event->payload,
					       theirs->marks.at[event->mark].tsc });
	}
	flow->instructions += chunk->chunk.instructions;
	flow->branches += chunk->chunk.branches;
}

typedef ARRAY(struct pt_chunk *) chunk_list;

static chunk_list split(const u8 *trace, size_t size, const struct space *space,
			struct flow_options options)
{
	const size_t first = pt_next_psb(trace, size, 0);
	chunk_list chunks = { 0 };

	for (size_t start = first, end; start < size; start = end) {
		struct chunk *chunk = malloc(sizeof(*chunk));

		if (!chunk)
			abort();
		end = start;
		for (u32 i = 0; i < options.periods && end < size; i++)
			end = pt_next_psb(trace, size, end + PT_PSB_SIZE);
		*chunk = (struct chunk){
			.chunk = { .data = trace + start,
				   .size = end - start,
				   .readable = size - start,
				   .offset = start,
				   .tsc = options.timed ? pt_read_psb(trace, size, start).tsc : 0,
				   .timed = options.timed,
				   .space_at = chunk_space },
			.space = space,
		};
		must_push(&chunks, &chunk->chunk);
	}
	return chunks;
}

struct bench {
	struct pt_rules rules;
	struct memory memory;
	chunk_list chunks;
	struct pt_code code;
	struct pt_engine *engine;
};

static void decode(struct bench *bench, const struct run *run, const u8 *trace, size_t size,
		   struct flow_options options)
{
	bench->rules = (struct pt_rules){
		.config = { .cpu = options.cpu,
			    .ctl = run_settings(run),
			    .tsc_ctc_numerator = run->tracer.numerator,
			    .tsc_ctc_denominator = TRACER_DENOMINATOR,
			    .max_non_turbo_ratio = TRACER_BASE_RATIO },
		.kernel_start = 1ULL << 63,
		.skip_guests = !options.as_library,
		.max_loops = PT_DEFAULT_MAX_LOOPS,
		.edges = options.edges,
		.events = options.as_library ? 1U << PT_EVENT_ERROR :
					       ((1U << PT_EVENT_SPACE) - 1) & ~(1U << PT_EVENT_CBR),
		.unknown_filters = options.as_library,
		.instruction_times = options.instruction_times,
	};
	bench->memory.space =
		(struct space){ .id = 1, .locate = memory_locate, .base = memory_base };
	for (int i = 0; i < RUN_PROGRAMS; i++)
		bench->memory.mappings[i] =
			(struct mapping){ { .code = mapping_code }, &run->programs[i] };
	bench->chunks = split(trace, size, &bench->memory.space, options);
	if (pt_code_init(&bench->code, &bench->rules))
		abort();
	bench->engine = pt_engine_new(&bench->code, options.memo);
	if (!bench->engine)
		abort();
	if (bench->chunks.nr)
		pt_engine_run(bench->engine, bench->chunks.at, bench->chunks.nr);
}

static void bench_free(struct bench *bench)
{
	for (size_t i = 0; i < bench->chunks.nr; i++) {
		pt_flow_free(&bench->chunks.at[i]->flow);
		free(container_of(bench->chunks.at[i], struct chunk, chunk));
	}
	free(bench->chunks.at);
	pt_engine_free(bench->engine);
	pt_code_free(&bench->code);
}

struct flow flow_decode(const struct run *run, const u8 *trace, size_t size,
			struct flow_options options)
{
	struct flow flow = { 0 };
	struct bench bench;

	decode(&bench, run, trace, size, options);
	for (size_t i = 0; i < bench.chunks.nr; i++)
		collect(&flow, container_of(bench.chunks.at[i], struct chunk, chunk),
			bench.code.edges);
	bench_free(&bench);
	return flow;
}

/* What the walker counted, less what the hopper did. */
struct balance {
	struct pt_collector collector;
	struct bench bench;
	ARRAY(u32) counters;
	struct pairs branches;
};

static void add_branch(struct balance *balance, u32 number, u64 times)
{
	const struct pt_edge *edge = &balance->bench.code.edges[number];
	const struct space *space = &balance->bench.memory.space;

	if (pt_edge_completes(edge) && (edge->conditional || edge->flags & PT_BRANCH))
		pairs_add(&balance->branches, space_address(space, edge->from),
			  space_address(space, edge->to), times);
}

static const u32 *own_numbers(struct pt_collector *collector)
{
	struct balance *balance = container_of(collector, struct balance, collector);

	while (balance->counters.nr < balance->bench.code.nr_edges) {
		u32 edge = balance->counters.nr;

		must_push(&balance->counters, edge);
	}
	return balance->counters.at;
}

static void subtract(struct pt_collector *collector)
{
	for (size_t i = 0; i < collector->nr; i++)
		add_branch(container_of(collector, struct balance, collector),
			   collector->tallies[i].counter, -(u64)collector->tallies[i].times);
}

struct hops_verdict hops_check(const struct run *run, const u8 *trace, size_t size,
			       struct flow_options options)
{
	struct balance balance = { .collector = { .counters = own_numbers, .take = subtract } };
	struct hops_verdict verdict = { .agree = true };
	size_t budget = options.memo;
	struct pt_hopper *hopper;
	u64 instructions = 0;

	options = (struct flow_options){ .periods = options.periods,
					 .edges = PT_ANY_EDGE,
					 .cpu = options.cpu,
					 .as_library = true };
	decode(&balance.bench, run, trace, size, options);
	hopper = pt_hopper_new(&balance.bench.code, budget, &balance.collector);
	if (!hopper)
		abort();
	for (size_t i = 0; i < balance.bench.chunks.nr; i++) {
		const struct pt_chunk *chunk = balance.bench.chunks.at[i];

		if (!pt_hopper_run(hopper, chunk)) {
			verdict.refused++;
			continue;
		}
		verdict.taken++;
		verdict.agree &= !chunk->flow.events.nr;
		instructions += chunk->instructions;
		for (size_t edge = 0; edge < chunk->flow.edges.nr; edge++)
			add_branch(&balance, chunk->flow.edges.at[edge], 1);
	}
	pt_hopper_flush(hopper);
	pairs_settle(&balance.branches);
	verdict.agree &= instructions == balance.collector.instructions;
	for (size_t i = 0; i < balance.branches.nr; i++)
		verdict.agree &= !balance.branches.at[i].count;
	pt_hopper_free(hopper);
	bench_free(&balance.bench);
	free(balance.branches.at);
	free(balance.counters.at);
	return verdict;
}

const char *flows_differ(const struct flow *a, const struct flow *b)
{
	if (a->instructions != b->instructions || a->branches != b->branches)
		return "totals";
	if (!arrays_equal(&a->edges, &b->edges))
		return "edges";
	return arrays_equal(&a->events, &b->events) ? NULL : "events";
}

void flow_free(struct flow *flow)
{
	free(flow->edges.at);
	free(flow->events.at);
}
