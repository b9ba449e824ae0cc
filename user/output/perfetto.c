// SPDX-License-Identifier: MIT
/*
 * --format=perfetto: track events, as Perfetto's trace.proto defines them. A slice is written when
 * its call ends and has proved long enough, after the beginnings of the slices around it.
 */
#include "base/quote.h"
#include "decode/error_text.h"
#include "output/perfetto_draft.h"
#include "output/stack_sink.h"
#include "output/trace_formats.h"

#define PROCESS_TRACKS (1ULL << 40)
#define BATCH_EDGES 4096 /* their packets should stay in the CPU's cache */

/*
 * Perfetto nests slices by their times. Callers that only show later must begin before their
 * callees, so each gets one of these nanoseconds ahead of the stack's first.
 */
#define HEADROOM 128
#define TIMELESS_ORIGIN 1000

/* A frame's note. */
enum {
	UNSEEN,
	SHOWN,
	PASSED_OVER,
};

struct track {
	u32 id;
	u32 comm;      /* as last described */
	u64 floor;     /* when the stack last closed */
	u64 first;     /* no time of its calls is earlier */
	u64 outermost; /* the beginning of the last caller that showed */
	bool shown;
};

struct perfetto {
	struct stack_sink base;
	struct trace_formats *tracepoints;
	boundary_list boundaries; /* among the packets in base.text */
	ARRAY(u32) interned;	  /* by name: as a boundary has it, or 0 */
	u32 nr_tracks;
	u64 origin;
};

struct packet {
	size_t start, content;
};

static struct packet begin_packet(struct buffer *text, u32 flags, u32 field)
{
	struct packet packet = { proto_begin(text, TRACE_PACKET), 0 };

	proto_number(text, PACKET_SEQUENCE, SEQUENCE);
	if (flags)
		proto_number(text, PACKET_FLAGS, flags);
	packet.content = proto_begin(text, field);
	return packet;
}

static void end_packet(struct buffer *text, struct packet packet)
{
	proto_end(text, packet.content);
	proto_end(text, packet.start);
}

static struct packet begin_event(struct buffer *text, u32 track, u32 type)
{
	struct packet packet = begin_packet(text, 0, PACKET_EVENT);

	proto_number(text, EVENT_TYPE, type);
	proto_number(text, EVENT_TRACK, track);
	return packet;
}

static void end_event(struct buffer *text, struct packet packet, u64 time)
{
	proto_end(text, packet.content);
	proto_number(text, PACKET_TIMESTAMP, time);
	proto_end(text, packet.start);
}

static size_t begin_annotation(struct buffer *text, const char *name)
{
	size_t start = proto_begin(text, EVENT_ANNOTATION);

	proto_string(text, ANNOTATION_NAME, name);
	return start;
}

static void annotate(struct buffer *text, const char *name, u32 field, u64 value)
{
	size_t start = begin_annotation(text, name);

	proto_number(text, field, value);
	proto_end(text, start);
}

static void describe_process(struct buffer *text, const struct task *task, const char *comm)
{
	struct packet packet = begin_packet(text, 0, PACKET_TRACK);
	size_t process;

	proto_number(text, TRACK_ID, PROCESS_TRACKS + task->pid);
	process = proto_begin(text, TRACK_PROCESS);
	proto_number(text, PROCESS_PID, task->pid);
	proto_string(text, PROCESS_NAME, comm);
	proto_end(text, process);
	end_packet(text, packet);
}

static void describe_track(struct buffer *text, const struct stack *stack, const char *comm)
{
	const struct thread *thread = stack->thread;
	const struct task *task = thread->task;
	struct packet packet = begin_packet(text, 0, PACKET_TRACK);
	size_t part;

	proto_number(text, TRACK_ID, ((const struct track *)stack->data)->id);
	if (stack->lane) {
		proto_number(text, TRACK_PARENT,
			     ((const struct track *)thread->stacks.at[0]->data)->id);
		part = proto_begin(text, TRACK_NAME);
		text_printf(text, "stack %u", stack->lane + 1);
	} else if (task->tid > 0 && task->pid > 0) {
		part = proto_begin(text, TRACK_THREAD);
		proto_number(text, THREAD_PID, task->pid);
		proto_number(text, THREAD_TID, task->tid);
		proto_string(text, THREAD_NAME, comm);
	} else {
		part = proto_begin(text, TRACK_NAME);
		text_string(text, task->tid < 0 ? "unknown thread" : comm);
		if (thread->cpu >= 0)
			text_printf(text, " on CPU %d", thread->cpu);
	}
	proto_end(text, part);
	end_packet(text, packet);
	if (!stack->lane && task->tid > 0 && task->pid == task->tid)
		describe_process(text, task, comm);
}

/* Describes the track when it is new, or its thread has a new name. NULL when memory is out. */
static struct track *own_track(struct perfetto *perfetto, struct stack *stack)
{
	struct stack_sink *sink = &perfetto->base;
	u32 comm = sink->comms.at[stack->thread->task->index];
	struct track *track = stack->data ?: calloc(1, sizeof(*track));

	stack->data = track;
	if (!track) {
		sink->calls.failed = true;
		return NULL;
	}
	track->id = track->id ?: ++perfetto->nr_tracks;
	if (track->comm != comm)
		describe_track(&sink->text, stack, sink->calls.functions.names.at[comm]);
	track->comm = comm;
	return track;
}

static struct track *track_of(struct perfetto *perfetto, struct stack *stack)
{
	return own_track(perfetto, stack->thread->stacks.at[0]) ? own_track(perfetto, stack) : NULL;
}

/* There are far fewer names than four bytes of a varint can number. */
static u32 intern(struct perfetto *perfetto, u32 name)
{
	struct buffer *text = &perfetto->base.text;
	struct packet packet = begin_packet(text, STATE_NEEDED, PACKET_INTERNED);
	size_t entry = proto_begin(text, INTERNED_EVENT_NAME);
	u8 varint[PROTO_MAX_VARINT] = {};

	proto_number(text, NAME_ID, name);
	proto_string(text, NAME_TEXT, perfetto->base.calls.functions.names.at[name]);
	proto_end(text, entry);
	end_packet(text, packet);
	proto_store(varint, name);
	if (array_cover(&perfetto->interned, name))
		perfetto->interned.at[name] = load32(varint);
	return load32(varint);
}

/* A slice's beginning, or with no @name its end. */
static __always_inline void add_boundary(struct perfetto *perfetto, u32 track, u64 time, u32 name)
{
	struct boundary boundary = { time, track, name, perfetto->base.text.nr };

	if (!array_push(&perfetto->boundaries, boundary))
		perfetto->base.calls.failed = true;
}

static __always_inline void begin_slice(struct perfetto *perfetto, const struct track *track,
					u32 function, u64 time)
{
	u32 name = perfetto->base.calls.functions.at[function].name;
	u32 varint = likely(name < perfetto->interned.nr) ? perfetto->interned.at[name] : 0;

	add_boundary(perfetto, track->id, time, likely(varint) ? varint : intern(perfetto, name));
}

static inline u64 time_on(const struct perfetto *perfetto, const struct track *track, u64 moment)
{
	return MAX(moment + perfetto->origin, track->first);
}

static void show_stack(struct perfetto *perfetto, const struct stack *stack, struct track *track)
{
	if (!track->shown && !stack->rooted)
		begin_slice(perfetto, track, FUNCTION_UNCERTAIN, track->first - HEADROOM);
	track->shown = true;
}

static __always_inline void show_frames(struct perfetto *perfetto, struct stack *stack)
{
	struct frame *end = stack->at + stack->nr, *frame = end;
	struct track *track = stack->data;

	while (frame > stack->at && frame[-1].note == UNSEEN)
		frame--;
	if (unlikely(!track->shown))
		show_stack(perfetto, stack, track);
	for (; frame < end; frame++) {
		u64 time = time_on(perfetto, track, frame->start);

		if (unlikely(frame == stack->at) && time == track->first)
			time = track->outermost;
		frame->note =
			selects_function(&perfetto->base, frame->function) ? SHOWN : PASSED_OVER;
		if (frame->note == SHOWN)
			begin_slice(perfetto, track, frame->function, time);
	}
}

static void end_cut_slice(struct buffer *text, u32 track, u64 time)
{
	struct packet packet = begin_event(text, track, SLICE_END);

	annotate(text, "cut", ANNOTATION_BOOL, true);
	end_event(text, packet, time);
}

static __always_inline void leave(struct calls *calls, struct stack *stack, struct frame *frame)
{
	struct perfetto *perfetto = sink_of(calls, struct perfetto);
	const struct track *track = stack->data;
	u64 moment = stack_moment(calls, stack);

	if (frame->note == UNSEEN) {
		if (moment - frame->start < perfetto->base.options.min_duration ||
		    !selects_function(&perfetto->base, frame->function))
			return;
		show_frames(perfetto, stack);
	}
	if (frame->note != SHOWN)
		return;
	if (unlikely(frame->flags & FRAME_CUT))
		end_cut_slice(&perfetto->base.text, track->id, time_on(perfetto, track, moment));
	else
		add_boundary(perfetto, track->id, time_on(perfetto, track, moment), 0);
}

static void adopt(struct calls *calls, struct stack *stack, struct frame *frame)
{
	struct track *track = stack->data;

	if (track->outermost - 1 > MAX(track->floor, track->first - HEADROOM)) {
		track->outermost--;
		frame->start = track->first - sink_of(calls, struct perfetto)->origin;
	} else {
		track->outermost = track->first;
		track->floor = MAX(track->floor, track->first);
		frame->start = stack_moment(calls, stack);
	}
}

static void open_stack(struct calls *calls, struct stack *stack)
{
	struct perfetto *perfetto = sink_of(calls, struct perfetto);
	struct track *track = track_of(perfetto, stack);

	if (!track)
		return;
	track->first = track->floor + (stack->rooted ? 0 : HEADROOM);
	track->first = track->outermost = time_on(perfetto, track, stack_moment(calls, stack));
	track->shown = false;
}

static void close_stack(struct calls *calls, struct stack *stack)
{
	struct perfetto *perfetto = sink_of(calls, struct perfetto);
	struct track *track = track_of(perfetto, stack);

	if (!track || !track->shown)
		return;
	track->floor = time_on(perfetto, track, stack_moment(calls, stack));
	if (!stack->rooted)
		end_cut_slice(&perfetto->base.text, track->id, track->floor);
}

static void release_stack(struct stack *stack)
{
	free(stack->data);
}

static void describe_sample(struct perfetto *perfetto, const struct sideband *record)
{
	struct buffer *text = &perfetto->base.text, data = {};
	size_t part = proto_begin(text, EVENT_NAME), annotation;

	text_printable(text, record->event->name ?: "tracepoint", "");
	proto_end(text, part);
	tracepoint_print(perfetto->tracepoints, &data, record);
	annotation = begin_annotation(text, "data");
	part = proto_begin(text, ANNOTATION_STRING);
	text_printable(text, text_terminated(&data), "");
	proto_end(text, part);
	proto_end(text, annotation);
	text->failed |= data.failed;
	buffer_free(&data);
}

static void describe_event(struct buffer *text, const struct pt_event *event)
{
	size_t name = proto_begin(text, EVENT_NAME);
	bool gap = pt_error_is_gap(event->payload);

	if (event->type == PT_EVENT_ERROR)
		text_printf(text, "%s: %s", gap ? "gap" : "error",
			    pt_error_message(event->payload));
	else
		text_string(text, "ptwrite");
	proto_end(text, name);
	if (event->type == PT_EVENT_PTWRITE)
		annotate(text, "value", ANNOTATION_UINT, event->payload);
	if (event->ip)
		annotate(text, "ip", ANNOTATION_POINTER, event->ip);
}

static void mark(struct calls *calls, struct thread *thread, const struct slice *slice)
{
	struct perfetto *perfetto = sink_of(calls, struct perfetto);
	struct buffer *text = &perfetto->base.text;
	struct stack *stack = thread->stack;
	const struct track *track;
	struct packet packet;

	if (slice->type == SLICE_RECORD && slice->record->event->attr.type != PERF_TYPE_TRACEPOINT)
		return;
	track = track_of(perfetto, stack);
	if (!track)
		return;
	if (stack->context && !perfetto->base.options.min_duration)
		show_frames(perfetto, stack);
	packet = begin_event(text, track->id, INSTANT);
	if (slice->type == SLICE_RECORD)
		describe_sample(perfetto, slice->record);
	else if (slice->type == SLICE_EVENT)
		describe_event(text, slice->event);
	else
		proto_string(text, EVENT_NAME, "gap: Not recorded");
	end_event(text, packet,
		  time_on(perfetto, track,
			  calls->counting ? stack_moment(calls, stack) : calls->time));
}

static const struct call_observer observer = {
	.context = selected_at_all,
	.open = open_stack,
	.close = close_stack,
	.leave = leave,
	.adopt = adopt,
	.mark = mark,
	.release = release_stack,
};

/* Swaps what has gathered for the draft's empty lists. */
static void hand_over(struct perfetto *perfetto, struct draft *draft)
{
	struct draft spare = *draft;

	draft->boundaries = perfetto->boundaries;
	draft->others = perfetto->base.text;
	perfetto->boundaries = spare.boundaries;
	perfetto->base.text = spare.others;
}

static int prepare(struct sink *sink, struct batch *batch, struct error *err)
{
	struct perfetto *perfetto = container_of(sink, struct perfetto, base.sink);
	int ret = calls_take(&perfetto->base.calls, &observer, batch, err);

	batch->state = batch->state ?: calloc(1, sizeof(struct draft));
	if (!batch->state)
		return no_memory(err);
	hand_over(perfetto, batch->state);
	return ret;
}

static int render(struct sink *sink __maybe_unused, struct batch *batch, int thread __maybe_unused,
		  struct error *err __maybe_unused)
{
	draft_encode(batch->state);
	return 0;
}

static int commit(struct sink *sink, struct batch *batch, struct error *err)
{
	struct draft *draft = batch->state;

	return text_write(&draft->packets, container_of(sink, struct stack_sink, sink)->fd, err);
}

static void free_state(void *draft)
{
	draft_free(draft);
	free(draft);
}

static int finish(struct stack_sink *sink, struct error *err)
{
	struct draft draft = {};
	int ret;

	hand_over(container_of(sink, struct perfetto, base), &draft);
	draft_encode(&draft);
	ret = text_write(&draft.packets, sink->fd, err);
	draft_free(&draft);
	return ret;
}

/* The first packet also starts the table of names. */
static void add_legend(struct perfetto *perfetto)
{
	struct buffer *text = &perfetto->base.text;
	struct packet packet = begin_packet(text, STATE_CLEARED, PACKET_INTERNED);

	end_packet(text, packet);
	if (!perfetto->base.recording->timeless)
		return;
	packet = begin_packet(text, 0, PACKET_TRACK);
	proto_number(text, TRACK_ID, ++perfetto->nr_tracks);
	proto_string(text, TRACK_NAME, "No times: 1 ns stands for 1 instruction");
	end_packet(text, packet);
	packet = begin_event(text, perfetto->nr_tracks, INSTANT);
	proto_string(text, EVENT_NAME, "start");
	end_event(text, packet, perfetto->origin);
	notice(perfetto->base.recording->notices,
	       "the trace has no times, so each nanosecond of the timeline is an instruction");
}

static int start(struct stack_sink *sink, struct error *err)
{
	struct perfetto *perfetto = container_of(sink, struct perfetto, base);
	int ret = stack_sink_observe(sink, &observer, false, err);

	sink->sink.prepare = prepare;
	sink->sink.render = render;
	sink->sink.free_state = free_state;
	sink->sink.wants.batch_edges = BATCH_EDGES;
	sink->sink.wants.events |= 1U << PT_EVENT_PTWRITE;
	perfetto->origin = sink->recording->timeless ? TIMELESS_ORIGIN : 0;
	perfetto->tracepoints = trace_formats_new(sink->recording);
	add_legend(perfetto);
	return ret || perfetto->tracepoints ? ret : no_memory(err);
}

static void release(struct stack_sink *sink)
{
	struct perfetto *perfetto = container_of(sink, struct perfetto, base);

	trace_formats_free(perfetto->tracepoints);
	free(perfetto->boundaries.at);
	free(perfetto->interned.at);
}

const struct stack_format perfetto_format = {
	.size = sizeof(struct perfetto),
	.binary = true,
	.start = start,
	.commit = commit,
	.finish = finish,
	.free = release,
};
