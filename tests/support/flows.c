// SPDX-License-Identifier: MIT
#include "support/flows.h"

#include "pt/engine.h"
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

struct flow flow_decode(const struct run *run, const u8 *trace, size_t size,
			struct flow_options options)
{
	const struct pt_rules rules = {
		.config = { .cpu = options.cpu,
			    .ctl = run_settings(run),
			    .tsc_ctc_numerator = run->tracer.numerator,
			    .tsc_ctc_denominator = TRACER_DENOMINATOR,
			    .max_non_turbo_ratio = TRACER_BASE_RATIO },
		.kernel_start = 1ULL << 63,
		.skip_guests = true,
		.max_loops = PT_DEFAULT_MAX_LOOPS,
		.edges = options.edges,
		.events = ((1U << PT_EVENT_SPACE) - 1) & ~(1U << PT_EVENT_CBR),
		.instruction_times = options.instruction_times,
	};
	struct memory memory = { .space = {
					 .id = 1, .locate = memory_locate, .base = memory_base } };
	chunk_list chunks = split(trace, size, &memory.space, options);
	struct pt_engine *engine;
	struct flow flow = { 0 };
	struct pt_code code;

	for (int i = 0; i < RUN_PROGRAMS; i++)
		memory.mappings[i] =
			(struct mapping){ { .code = mapping_code }, &run->programs[i] };
	if (pt_code_init(&code, &rules))
		abort();
	engine = pt_engine_new(&code, options.memo);
	if (!engine)
		abort();
	if (chunks.nr)
		pt_engine_run(engine, chunks.at, chunks.nr);
	for (size_t i = 0; i < chunks.nr; i++) {
		struct chunk *chunk = container_of(chunks.at[i], struct chunk, chunk);

		collect(&flow, chunk, code.edges);
		free(chunk->chunk.flow.edges.at);
		free(chunk->chunk.flow.marks.at);
		free(chunk->chunk.flow.events.at);
		free(chunk->chunk.flow.ticks.at);
		free(chunk);
	}
	free(chunks.at);
	pt_engine_free(engine);
	pt_code_free(&code);
	return flow;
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
