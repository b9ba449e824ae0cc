// SPDX-License-Identifier: MIT
/*
 * Calls, returns and stubs come in no order that a CPU can predict, so all take the same path here:
 * the top frame's figures are brought up to date, and a new frame is written. A step's type only
 * decides where that frame goes, and whether it is then part of the stack.
 */
#include "output/report.h"
#include "pt/hot.h"

#define ALL UINT64_MAX
#define FRAME ((s64)sizeof(struct frame))
#define HEADROOM 256 /* frames */

typedef u32 u32_quad __attribute__((vector_size(16)));

struct motion {
	u64 checks_site, keeps_site; /* masks */
	s64 slot, then; /* bytes from the top to the new frame, and on to the new top */
	u64 calls;
	u64 refused; /* flags that the top must not have */
	u64 least;   /* entry number that will do: 1 if the function must have one */
} __attribute__((aligned(64)));

static const struct motion motions[STEP_NOWHERE + 1] = {
	[STEP_UNSEEN] = { .least = ALL },
	[STEP_PLAIN] = { .slot = FRAME, .then = -FRAME },
	[STEP_CALL] = { .slot = FRAME, .calls = 1, .least = 1 },
	[STEP_RETURN] = { .checks_site = ALL, .then = -FRAME, .refused = ALL },
	[STEP_PASS] = { .keeps_site = ALL, .calls = 1, .refused = ALL, .least = 1 },
	[STEP_JUMP... STEP_NOWHERE] = { .least = ALL },
};

struct glider {
	struct frame *top;
	struct entry *entries;
	cost_pair now, charged;
};

static __always_inline void settle(struct glider *glider)
{
	struct figures *figures = &glider->entries[glider->top->note].figures;

	figures->self.both += glider->now - glider->charged;
	figures->total.both = glider->now - glider->top->before.both;
	glider->charged = glider->now;
}

static __always_inline void move(struct glider *glider, const struct motion *motion, u64 site,
				 u32 function, u64 number, u32 flags)
{
	struct frame *frame = (struct frame *)((char *)glider->top + motion->slot);
	struct figures *figures = &glider->entries[number].figures;

	settle(glider);
	figures->calls += motion->calls;
	frame->site = site;
	frame->before.both = glider->now - figures->total.both;
	frame->note = number;
	frame->function = function;
	frame->flags = flags;
	glider->top = (struct frame *)((char *)frame + motion->then);
}

/* A function that was called jumps to the start of another; or that one returns, and ends both. */
static __always_inline bool take_tail(struct glider *glider, const struct calls *calls,
				      const struct step *step, u64 number)
{
	const struct frame *top = glider->top;

	if (step->type == STEP_JUMP && step->entry && number && !top->flags &&
	    top->site != step->site && top->function != step->function &&
	    !(calls->functions.at[top->function].traits & FUNCTION_STUB)) {
		move(glider, &motions[STEP_CALL], top->site, step->function, number, FRAME_TAIL);
		return true;
	}
	if (step->type != STEP_RETURN || top->site != step->site)
		return false;
	do
		settle(glider);
	while (glider->top--->flags & FRAME_TAIL);
	return true;
}

PT_HOT static u32 glide(struct calls *calls, struct stack *stack, u32 position)
{
	const struct pt_flow *flow = calls->slice->flow;
	const u32 *edges = flow->edges.at + position, *walked = flow->walked.at + position;
	const u32 *elapsed = calls->elapsed.at + (position - calls->slice->begin);
	struct stack_tally *tally = stack->data;
	struct glider glider = { stack_top(stack), tally->entries.at, stack->cost.both,
				 tally->charged.both };
	cost_pair origin = glider.now - (cost_pair){ walked[-1], elapsed[-1] }, same = {};
	s64 at = 0,
	    end = MIN(calls->slice->end, (s64)flow->edges.room - CALLS_LOOKAHEAD) - position;
	const u32 *numbers = tally->by_function.at;
	const struct step *steps = calls->steps;

	settle(&glider);
	for (end = MIN(end, (s64)(stack->room - stack->nr)); at < end; at++) {
		const struct step *step = &steps[edges[at]];
		const struct motion *motion = &motions[step->type];
		u64 number = numbers[step->function], astray = glider.top->site ^ step->site;
		cost_pair before = glider.now;

		__builtin_prefetch(steps + edges[at + CALLS_LOOKAHEAD]);
		glider.now = origin + (cost_pair)(u32_quad){ walked[at], 0, elapsed[at], 0 };
		if (likely(number >= motion->least && !((astray & motion->checks_site) |
							(glider.top->flags & motion->refused))))
			move(&glider, motion, step->site ^ (astray & motion->keeps_site),
			     step->function, number, 0);
		else if (!take_tail(&glider, calls, step, number))
			break;
		same -= (cost_pair)(glider.now == before);
	}
	stack->nr = glider.top + 1 - stack->at;
	stack->cost.both = tally->charged.both = glider.charged;
	calls->ticks += at - same[1];
	return position + at;
}

u32 report_glide(struct calls *calls, struct stack *stack, u32 position)
{
	struct stack_tally *tally = stack->data;

	if (sink_of(calls, struct report)->base.options.samples ||
	    !array_cover(&tally->by_function, calls->functions.nr) ||
	    stack->nr + HEADROOM > CALLS_MAX_DEPTH || !array_reserve(stack, HEADROOM))
		return position;
	return glide(calls, stack, position);
}
