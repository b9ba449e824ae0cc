// SPDX-License-Identifier: MIT
/* A line for an edge is a cached head, the last digits of its time, and a cached fragment. */
#include "output/json.h"

#include "output/json_fields.h"
#include "pt/block.h"

#define DIGITS_SPAN 100000000 /* nanoseconds in which only the last eight digits change */

#define POWER_EVENTS                                                                            \
	(1U << PT_EVENT_PSB | 1U << PT_EVENT_CBR | 1U << PT_EVENT_MWAIT | 1U << PT_EVENT_PWRE | \
	 1U << PT_EVENT_EXSTOP | 1U << PT_EVENT_PWRX)

#define CACHED_HEADS 16

struct json_head {
	const struct task *task;
	const struct stream *stream;
	u64 first_tsc, tsc_span;   /* in which the task keeps its name */
	u64 first_time, time_span; /* in which only the last digits change */
	size_t digits_at;
	struct buffer text;
};

/* One for each thread. */
struct json_writer {
	struct fragments fragments;
	const struct json *json;
	struct json_head heads[CACHED_HEADS];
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

/* A time of under nine digits, or none, is not patched: the digits land where the body will. */
static void print_head(const struct json *json, struct json_head *head, const struct slice *slice,
		       u64 tsc, u64 time)
{
	bool patched = !json->recording->timeless && time >= DIGITS_SPAN;
	size_t time_end;
	u64 until;

	head->text.nr = 0;
	time_end = json_head(&head->text, json->recording, slice, tsc);
	task_comm(slice->task, tsc, &until);
	head->task = slice->task;
	head->stream = slice->stream;
	head->first_tsc = tsc;
	head->tsc_span = until - tsc;
	head->first_time = patched ? time - time % DIGITS_SPAN : time;
	head->time_span = patched ? DIGITS_SPAN : 1;
	head->digits_at = patched ? time_end - sizeof(u64) : head->text.nr;
}

/* The output and the head, copied so that they can stay in registers. */
struct pen {
	struct buffer *text;
	char *out, *limit;
	const char *head;
	size_t head_size, digits_at;
	u64 digits;
};

static __always_inline bool put_line(struct pen *pen, const char *body, size_t size)
{
	char *end;

	if (unlikely(pen->head_size + size >= (size_t)(pen->limit - pen->out))) {
		pen->text->nr = pen->out - pen->text->chars;
		if (!buffer_grow(pen->text, pen->head_size + size))
			return false;
		pen->out = pen->text->chars + pen->text->nr;
		pen->limit = pen->text->chars + pen->text->room;
	}
	end = copy_wide(pen->out, pen->head, pen->head_size, 96);
	memcpy(pen->out + pen->digits_at, &pen->digits, sizeof(pen->digits));
	end = copy_wide(end, body, size, 256);
	pen->out = size ? end : pen->out;
	return true;
}

static __always_inline bool set_time(struct pen *pen, const struct json *json,
				     struct json_head *head, const struct slice *slice, u64 tsc)
{
	u64 time = json->recording->timeless ? 0 : recording_time(json->recording, tsc);

	if (unlikely(tsc - head->first_tsc >= head->tsc_span ||
		     time - head->first_time >= head->time_span))
		print_head(json, head, slice, tsc, time);
	pen->head = head->text.chars;
	pen->head_size = head->text.nr;
	pen->digits_at = head->digits_at;
	pen->digits = eight_digits(time - head->first_time);
	return !head->text.failed;
}

static __always_inline bool put_fragment(struct pen *pen, const char *at, size_t size, bool several)
{
	if (!several)
		return put_line(pen, at, size);
	for (const char *end = at + size; at < end; at += sizeof(u32) + load32(at)) {
		if (!put_line(pen, at + sizeof(u32), load32(at)))
			return false;
	}
	return true;
}

__attribute__((target_clones("arch=x86-64-v3", "default"))) static bool
put_edges(struct json_writer *writer, struct buffer *text, const struct slice *slice,
	  const struct pt_edge *edges)
{
	struct json_head *head = &writer->heads[slice->stream->index % CACHED_HEADS];
	struct pen pen = { text, .out = text->chars + text->nr, .limit = text->chars + text->room };
	u32 position = slice->begin, end = slice->end, space = slice->view->space.id;
	const u32 *numbers = slice->flow->edges.at;
	bool several = writer->json->instructions;

	if (head->task != slice->task || head->stream != slice->stream)
		head->tsc_span = 0;
	for (const struct pt_mark *mark = slice->mark; position < end; mark++) {
		u32 stop = MIN(mark[1].edge, end);

		if (position < stop && !set_time(&pen, writer->json, head, slice, mark->tsc))
			return false;
		for (; position < stop; position++) {
			size_t size;
			const char *at = fragment_get(&writer->fragments, slice, space, edges,
						      numbers[position], &size);

			if (unlikely(!at || !put_fragment(&pen, at, size, several)))
				return false;
		}
	}
	text->nr = pen.out - text->chars;
	return true;
}

/* Whoever's the trace was, a gap in it may hide what was selected. */
static bool shows_error(const struct json *json, const struct slice *slice)
{
	u64 error = slice->event->payload;

	return slice->reach != REACH_NONE && !(error == PT_ERROR_LOST && json->itrace->hide_lost) &&
	       !(error == PT_ERROR_OVERFLOW && json->itrace->hide_overflows);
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
		for (int head = 0; head < CACHED_HEADS; head++)
			buffer_free(&json->writers[i].heads[head].text);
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
	    itrace->add_last_branches || itrace->skip || itrace->log_to_stdout)
		return failure(err, EINVAL,
			       "--itrace: y, g, G, l, L, s and d+o do not apply to --format=json");
	json = calloc(1, sizeof(*json) + threads * sizeof(struct json_writer));
	if (!json)
		return no_memory(err);
	json->itrace = itrace;
	json->selection = selection;
	json->recording = recording;
	json->branches = itrace_branch_mask(itrace);
	json->instructions = itrace_every_instruction(itrace) && !itrace->quick &&
			     !(recording->config.ctl & PT_CONFIG_NOTNT);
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
