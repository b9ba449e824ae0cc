/* SPDX-License-Identifier: MIT */
/*
 * The model of the call stack that reports and pictures share. It follows every thread's calls and
 * tells an observer of them, from one thread and in order.
 *
 *   functions.c     which function an edge leads to, and by what kind of step
 *   calls.h         calls, and the returns that match them
 *   calls_moves.c   all other ways in which control moves: jumps, signals, unwinding, coroutines
 *   calls.c         threads, time, the selection and gaps
 */
#ifndef PTCAP_DECODE_CALLS_H
#define PTCAP_DECODE_CALLS_H

#include "decode/decode.h"
#include "decode/functions.h"

#define CALLS_MAX_DEPTH (1 << 20)
#define CALLS_MAX_STACKS 64 /* of one thread */
#define CALLS_EXITED 64
#define CALLS_LOOKAHEAD 16 /* edges */

typedef u64 cost_pair __attribute__((vector_size(16), aligned(8)));

/*
 * What a stack has used. Time counts only while its code is being traced. Store both at once where
 * speed matters: a wide load waits for a narrow store to reach the cache.
 */
struct cost {
	union {
		struct {
			u64 instructions, time;
		};
		cost_pair both;
	};
};

enum frame_flag {
	FRAME_TAIL = 1,	    /* reached by a jump from the frame below, and ends with it */
	FRAME_CUT = 2,	    /* its start or its end is not seen, or is in doubt */
	FRAME_SIGNAL = 4,   /* its site is where the thread was interrupted */
	FRAME_RESTORER = 8, /* the same, once the handler has returned */
};

struct frame {
	struct cost before;
	u64 site;  /* where it should return to; 0 if that is not known */
	u64 start; /* a moment */
	u64 note;  /* the observer's */
	u32 function;
	u32 flags;  /* enum frame_flag */
	u32 edge;   /* that made the call, if the site is known */
	u64 unused; /* makes the size a power of two */
};

/* A thread has one for each coroutine. */
struct stack {
	struct frame *at;
	size_t nr, room;
	struct cost cost;
	u64 now;     /* use stack_moment() */
	u32 context; /* in which it is open; 0 while the observer hears nothing of it */
	u32 lane;    /* its number in the thread */
	bool rooted; /* no caller lies unseen below it */
	struct cost opened;
	u64 parked; /* in order of the times that their threads left them */
	struct thread *thread;
	void *data; /* the observer's, until release() */
};

struct thread {
	const struct task *task;
	u32 number; /* from 1 */
	s32 cpu;    /* where it ran last */
	struct stack *stack;
	ARRAY(struct stack *) stacks;
	u32 context;
	u64 until;  /* the time at which to ask for the context again */
	u64 resume; /* while it is not traced, the site at which it should go on; otherwise 0 */
	bool fresh; /* it has no calls under way */
};

/* Where trace comes from: a CPU, or a traced thread. */
struct source_state {
	struct thread *idle; /* stands for the idle task and unknown ones */
	const struct task *last, *visitor;
	u64 time;
	u32 stretch;
	s32 reports; /* of lost data, less the breaks that they explain */
	bool seen, tracing;
	bool broken; /* trace is being lost */
};

struct calls;

/*
 * A stack is open while it has frames and its thread is selected. When it opens or its context
 * changes, the frames that it has are entered as cut ones. Any but context() may be NULL.
 */
struct call_observer {
	/* A number for the slice's circumstances at @time, and until when it holds. 0: not
	 * selected. */
	u32 (*context)(struct calls *calls, const struct slice *slice, u64 time, u64 *until);
	void (*open)(struct calls *calls, struct stack *stack);
	void (*close)(struct calls *calls, struct stack *stack);
	/* In these, the frame is the stack's top. */
	void (*enter)(struct calls *calls, struct stack *stack, struct frame *frame);
	void (*leave)(struct calls *calls, struct stack *stack, struct frame *frame);
	/* In place of enter(): all that ran since the stack opened turns out to be this one's. */
	void (*adopt)(struct calls *calls, struct stack *stack, struct frame *frame);
	/* Before the stack moves for each listed edge. */
	void (*run)(struct calls *calls, struct stack *stack);
	/* A selected event or record; or the edges that follow a break between snapshots. */
	void (*mark)(struct calls *calls, struct thread *thread, const struct slice *slice);
	void (*release)(struct stack *stack);
	/*
	 * Takes the slice's edges from @position on in the model's stead, for as long as it can,
	 * and returns where it stopped. The stack is open and traced, and its context lasts. It
	 * must move the frames as stack_step() does, and keep the stack's cost and calls->ticks.
	 */
	u32 (*glide)(struct calls *calls, struct stack *stack, u32 position);
};

struct calls {
	const struct call_observer *observer;
	const struct recording *recording;
	struct functions functions;
	struct step *steps; /* by edge */
	u64 counting;	    /* all ones in a timeless recording, otherwise 0 */

	/* Where it is. */
	const struct pt_edge *edges;
	const struct slice *slice;
	struct source_state *source;
	u32 edge;
	u64 time, instructions;
	/* For glide(): how far source->time will have moved at each edge of the slice, and where
	 * to. */
	ARRAY(u32) elapsed;
	u64 latest;

	ARRAY(struct thread *) threads; /* by task */
	ARRAY(struct source_state) sources;
	const struct task *exited[CALLS_EXITED];
	u32 nr_threads, nr_exited;
	u64 nr_parked;
	u64 gaps;		/* errors too, and breaks between snapshots */
	u64 ticks, ticked_time; /* how often time moved while code was traced, and how far */
	bool failed;		/* memory ran out */
};

/* Fills in @wants. With @every_edge, instructions are placed in time as closely as they can be. */
bool calls_init(struct calls *calls, const struct call_observer *observer,
		const struct recording *recording, bool every_edge, struct wants *wants);
/* Cuts the calls that are still under way. */
void calls_finish(struct calls *calls);
void calls_free(struct calls *calls);

static inline int calls_status(const struct calls *calls, struct error *err)
{
	return calls->failed || calls->functions.failed ? no_memory(err) : 0;
}

/* The time; in a timeless recording, how many instructions the thread has run. */
static inline u64 stack_moment(const struct calls *calls, const struct stack *stack)
{
	return stack->now + (stack->cost.instructions & calls->counting);
}

static inline struct cost cost_since(const struct stack *stack, struct cost before)
{
	return (struct cost){ .both = stack->cost.both - before.both };
}

static inline struct frame *stack_top(const struct stack *stack)
{
	return &stack->at[stack->nr - 1];
}

/* The rest is the model's own. It is here so that an observer's calls can be inlined. */

struct stack *calls_begin_slice(struct calls *calls, const struct slice *slice);
void calls_take_other(struct calls *calls, const struct slice *slice);
void calls_advance(struct calls *calls, struct stack *stack, u64 tsc);
bool calls_stamp(struct calls *calls);
bool calls_learn(struct calls *calls, u32 edge);
struct stack *stack_new(struct calls *calls, struct thread *thread);
/* Opens or closes the stack as its thread's context demands. */
void stack_settle(struct calls *calls, struct stack *stack);
/* Cuts all its calls. */
void stack_drop(struct calls *calls, struct stack *stack);
bool stack_make_room(struct calls *calls, struct stack *stack);
/* Gives an empty stack the function that the current edge starts in. */
void stack_found(struct calls *calls, struct stack *stack);
/* Returns the thread's stack after the step. */
struct stack *stack_move(struct calls *calls, struct stack *stack, const struct step *step);

static __always_inline void stack_push(struct calls *calls, const struct call_observer *observer,
				       struct stack *stack, u32 function, u64 site, u32 flags)
{
	struct frame *frame;

	if (unlikely(stack->nr == stack->room) && !stack_make_room(calls, stack))
		return;
	frame = &stack->at[stack->nr++];
	*frame = (struct frame){ stack->cost, site, stack_moment(calls, stack), 0, function, flags,
				 calls->edge, 0 };
	if (observer->enter && stack->context)
		observer->enter(calls, stack, frame);
}

/* Returns the frame's flags. */
static __always_inline u32 stack_pop(struct calls *calls, const struct call_observer *observer,
				     struct stack *stack)
{
	if (observer->leave && stack->context)
		observer->leave(calls, stack, stack_top(stack));
	return stack->at[--stack->nr].flags;
}

static __always_inline struct stack *stack_step(struct calls *calls,
						const struct call_observer *observer,
						struct stack *stack, const struct step *step)
{
	if (step->type == STEP_CALL) {
		stack_push(calls, observer, stack, step->function, step->site, 0);
	} else if (step->type == STEP_RETURN && likely(stack->nr) &&
		   likely(stack_top(stack)->site == step->site)) {
		while (stack_pop(calls, observer, stack) & FRAME_TAIL)
			;
	} else if (step->type == STEP_PASS && likely(!stack_top(stack)->flags)) {
		u64 site = stack_top(stack)->site;

		calls->edge = stack_top(stack)->edge;
		stack_pop(calls, observer, stack);
		stack_push(calls, observer, stack, step->function, site, 0);
	} else if (step->type != STEP_PLAIN) {
		return stack_move(calls, stack, step);
	}
	return stack;
}

/* Returns the position of the next edge that is left to the model. */
static __always_inline u32 stack_glide(struct calls *calls, const struct call_observer *observer,
				       struct stack *stack, u32 position)
{
	struct cost before = stack->cost, cost;

	if (!stack->context || !stack->nr || !calls->source->tracing ||
	    calls->latest >= stack->thread->until)
		return position;
	position = observer->glide(calls, stack, position);
	cost = cost_since(stack, before);
	calls->instructions += cost.instructions;
	calls->ticked_time += cost.time;
	calls->source->time += cost.time;
	return position;
}

static __always_inline void calls_take_edges(struct calls *calls,
					     const struct call_observer *observer,
					     const struct slice *slice)
{
	const u32 *edges = slice->flow->edges.at, *walked = slice->flow->walked.at;
	struct stack *stack = calls_begin_slice(calls, slice);
	const struct pt_mark *mark = slice->mark;
	u32 next_mark = 0;

	if (observer->glide && stack && !calls_stamp(calls))
		return;
	for (u32 i = slice->begin, end = slice->end; stack && i < end;) {
		u32 edge = calls->edge = edges[i];
		u32 instructions = walked[i] - (i ? walked[i - 1] : 0);

		if (likely(i + CALLS_LOOKAHEAD < end))
			__builtin_prefetch(calls->steps + edges[i + CALLS_LOOKAHEAD]);
		if (unlikely(!calls->steps[edge].type) && !calls_learn(calls, edge))
			return;
		if (i >= next_mark) {
			while (mark[1].edge <= i)
				mark++;
			next_mark = mark[1].edge;
			calls_advance(calls, stack, mark->tsc);
		}
		if (unlikely(!stack->nr))
			stack_found(calls, stack);
		stack->cost.both += (cost_pair){ instructions, 0 };
		calls->instructions += instructions;
		if (observer->run && stack->context)
			observer->run(calls, stack);
		stack = stack_step(calls, observer, stack, &calls->steps[edge]);
		i++;
		if (observer->glide && stack)
			i = stack_glide(calls, observer, stack, i);
	}
}

/* @observer is the one that calls_init() got, as a constant. */
static __always_inline int calls_take(struct calls *calls, const struct call_observer *observer,
				      const struct batch *batch, struct error *err)
{
	calls->edges = batch->edges;
	for (size_t i = 0; i < batch->slices.nr && !calls->failed; i++) {
		if (batch->slices.at[i].type == SLICE_EDGES)
			calls_take_edges(calls, observer, &batch->slices.at[i]);
		else
			calls_take_other(calls, &batch->slices.at[i]);
	}
	return calls_status(calls, err);
}

#endif
