// SPDX-License-Identifier: MIT
/* A line for an edge is a cached head, the last digits of its time, and a cached fragment. */
#include "output/json.h"

#include "output/json_fields.h"
#include "output/pen.h"
#include "pt/block.h"
#include "pt/hot.h"

#define POWER_EVENTS                                                                            \
	(1U << PT_EVENT_PSB | 1U << PT_EVENT_CBR | 1U << PT_EVENT_MWAIT | 1U << PT_EVENT_PWRE | \
	 1U << PT_EVENT_EXSTOP | 1U << PT_EVENT_PWRX)

#define USUAL ((struct usual){ .head = 96, .body = 256 })

/* One for each thread. */
struct json_writer {
	struct fragments fragments;
	const struct json *json;
	struct heads heads;
};

struct json {
	struct sink sink;
	const struct itrace *itrace;
	const struct selection *selection;
	const struct recording *recording;
	struct trace_formats *tracepoints;
	u16 branches;	   /* the edges that have a line, by enum pt_flag */
	bool instructions; /* each has a line; then a fragment is a u32 size and a body for each */
	struct buffer frame; /* the first and the last line, until they are written */
	int fd, threads;
	struct json_writer writers[];
};

static bool selects(const struct json *json, struct spot spot)
{
	return selects_code(json->selection, spot.at, spot.address);
}

static size_t open_body(const struct json *json, struct buffer *text)
{
	buffer_add(text, &(u32){ 0 }, json->instructions ? sizeof(u32) : 0);
	return text->nr;
}

static void close_body(const struct json *json, struct buffer *text, size_t start)
{
	if (json->instructions && !text->failed)
		memcpy(text->chars + start - sizeof(u32), &(u32){ text->nr - start }, sizeof(u32));
}

static void print_fragment(struct fragments *cache, const struct slice *slice,
			   const struct pt_edge *edge)
{
	const struct json *json = container_of(cache, struct json_writer, fragments)->json;
	struct pt_block rest = pt_edge_block(edge);
	struct buffer *text = &cache->text;
	size_t start;

	for (u32 left = json->instructions ? edge->instructions : 0; left; left--) {
		struct spot spot = spot_of(slice->view, rest.start);

		if (selects(json, spot)) {
			start = open_body(json, text);
			json_instruction(text, &cache->patches, spot, 1);
			close_body(json, text, start);
		}
		if (left > 1)
			rest.start = pt_block_instruction(&rest, 1);
	}
	if (edge->flags & PT_BRANCH && edge->flags & json->branches &&
	    selects(json, spot_of(slice->view, edge->from))) {
		start = open_body(json, text);
		json_branch(text, &cache->patches, slice->view, edge);
		close_body(json, text, start);
	}
}

/* A time of under nine digits, or none, is not patched. */
static void print_head(const struct json *json, struct head *head, const struct slice *slice,
		       u64 tsc, u64 time)
{
	bool patched = time >= DIGITS_SPAN;
	size_t time_end;

	head_reset(head, slice, tsc, time, patched ? DIGITS_SPAN : 1);
	time_end = json_head(&head->text, json->recording, slice, tsc);
	head->digits_at = patched ? time_end - sizeof(u64) : head->text.nr;
}

PT_HOT static bool put_edges(struct json_writer *writer, struct buffer *text,
			     const struct slice *slice, const struct pt_edge *edges)
{
	u32 position = slice->begin, end = slice->end, space = slice->view->space.id;
	struct head *head = head_of(&writer->heads, slice);
	const u32 *numbers = slice->flow->edges.at;
	bool several = writer->json->instructions;
	struct pen pen;

	pen_open(&pen, text);
	for (const struct pt_mark *mark = slice->mark; position < end; mark++) {
		u64 time = trace_time(writer->json->recording, mark->tsc), digits;
		u32 stop = MIN(mark[1].edge, end);

		if (position >= stop)
			continue;
		if (unlikely(!head_fits(head, slice, mark->tsc, time)))
			print_head(writer->json, head, slice, mark->tsc, time);
		if (!pen_use(&pen, head))
			return false;
		for (digits = eight_digits(time - head->first_time); position < stop; position++) {
			size_t size;
			const char *at = fragment_get(&writer->fragments, slice, space, edges,
						      numbers[position], &size);

			if (unlikely(!at || !(several ? pen_lines(&pen, digits, at, size, USUAL) :
							pen_line(&pen, digits, at, size, USUAL))))
				return false;
		}
	}
	pen_close(&pen);
	return true;
}

/* Whoever's the trace was, a gap in it may hide what was selected. */
static bool shows_error(const struct json *json, const struct slice *slice)
{
	return slice->reach != REACH_NONE && !itrace_hides(json->itrace, slice->event->payload);
}

static void put_event(const struct json *json, struct buffer *text, const struct slice *slice)
{
	if (slice->event->type == PT_EVENT_ERROR ?
		    shows_error(json, slice) :
		    selects_slice(json->selection, json->recording, slice) &&
			    selects(json, spot_at(slice->view, slice->event->ip))) {
		json_head(text, json->recording, slice,
			  slice->record ? slice->record->tsc : slice->mark->tsc);
		json_event(text, slice);
	}
}

static void put_record(const struct json *json, struct buffer *text, const struct slice *slice)
{
	const struct sideband *record = slice->record;
	struct sample sample;

	if (record->record->type == PERF_RECORD_SAMPLE &&
	    sample_parse(record->event, record->record, &sample) &&
	    selects_slice(json->selection, json->recording, slice) &&
	    selects(json, spot_at(slice->view, sample.ip))) {
		json_head(text, json->recording, slice, record->tsc);
		json_sample(text, json->tracepoints, slice, &sample);
	}
}

static int render(struct sink *sink, struct batch *batch, int thread, struct error *err)
{
	struct json *json = container_of(sink, struct json, sink);
	struct buffer *text = batch->state ?: calloc(1, sizeof(*text));

	batch->state = text;
	if (!text || !buffer_reserve(text, 0))
		return no_memory(err);
	for (size_t i = 0; i < batch->slices.nr; i++) {
		const struct slice *slice = &batch->slices.at[i];
		struct slice rest = *slice, part;

		if (slice->type == SLICE_EVENT)
			put_event(json, text, slice);
		else if (slice->type == SLICE_RECORD)
			put_record(json, text, slice);
		else if (!json->branches && !json->instructions)
			continue;
		while (slice->type == SLICE_EDGES &&
		       selection_next(json->selection, json->recording, &rest, &part)) {
			if (!put_edges(&json->writers[thread], text, &part, batch->edges))
				return no_memory(err);
		}
	}
	return 0;
}

static int commit(struct sink *sink, struct batch *batch, struct error *err)
{
	struct json *json = container_of(sink, struct json, sink);

	return text_write(&json->frame, json->fd, err) ?: text_write(batch->state, json->fd, err);
}

static int finish(struct sink *sink, const struct totals *totals, struct error *err)
{
	struct json *json = container_of(sink, struct json, sink);

	json_summary(&json->frame, totals);
	return text_write(&json->frame, json->fd, err);
}

static void free_state(void *text)
{
	buffer_free(text);
	free(text);
}

static void release(struct sink *sink)
{
	struct json *json = container_of(sink, struct json, sink);

	for (int i = 0; i < json->threads; i++) {
		fragments_free(&json->writers[i].fragments);
		heads_free(&json->writers[i].heads);
	}
	trace_formats_free(json->tracepoints);
	buffer_free(&json->frame);
	free(json);
}

static struct wants choose_wants(const struct json *json)
{
	const struct itrace *itrace = json->itrace;
	struct wants wants = {
		.edges = json->instructions ? PT_ANY_EDGE : json->branches,
		.events = 1U << PT_EVENT_ERROR | itrace->transactions << PT_EVENT_TRANSACTION |
			  itrace->ptwrites << PT_EVENT_PTWRITE |
			  itrace->interrupts << PT_EVENT_IFLAG | (itrace->power ? POWER_EVENTS : 0),
		.records = true,
		.instruction_times = json->instructions,
		/* The text should stay in the CPU's cache, yet be worth another thread's while. */
		.batch_edges = json->threads > 1 ? 2048 : 512,
	};

	if (itrace->instructions && !json->instructions) {
		wants.events |= 1U << PT_EVENT_SAMPLE;
		itrace_want_samples(itrace, json->recording, &wants);
	}
	return wants;
}

int json_sink_new(const struct itrace *itrace, const struct selection *selection,
		  const struct recording *recording, int threads, FILE *out, struct sink **sink,
		  struct error *err)
{
	struct json *json;

	if (itrace->cycles || itrace->chains || itrace->add_chains || itrace->last_branches ||
	    itrace->add_last_branches || itrace->skip)
		return failure(err, EINVAL,
			       "--itrace: y, g, G, l, L and s do not apply to --format=json");
	json = calloc(1, sizeof(*json) + threads * sizeof(struct json_writer));
	if (!json)
		return no_memory(err);
	json->itrace = itrace;
	json->selection = selection;
	json->recording = recording;
	json->branches = itrace_branch_mask(itrace);
	json->instructions = itrace_lists_instructions(itrace, recording);
	json->fd = fileno(out);
	json->threads = threads;
	json->sink = (struct sink){
		.wants = choose_wants(json),
		.render = render,
		.commit = commit,
		.free_state = free_state,
		.finish = finish,
		.free = release,
	};
	for (int i = 0; i < threads; i++) {
		json->writers[i].json = json;
		fragments_init(&json->writers[i].fragments, print_fragment, threads);
	}
	json_header(&json->frame, recording);
	json->tracepoints = trace_formats_new(recording);
	if (!json->tracepoints) {
		release(&json->sink);
		return no_memory(err);
	}
	*sink = &json->sink;
	return 0;
}
