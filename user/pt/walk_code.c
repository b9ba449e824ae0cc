// SPDX-License-Identifier: MIT
/* Follows blocks from one to the next, and keeps the return stack. */
#include "pt/walk.h"

u32 pt_walker_block(struct pt_walker *w, u64 address)
{
	struct pt_target *target = &w->caches->targets[pt_target_slot(address)];
	u32 block;

	if (target->address == address && target->context == w->context)
		return target->block;
	block = pt_code_find_block(w->code, &w->caches->shapes, w->space,
				   w->space->locate(w->space, address), w->mode);
	if (block)
		*target = (struct pt_target){ address, w->context, block };
	else
		walk_out_of_memory(w);
	return block;
}

u64 pt_walker_address(const struct pt_walker *w)
{
	/* Outcomes from after the block's branch show that the flow got that far. */
	if (w->nr_held && *w->stack.top)
		return space_address(w->space, pt_block_last(walk_current(w)));
	return *w->stack.top ? space_address(w->space, walk_current(w)->start) : w->address;
}

void walk_enter(struct pt_walker *w, u64 address)
{
	*w->stack.top = pt_walker_block(w, address) ?: PT_BLOCK_STALE;
	w->state = PT_ON;
	w->step.impure = true;
}

void walk_leave(struct pt_walker *w, enum pt_state state, u64 address)
{
	*w->stack.top = 0;
	w->state = state;
	w->address = address;
	w->step.impure = true;
}

/* Block numbers hold for one space and mode, so those in use go back to being addresses. */
void walk_change(struct pt_walker *w, const struct space *space, u8 mode)
{
	u64 address;

	if (space == w->space && mode == w->mode)
		return;
	address = *w->stack.top ? space_address(w->space, walk_current(w)->start) : 0;
	pt_stack_detach(&w->stack, w->code, w->space);
	w->space = space;
	w->mode = mode;
	w->context = space->id * PT_MODES + mode;
	if (*w->stack.top)
		walk_enter(w, address);
}

static struct location relative_target(const struct pt_block *block, bool taken)
{
	struct location to = pt_block_last(block);

	to.offset += block->size + (taken ? (s64)block->displacement : 0);
	return to;
}

static bool region_has(struct location at)
{
	size_t size;

	return at.region->code(at.region, at.offset, &size);
}

struct location walk_target(const struct pt_walker *w, const struct pt_block *block, bool taken)
{
	struct location to = relative_target(block, taken);
	u64 address;

	if (region_has(to))
		return to;
	address = space_address(w->space, to);
	return w->space->locate(w->space, pt_mode_bits(block->mode) == 64 ? address : (u32)address);
}

struct pt_edge walk_edge(const struct pt_block *block, bool taken, struct location to)
{
	return (struct pt_edge){
		.from = pt_block_last(block),
		.to = to,
		.lead = block->lead,
		.instructions = block->instructions,
		.flags = taken ? block->flags : pt_mode_flags(block->mode),
		.size = block->size,
		.bits = pt_mode_bits(block->mode),
		.indirect = block->exit == PT_EXIT_RETURN || block->exit == PT_EXIT_INDIRECT,
		.conditional = block->exit == PT_EXIT_CONDITIONAL,
	};
}

/* Links the way out unless it is taken already, and gives the edge's number if it is listed. */
static u32 connect(struct pt_walker *w, struct pt_block *block, bool taken, u32 next, bool lasting)
{
	struct pt_edge edge = walk_edge(block, taken, pt_code_block(w->code, next)->start);
	/* A call only falls through by way of its return. */
	bool listed = (taken || !(block->traits & PT_BLOCK_PUSHES)) && walk_lists_edge(w, &edge);

	if (lasting && !pt_code_next(block, taken)) {
		if (!pt_code_link(w->code, block, taken, next, listed ? &edge : NULL))
			walk_out_of_memory(w);
		if (pt_code_next(block, taken) == next)
			return block->edge[taken];
	}
	return listed ? walk_number_edge(w, &edge) : 0;
}

/* A block links to one target. Most others, return addresses above all, have one source. */
static u32 indirect_edge(struct pt_walker *w, struct pt_block *block, u32 next)
{
	u64 *arrival = &pt_code_block(w->code, next)->arrival, known;
	u64 source = block - w->code->blocks;
	u32 edge;

	if (pt_code_next(block, true) == next)
		return block->edge[true];
	known = __atomic_load_n(arrival, __ATOMIC_ACQUIRE);
	if (known >> 32 == source)
		return known;
	edge = connect(w, block, true, next, true);
	__atomic_store_n(arrival, source << 32 | edge, __ATOMIC_RELEASE);
	return edge;
}

/* The block that a direct branch, or falling through, leads to the first time. */
static __attribute__((noinline)) u32 discover(struct pt_walker *w, struct pt_block *block,
					      bool taken, u32 *edge)
{
	/* What lies outside the region differs from one space to the next. */
	struct location to = relative_target(block, taken);
	bool lasting = region_has(to);
	u32 next = pt_code_find_block(w->code, &w->caches->shapes, w->space,
				      lasting ? to : walk_target(w, block, taken), block->mode);

	if (!lasting)
		w->step.impure = true;
	if (next)
		*edge = connect(w, block, taken, next, lasting);
	else
		walk_out_of_memory(w);
	return next;
}

static inline u32 successor(struct pt_walker *w, struct pt_block *block, bool taken, u32 *edge)
{
	u32 next = pt_code_next(block, taken);

	if (unlikely(!next))
		return discover(w, block, taken, edge);
	*edge = block->edge[taken];
	return next;
}

void walk_push_or_pop(struct pt_walker *w, struct pt_block *block)
{
	u32 unused;

	if (block->traits & PT_BLOCK_PUSHES) {
		*w->stack.top++ = successor(w, block, false, &unused);
	} else if (block->exit == PT_EXIT_RETURN) {
		w->stack.top--;
		w->step.low = MIN(w->step.low, w->stack.top);
	} else {
		return;
	}
	if (unlikely(pt_stack_near_edge(&w->stack, w->stack.top))) {
		pt_stack_recentre(&w->stack);
		w->step.impure = true;
	}
}

static void arrive(struct pt_walker *w, struct pt_block *block, u32 next)
{
	walk_push_or_pop(w, block);
	*w->stack.top = next;
	if (w->rules->switch_address && pt_code_block(w->code, next)->traits & PT_BLOCK_SWITCH &&
	    !(block->flags & PT_INTERRUPT))
		walk_switch_event(w, PT_SWITCH_REACHED);
}

static void start_ptwrite(struct pt_walker *w)
{
	w->step.impure = true;
	if (!(w->rules->events & 1U << PT_EVENT_PTWRITE))
		return;
	walk_event(w, (struct pt_event){ .type = PT_EVENT_PTWRITE, .ip = pt_walker_address(w) });
	if (!w->chunk->failed) {
		w->ptwrite_event = w->flow->events.nr - 1;
		w->ptwrite_bits = 64;
	}
}

void walk_follow(struct pt_walker *w, struct pt_block *block, bool taken)
{
	u32 edge = 0, next = successor(w, block, taken, &edge);

	w->instructions += block->instructions;
	walk_list_edge(w, edge, taken ? block->flags : pt_mode_flags(block->mode));
	if (block->exit != PT_EXIT_DIRECT) {
		*w->stack.top = next;
		return;
	}
	arrive(w, block, next);
	if (unlikely(block->traits & PT_BLOCK_PTWRITE))
		start_ptwrite(w);
}

/* Takes a branch whose target the trace or the return stack gave. */
void walk_jump(struct pt_walker *w, struct pt_block *block, u32 next)
{
	u32 edge = 0;

	w->instructions += block->instructions;
	if (unlikely(block->traits & PT_BLOCK_KERNEL) &&
	    !(pt_code_block(w->code, next)->traits & PT_BLOCK_KERNEL))
		walk_estimate_time(w);
	if (walk_lists(w, block->flags))
		edge = indirect_edge(w, block, next);
	walk_list_edge(w, edge, block->flags);
	arrive(w, block, next);
}

/* Would tracing be off after this way out of @block? */
bool walk_leaves_filter(const struct pt_walker *w, const struct pt_block *block, bool taken,
			struct walk_ip ip)
{
	const struct pt_rules *rules = w->rules;
	u64 address;

	if (!ip.compression && !rules->filtered_out)
		return false;
	address = space_address(w->space, walk_target(w, block, taken));
	if (ip.compression)
		return address == ip.address;
	return rules->filtered_out(rules->filters, w->space, address);
}

static bool at_goal(const struct pt_walker *w, const struct pt_block *block, struct walk_goal *goal)
{
	if (goal->type == GOAL_INSTRUCTION) {
		goal->index = pt_block_index(block, &w->caches->shapes, goal->at);
		return goal->index >= 0;
	}
	return block->exit == PT_EXIT_DIRECT && walk_leaves_filter(w, block, true, goal->ip);
}

/*
 * Finds a cycle among jumps that use no packet. It compares each target with one that it keeps,
 * and keeps each a jump longer than the one before, so it needs no list.
 */
struct loop_check {
	u32 jumps, kept, period, left;
};

static bool never_ends(struct loop_check *check, u32 block, u32 max_loops)
{
	if (!check->jumps++)
		return false;
	if (check->jumps - 1 > max_loops || block == check->kept)
		return true;
	if (check->left <= 1) {
		check->kept = block;
		check->left = ++check->period;
	} else {
		check->left--;
	}
	return false;
}

/* Without MTC the clock can stand still while a program maps code and runs it. */
static bool catch_up_with_mapping(struct pt_walker *w, const struct pt_block *block,
				  struct walk_goal *goal)
{
	const struct pt_chunk *chunk = w->chunk;
	u64 tsc;

	if (w->rules->has_mtc || block->start.region || !chunk->mapped_later ||
	    w->watch.until == UINT64_MAX)
		return false;
	tsc = chunk->mapped_later(chunk, w->watch.until - 1, block->start.offset);
	if (!tsc)
		return false;
	walk_look_up_space(w, tsc);
	if (goal && goal->type == GOAL_INSTRUCTION && !goal->at.region)
		goal->at = w->space->locate(w->space, goal->at.offset);
	return true;
}

struct pt_block *walk_run(struct pt_walker *w, struct walk_goal *goal)
{
	struct loop_check check = { 0 };

	while (likely(*w->stack.top)) {
		struct pt_block *block = walk_current(w);
		u32 edge, next;

		if (unlikely(goal) && at_goal(w, block, goal))
			return block;
		if (block->exit == PT_EXIT_NO_CODE) {
			if (catch_up_with_mapping(w, block, goal))
				continue;
			walk_error(w, PT_ERROR_NO_CODE, pt_walker_address(w), "no code here");
			break;
		}
		if (block->exit >= PT_EXIT_CONDITIONAL)
			return block;
		if (block->exit == PT_EXIT_DIRECT) {
			next = successor(w, block, true, &edge);
			if (unlikely(never_ends(&check, next, w->rules->max_loops))) {
				w->instructions += block->instructions;
				*w->stack.top = next;
				walk_error(w, PT_ERROR_LOOP, pt_walker_address(w),
					   "too many jumps without a packet");
				break;
			}
		}
		walk_follow(w, block, block->exit == PT_EXIT_DIRECT);
	}
	return NULL;
}
