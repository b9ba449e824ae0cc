// SPDX-License-Identifier: MIT
/* Which stack the trace is about, at what time, and when it can no longer be trusted. */
#include "decode/calls.h"

#include "base/pages.h"
#include "pt/code.h"

#define BATCH_EDGES 16384
#define STEPS_SIZE (PT_MAX_EDGES * sizeof(struct step))
#define STAMP_WIDTH 8

static bool any_edge(const struct pt_edge *edge __maybe_unused)
{
	return true;
}

bool calls_init(struct calls *calls, const struct call_observer *observer,
		const struct recording *recording, bool every_edge, struct wants *wants)
{
	*calls = (struct calls){
		.observer = observer,
		.recording = recording,
		.steps = pages_reserve(STEPS_SIZE),
		.counting = recording->timeless ? UINT64_MAX : 0,
	};
	*wants = (struct wants){
		.edges = PT_ANY_EDGE,
		.sieve = every_edge ? any_edge : edge_moves_stack,
		.events = 1U << PT_EVENT_ERROR,
		.records = true,
		.batch_edges = BATCH_EDGES,
	};
	return calls->steps && functions_init(&calls->functions);
}

bool calls_learn(struct calls *calls, u32 edge)
{
	calls->steps[edge] = edge_step(&calls->functions, &calls->edges[edge]);
	calls->failed |= calls->functions.failed;
	return !calls->failed;
}

static void close_stack(struct calls *calls, struct stack *stack)
{
	size_t depth = stack->nr;

	while (stack->nr) {
		stack_top(stack)->flags |= FRAME_CUT;
		stack_pop(calls, calls->observer, stack);
	}
	if (calls->observer->close)
		calls->observer->close(calls, stack);
	stack->context = 0;
	stack->nr = depth;
}

static void open_stack(struct calls *calls, struct stack *stack)
{
	size_t depth = stack->nr;
	u32 edge = calls->edge;

	stack->context = stack->thread->context;
	stack->opened = stack->cost;
	stack->nr = 0;
	if (calls->observer->open)
		calls->observer->open(calls, stack);
	if (calls->failed)
		stack->context = 0;
	while (stack->nr < depth) {
		const struct frame *frame = &stack->at[stack->nr];

		calls->edge = frame->edge;
		stack_push(calls, calls->observer, stack, frame->function, frame->site,
			   frame->flags | FRAME_CUT);
	}
	calls->edge = edge;
}

void stack_settle(struct calls *calls, struct stack *stack)
{
	if (stack->context == stack->thread->context)
		return;
	if (stack->context)
		close_stack(calls, stack);
	if (stack->thread->context)
		open_stack(calls, stack);
}

void stack_drop(struct calls *calls, struct stack *stack)
{
	if (stack->context)
		close_stack(calls, stack);
	stack->nr = 0;
}

/* Calls that never return would fill any memory, so a stack that is too deep starts again. */
bool stack_make_room(struct calls *calls, struct stack *stack)
{
	if (stack->nr >= CALLS_MAX_DEPTH) {
		stack_drop(calls, stack);
		stack->rooted = false;
		stack_settle(calls, stack);
		stack_push(calls, calls->observer, stack, FUNCTION_UNCERTAIN, 0, FRAME_CUT);
	}
	calls->failed |= !array_reserve(stack, 1);
	return stack->nr < stack->room;
}

struct stack *stack_new(struct calls *calls, struct thread *thread)
{
	struct stack *stack = calloc(1, sizeof(*stack));

	if (!stack || !array_reserve(stack, 1) || !array_push(&thread->stacks, stack)) {
		if (stack)
			free(stack->at);
		free(stack);
		calls->failed = true;
		return NULL;
	}
	stack->thread = thread;
	stack->lane = thread->stacks.nr - 1;
	return stack;
}

/* Returns whether the observer lost anything. */
static bool forget_calls(struct calls *calls, struct thread *thread)
{
	bool open = false;

	if (!thread)
		return false;
	for (size_t i = 0; i < thread->stacks.nr; i++) {
		open |= thread->stacks.at[i]->context;
		stack_drop(calls, thread->stacks.at[i]);
	}
	thread->stacks.at[0]->now +=
		stack_moment(calls, thread->stack) - stack_moment(calls, thread->stacks.at[0]);
	thread->stack = thread->stacks.at[0];
	thread->resume = 0;
	thread->fresh = false;
	return open;
}

static void free_thread(struct calls *calls, struct thread **slot)
{
	struct thread *thread = *slot;

	for (size_t i = 0; thread && i < thread->stacks.nr; i++) {
		struct stack *stack = thread->stacks.at[i];

		if (stack->data)
			calls->observer->release(stack);
		free(stack->at);
		free(stack);
	}
	if (thread)
		free((void *)thread->stacks.at);
	free(thread);
	*slot = NULL;
}

static struct source_state *source_of(struct calls *calls, const struct slice *slice)
{
	s32 cpu = slice->record ? slice->record->cpu : slice->stream->cpu;
	size_t index = slice->stream ? slice->stream->index + 1 : 0;

	if (calls->recording->per_cpu)
		index = (u32)cpu < PERFDATA_MAX_CPUS ? cpu + 1 : 0;
	if (array_cover(&calls->sources, index))
		return &calls->sources.at[index];
	calls->failed = true;
	return NULL;
}

/* NULL if it has not been met. */
static struct thread *known_thread(const struct calls *calls, const struct source_state *source,
				   const struct task *task)
{
	if (task && task->tid <= 0)
		return source->idle;
	return task && task->index < calls->threads.nr ? calls->threads.at[task->index] : NULL;
}

static struct thread *thread_of(struct calls *calls, struct source_state *source,
				const struct task *task)
{
	struct thread *thread = known_thread(calls, source, task), **slot;

	if (likely(thread))
		return thread;
	thread = array_cover(&calls->threads, task->index) ? calloc(1, sizeof(*thread)) : NULL;
	if (thread)
		thread->stack = stack_new(calls, thread);
	if (!thread || !thread->stack) {
		free_thread(calls, &thread);
		calls->failed = true;
		return NULL;
	}
	thread->task = task;
	thread->number = ++calls->nr_threads;
	slot = task->tid <= 0 ? &source->idle : &calls->threads.at[task->index];
	return *slot = thread;
}

static u64 time_of(const struct calls *calls, const struct slice *slice)
{
	if (calls->recording->timeless)
		return 0;
	return slice->record ? slice->record->time :
			       recording_time(calls->recording, slice->mark->tsc);
}

/* Returns whether the slice is selected. */
static bool mark(struct calls *calls, struct source_state *source, const struct slice *slice)
{
	struct thread *thread;
	u64 until;

	calls->time = time_of(calls, slice);
	if (!calls->observer->context(calls, slice, calls->time, &until))
		return false;
	thread = calls->observer->mark ? thread_of(calls, source, slice->task) : NULL;
	if (thread)
		calls->observer->mark(calls, thread, slice);
	return true;
}

static void pass_break(struct calls *calls, struct source_state *source, const struct slice *slice)
{
	bool lost = forget_calls(calls, known_thread(calls, source, slice->task));

	/* A loss that was reported has been counted. A little trace may follow the report. */
	if (source->seen && !source->broken && source->reports <= 0) {
		lost |= mark(calls, source, slice);
		calls->gaps += lost;
	}
	source->reports -= source->seen && source->stretch != slice->stretch &&
			   (source->reports > 0 || !source->broken);
	source->tracing = source->broken = false;
}

struct stack *calls_begin_slice(struct calls *calls, const struct slice *slice)
{
	struct source_state *source = source_of(calls, slice);
	struct thread *thread = source ? thread_of(calls, source, slice->task) : NULL;

	if (!thread)
		return NULL;
	if (source->broken || (source->seen ? source->stretch != slice->stretch :
					      recording_is_partial(calls->recording)))
		pass_break(calls, source, slice);
	source->seen = true;
	source->stretch = slice->stretch;
	source->last = slice->task;
	source->visitor = NULL;
	if (thread->cpu != slice->stream->cpu || thread->task != slice->task || calls->counting)
		thread->until = 0;
	thread->task = slice->task;
	calls->source = source;
	calls->slice = slice;
	return thread->stack;
}

/* Each time is written a whole vector at once, and the next one overwrites what is too much. */
bool calls_stamp(struct calls *calls)
{
	const struct time_conv clock =
		calls->counting ? (struct time_conv){} : calls->recording->clock;
	const struct pt_mark *mark = calls->slice->mark;
	u32 begin = calls->slice->begin, count = calls->slice->end - begin, *elapsed;
	u64 first = MAX(calls->source->time, tsc_to_time(&clock, mark->tsc)), latest = first;

	calls->failed |= !array_reserve(&calls->elapsed, count + STAMP_WIDTH);
	if (calls->failed)
		return false;
	elapsed = calls->elapsed.at;
	for (size_t at = 0, next; at < count; at = next, mark++) {
		u64 time = tsc_to_time(&clock, mark->tsc);

		next = MIN(mark[1].edge - begin, count);
		latest = MAX(latest, time & -(u64)(next > at));
		do {
			for (size_t i = 0; i < STAMP_WIDTH; i++)
				elapsed[at + i] = latest - first;
		} while ((at += STAMP_WIDTH) < next);
	}
	calls->latest = latest - first > UINT32_MAX ? UINT64_MAX : latest;
	return true;
}

static void run_until(struct calls *calls, struct stack *stack, u64 time)
{
	struct source_state *source = calls->source;

	if (source->tracing && time > source->time)
		stack->cost.both += (cost_pair){ 0, time - source->time };
	source->time = MAX(source->time, time);
	stack->now = MAX(stack->now, time);
}

void calls_advance(struct calls *calls, struct stack *stack, u64 tsc)
{
	u64 time = calls->counting ? 0 : recording_time(calls->recording, tsc);
	struct source_state *source = calls->source;
	struct thread *thread = stack->thread;

	if (source->tracing && time > source->time) {
		calls->ticks++;
		calls->ticked_time += time - source->time;
	}
	calls->time = time;
	if (unlikely(time >= thread->until)) {
		if (!calls->counting)
			run_until(calls, stack, thread->until);
		thread->context =
			calls->observer->context(calls, calls->slice, time, &thread->until);
		thread->cpu = calls->slice->stream->cpu;
		if (!calls->counting && !source->tracing)
			run_until(calls, stack, time);
		if (stack->nr)
			stack_settle(calls, stack);
	}
	if (!calls->counting)
		run_until(calls, stack, time);
	/* Unless a step says otherwise. */
	source->tracing |= stack->nr && !thread->resume;
}

static void take_error(struct calls *calls, struct source_state *source, const struct slice *slice)
{
	enum pt_error error = slice->event->payload;
	bool lost = forget_calls(calls, known_thread(calls, source, slice->task));

	/* These hide whatever runs until the trace goes on. Other errors are one thread's. */
	if (error == PT_ERROR_LOST || error == PT_ERROR_OVERFLOW || error == PT_ERROR_BAD_PACKET) {
		if (source->tracing)
			lost |= forget_calls(calls, known_thread(calls, source, source->last));
		source->broken = true;
	}
	source->tracing = false;
	lost |= mark(calls, source, slice) || slice->reach == REACH_INTO;
	/* Without times, the report can come after the break. */
	if (error == PT_ERROR_LOST && source->reports++ < 0)
		return;
	calls->gaps += lost && slice->reach != REACH_NONE;
}

/* A thread that had the CPU while there was no trace of it may have done anything. */
static void take_switch(struct calls *calls, struct source_state *source, const struct task *task)
{
	if (source->broken)
		forget_calls(calls, known_thread(calls, source, task));
	if (recording_is_partial(calls->recording) && source->visitor != task)
		forget_calls(calls, known_thread(calls, source, source->visitor));
	source->visitor = task;
}

/* A thread's last instructions follow the record of its exit, so it is freed some exits later. */
static void take_exit(struct calls *calls, const struct source_state *source,
		      const struct task *task)
{
	const struct task **oldest = &calls->exited[calls->nr_exited++ % CALLS_EXITED];

	if (known_thread(calls, source, *oldest)) {
		forget_calls(calls, calls->threads.at[(*oldest)->index]);
		free_thread(calls, &calls->threads.at[(*oldest)->index]);
	}
	*oldest = task;
}

static void take_birth(struct calls *calls, struct source_state *source, const struct task *task)
{
	struct thread *thread = task->tid > 0 ? thread_of(calls, source, task) : NULL;

	if (!thread)
		return;
	forget_calls(calls, thread);
	thread->fresh = !source->broken;
	thread->until = 0;
}

/* A new process, unlike a thread, returns through its parent's calls. */
static void take_fork(struct calls *calls, struct source_state *source,
		      const struct sideband *record)
{
	const struct record_task *fork = (const struct record_task *)record->record;
	const struct task *task = recording_task(calls->recording, (s32)fork->tid, record->tsc);
	const struct thread *parent = known_thread(
		calls, source, recording_task(calls->recording, (s32)fork->ptid, record->tsc));
	struct thread *child;

	if (fork->pid != fork->tid) {
		take_birth(calls, source, task);
		return;
	}
	if (!parent || !parent->resume || parent->task == task || task->tid <= 0 || calls->counting)
		return;
	child = thread_of(calls, source, task);
	forget_calls(calls, child);
	if (!child || !array_reserve(child->stack, parent->stack->nr))
		return;
	memcpy(child->stack->at, parent->stack->at, parent->stack->nr * sizeof(struct frame));
	child->stack->nr = parent->stack->nr;
	child->stack->rooted = parent->stack->rooted;
	child->resume = parent->resume;
	child->until = 0;
}

static void take_record(struct calls *calls, struct source_state *source, const struct slice *slice)
{
	const struct sideband *sideband = slice->record;
	const struct perf_event_header *record = sideband->record;
	const struct recording *recording = calls->recording;

	if (sideband->current && recording->per_cpu && !recording->timeless)
		take_switch(calls, source, sideband->current);
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		take_birth(calls, source, slice->task);
	else if (record->type == PERF_RECORD_FORK && sideband->time)
		take_fork(calls, source, sideband);
	else if (record->type == PERF_RECORD_EXIT && slice->task->tid > 0 && !recording->timeless)
		take_exit(calls, source, slice->task);
	else if (record->type == PERF_RECORD_SAMPLE && calls->observer->mark)
		mark(calls, source, slice);
}

void calls_take_other(struct calls *calls, const struct slice *slice)
{
	struct source_state *source = source_of(calls, slice);

	if (!source)
		return;
	if (slice->type == SLICE_RECORD)
		take_record(calls, source, slice);
	else if (slice->event->type == PT_EVENT_ERROR)
		take_error(calls, source, slice);
	else
		mark(calls, source, slice);
}

void calls_finish(struct calls *calls)
{
	for (size_t i = 0; i < calls->threads.nr; i++)
		forget_calls(calls, calls->threads.at[i]);
	for (size_t i = 0; i < calls->sources.nr; i++)
		forget_calls(calls, calls->sources.at[i].idle);
}

void calls_free(struct calls *calls)
{
	for (size_t i = 0; i < calls->threads.nr; i++)
		free_thread(calls, &calls->threads.at[i]);
	for (size_t i = 0; i < calls->sources.nr; i++)
		free_thread(calls, &calls->sources.at[i].idle);
	free((void *)calls->threads.at);
	free(calls->sources.at);
	pages_release(calls->steps, STEPS_SIZE);
	free(calls->elapsed.at);
	functions_free(&calls->functions);
}
