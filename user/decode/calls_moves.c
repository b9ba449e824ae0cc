// SPDX-License-Identifier: MIT
/* What becomes of a stack when control moves in any way but a call or its matching return. */
#include "decode/calls.h"

#define MAX_TAILS 4	/* frames kept that have jumped on; later ones are replaced */
#define PARKED_REACH 32 /* frames looked at in each stack that is not running */
#define AMBIGUITY_REACH 4096
#define SYSCALL_SIZE 2 /* a system call restarts this far back */
#define NONE SIZE_MAX

static const struct function *function_of(const struct calls *calls, u32 function)
{
	return &calls->functions.at[function];
}

static void push(struct calls *calls, struct stack *stack, u32 function, u64 site, u32 flags)
{
	stack_push(calls, calls->observer, stack, function, site, flags);
}

/* Leaves @depth frames. */
static void unwind(struct calls *calls, struct stack *stack, size_t depth, u32 flags)
{
	while (stack->nr > depth) {
		stack_top(stack)->flags |= flags;
		stack_pop(calls, calls->observer, stack);
	}
}

/* The frame that was called, for one that it may have jumped to. */
static size_t base_of(const struct stack *stack, size_t index)
{
	while (stack->at[index].flags & FRAME_TAIL)
		index--;
	return index;
}

static size_t top_base(const struct stack *stack)
{
	return base_of(stack, stack->nr - 1);
}

/* Begins an empty stack. With @called, the function is seen from its start. */
static void start(struct calls *calls, struct stack *stack, u32 function, bool called, bool rooted)
{
	stack->rooted = rooted;
	stack->thread->fresh = false;
	stack_settle(calls, stack);
	push(calls, stack, called ? function : function_of(calls, function)->body, 0,
	     called ? 0 : FRAME_CUT);
}

void stack_found(struct calls *calls, struct stack *stack)
{
	const struct pt_edge *edge = &calls->edges[calls->edge];
	struct location first = pt_edge_start(edge);

	if (edge->flags & PT_TRACE_BEGIN)
		return;
	stack_drop(calls, stack);
	start(calls, stack, function_at(&calls->functions, first), false, stack->thread->fresh);
	calls->source->tracing = true;
}

/* The oldest call that was seen has returned, which shows its caller. */
static void adopt(struct calls *calls, struct stack *stack, u32 function)
{
	u64 since = stack->at[0].start;

	unwind(calls, stack, 0, 0);
	stack->at[stack->nr++] = (struct frame){ .before = stack->opened,
						 .start = since,
						 .function = function_of(calls, function)->body,
						 .flags = FRAME_CUT };
	if (calls->observer->adopt && stack->context)
		calls->observer->adopt(calls, stack, stack->at);
}

/* The innermost frame from @floor up that is in the function, or NONE. */
static size_t find_function(const struct calls *calls, const struct stack *stack, u32 function,
			    size_t floor)
{
	u32 body = function_of(calls, function)->body;

	for (size_t i = stack->nr; i-- > floor;) {
		if (function_of(calls, stack->at[i].function)->body == body)
			return i;
	}
	return NONE;
}

/* How many frames a return to @site would leave, or NONE. */
static size_t find_site(const struct stack *stack, u64 site, size_t reach)
{
	for (size_t i = stack->nr; i-- > stack->nr - MIN(stack->nr, reach);) {
		if (stack->at[i].site == site)
			return base_of(stack, i);
	}
	return NONE;
}

/*
 * A function that jumps to another stays below it, as the source has it. So that the depth is
 * bounded, stubs give way, as does an earlier visit to the same function.
 */
static void tail_call(struct calls *calls, struct stack *stack, u32 function)
{
	size_t base = top_base(stack), depth = stack->nr;
	struct frame called = stack->at[base];

	if (depth - base > MAX_TAILS ||
	    function_of(calls, stack_top(stack)->function)->traits & FUNCTION_STUB)
		depth--;
	for (size_t i = base; i < depth; i++) {
		if (stack->at[i].function == function)
			depth = i;
	}
	if (depth < stack->nr)
		calls->edge = stack->at[depth].edge;
	unwind(calls, stack, depth, 0);
	push(calls, stack, function, called.site,
	     depth > base ? FRAME_TAIL : called.flags & ~FRAME_CUT);
}

static struct stack *switch_to(struct calls *calls, struct stack *from, struct stack *to)
{
	to->now += stack_moment(calls, from) - stack_moment(calls, to);
	from->parked = ++calls->nr_parked;
	return to->thread->stack = to;
}

/* Keeps the stack in case control comes back to it, and goes on with an empty one. */
static struct stack *switch_to_new(struct calls *calls, struct stack *stack,
				   const struct step *step)
{
	struct thread *thread = stack->thread;
	struct stack *spare = NULL;

	for (size_t i = 0; i < thread->stacks.nr && (!spare || spare->nr); i++) {
		struct stack *other = thread->stacks.at[i];

		if (other != stack && (!spare || !other->nr || other->parked < spare->parked))
			spare = other;
	}
	if ((!spare || spare->nr) && thread->stacks.nr < CALLS_MAX_STACKS)
		spare = stack_new(calls, thread);
	if (!spare)
		return NULL;
	stack_drop(calls, spare);
	switch_to(calls, stack, spare);
	start(calls, spare, step->function, step->entry, step->entry);
	return spare;
}

static bool same_calls(const struct stack *a, const struct stack *b, size_t depth)
{
	for (size_t i = depth - MIN(depth, AMBIGUITY_REACH); i < depth; i++) {
		if (a->at[i].site != b->at[i].site || a->at[i].function != b->at[i].function)
			return false;
	}
	return true;
}

struct sleeper {
	struct stack *stack; /* of those that wait at the site, the one that has waited longest */
	size_t depth;
	u32 count;
	bool alike;
};

static struct sleeper find_sleeper(const struct stack *stack, u64 site)
{
	const struct thread *thread = stack->thread;
	struct sleeper found = { .alike = true };

	for (size_t i = 0; i < thread->stacks.nr && found.alike; i++) {
		struct stack *other = thread->stacks.at[i];
		size_t depth = other == stack ? NONE : find_site(other, site, PARKED_REACH);

		if (depth == NONE)
			continue;
		if (found.count++)
			found.alike = depth == found.depth && same_calls(other, found.stack, depth);
		if (!found.stack || other->parked < found.stack->parked)
			found.stack = other;
		found.depth = depth;
	}
	return found;
}

/* Among stacks that look alike the choice shows nowhere, but in the length of their calls. */
static struct stack *wake(struct calls *calls, struct stack *from, struct sleeper sleeper)
{
	struct stack *stack = switch_to(calls, from, sleeper.stack);
	bool exact = top_base(stack) == sleeper.depth;

	stack_settle(calls, stack);
	for (size_t i = 1; sleeper.count > 1 && i <= MIN(stack->nr, AMBIGUITY_REACH); i++)
		stack->at[stack->nr - i].flags |= FRAME_CUT;
	unwind(calls, stack, sleeper.depth, exact ? 0 : FRAME_CUT);
	return stack;
}

/*
 * Control has come down in a function that is on the stack, as after longjmp() or a throw. If it is
 * there several times, only what lies up to the outermost of them is known.
 */
static bool land(struct calls *calls, struct stack *stack, u32 function)
{
	size_t inner = find_function(calls, stack, function, 0), outer = inner;
	u32 body = function_of(calls, function)->body;

	if (inner == NONE)
		return false;
	if (inner < top_base(stack)) {
		for (size_t i = inner; i-- > inner - MIN(inner, AMBIGUITY_REACH);) {
			if (function_of(calls, stack->at[i].function)->body == body)
				outer = i;
		}
	}
	unwind(calls, stack, inner + 1, 0);
	if (outer == inner)
		return true;
	unwind(calls, stack, outer + 1, FRAME_CUT);
	push(calls, stack, FUNCTION_UNCERTAIN, 0, FRAME_CUT);
	push(calls, stack, body, 0, FRAME_CUT);
	return true;
}

/* A return from a frame that does not know its caller, or from a signal handler. */
static bool return_blindly(struct calls *calls, struct stack *stack, const struct step *step)
{
	size_t base = top_base(stack);
	struct frame called = stack->at[base];
	u32 body = function_of(calls, step->function)->body;

	if (called.site && !(called.flags & FRAME_SIGNAL))
		return false;
	if (!base) {
		adopt(calls, stack, body);
		return true;
	}
	unwind(calls, stack, base, 0);
	push(calls, stack, body, called.site, called.site ? FRAME_RESTORER : FRAME_CUT);
	return true;
}

static bool return_to_site(struct calls *calls, struct stack *stack, u64 site, size_t reach)
{
	size_t depth = find_site(stack, site, reach);

	if (depth != NONE)
		unwind(calls, stack, depth, 0);
	return depth != NONE;
}

/* Control is somewhere that no call or return explains. */
static struct stack *leap(struct calls *calls, struct stack *stack, const struct step *step)
{
	bool switching = step->type == STEP_SWITCH, returning = step->returns && !switching;
	struct sleeper sleeper;

	if (!switching && return_to_site(calls, stack, step->site, AMBIGUITY_REACH))
		return stack;
	sleeper = find_sleeper(stack, step->site);
	if (sleeper.count && sleeper.alike) {
		struct stack *woken = wake(calls, stack, sleeper);

		/* It was only a stand-in for the one that has now been recognised. */
		if (returning && !top_base(stack))
			stack_drop(calls, stack);
		return woken;
	}
	if (switching && !sleeper.count && return_to_site(calls, stack, step->site, 1))
		return stack;
	if (returning && return_blindly(calls, stack, step))
		return stack;
	if (!switching && !sleeper.count && !step->entry && land(calls, stack, step->function))
		return stack;
	return switch_to_new(calls, stack, step);
}

static struct stack *jump(struct calls *calls, struct stack *stack, const struct step *step)
{
	const struct frame *top = stack_top(stack);
	size_t found =
		step->entry ? NONE : find_function(calls, stack, step->function, top_base(stack));

	if (step->indirect && top->site == step->site)
		unwind(calls, stack, top_base(stack), 0);
	else if (found != NONE)
		unwind(calls, stack, found + 1, 0);
	else if (step->entry || !step->indirect ||
		 function_of(calls, top->function)->traits & FUNCTION_STUB ||
		 function_of(calls, step->function)->traits & FUNCTION_COLD)
		tail_call(calls, stack, step->function);
	else
		return leap(calls, stack, step);
	return stack;
}

static bool resumes_at(u64 site, u64 expected)
{
	return site == expected || site == expected - SYSCALL_SIZE;
}

/* Code goes on after time in the kernel, or outside the address filters. */
static struct stack *resume(struct calls *calls, struct stack *stack, const struct step *step,
			    u64 expected)
{
	size_t base = top_base(stack);

	if (resumes_at(step->site, expected))
		return stack;
	if (stack->at[base].flags & FRAME_RESTORER) {
		expected = stack->at[base].site;
		unwind(calls, stack, base, 0);
		if (resumes_at(step->site, expected))
			return stack;
	}
	if (!step->entry)
		return leap(calls, stack,
			    &(struct step){ step->site, step->function, .type = STEP_JUMP });
	push(calls, stack, step->function, expected, FRAME_SIGNAL);
	return stack;
}

static struct stack *leave_kernel(struct calls *calls, struct stack *stack, const struct step *step)
{
	size_t depth = top_base(stack);
	u64 expected;

	while (depth && function_of(calls, stack->at[depth - 1].function)->traits & FUNCTION_KERNEL)
		depth = base_of(stack, depth - 1);
	if (!depth) {
		adopt(calls, stack, step->function);
		return stack;
	}
	expected = stack->at[depth].site;
	unwind(calls, stack, depth, 0);
	return resume(calls, stack, step, expected);
}

static struct stack *begin(struct calls *calls, struct stack *stack, const struct step *step)
{
	struct thread *thread = stack->thread;
	u64 expected = thread->resume;
	/* With address filters, whatever calls the first function is meant to be left out. */
	bool rooted = thread->fresh || (step->entry && calls->recording->filter && !calls->gaps);

	calls->source->tracing = true;
	thread->resume = 0;
	if (stack->nr && expected)
		return resume(calls, stack, step, expected);
	stack_drop(calls, stack);
	start(calls, stack, step->function, rooted && step->entry, rooted);
	return stack;
}

/* The function returns or jumps to code that is not traced. */
static void exit_trace(struct calls *calls, struct stack *stack, const struct step *step)
{
	size_t base = top_base(stack);
	struct thread *thread = stack->thread;

	thread->resume = stack->at[base].site;
	unwind(calls, stack, base, step->returns ? 0 : FRAME_CUT);
	if (!base) {
		stack_drop(calls, stack);
		thread->fresh = step->returns;
	}
}

struct stack *stack_move(struct calls *calls, struct stack *stack, const struct step *step)
{
	switch (step->type) {
	case STEP_PASS:
	case STEP_JUMP:
		return jump(calls, stack, step);
	case STEP_BEGIN:
		return begin(calls, stack, step);
	case STEP_RESUME:
		return leave_kernel(calls, stack, step);
	case STEP_RETURN:
	case STEP_SWITCH:
		return leap(calls, stack, step);
	case STEP_PAUSE:
		stack->thread->resume = step->site;
		break;
	case STEP_EXIT:
		exit_trace(calls, stack, step);
		break;
	default:
		break;
	}
	calls->source->tracing = false;
	return stack;
}
