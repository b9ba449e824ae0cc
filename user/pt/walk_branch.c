// SPDX-License-Identifier: MIT
/* The packets that steer the flow: TNT, TIP, FUP, TIP.PGE and TIP.PGD. */
#include "pt/errata.h"
#include "pt/walk.h"

/* A step ends once this many calls are open, which leaves its entry room for a few more. */
#define STEP_CALLS 4

#define TNT_MAX 47 /* outcomes in a packet */
#define REACH_BLOCKS 1024

static const struct location nowhere;

static struct location locate(const struct pt_walker *w, struct walk_ip ip)
{
	return ip.compression ? w->space->locate(w->space, ip.address) : nowhere;
}

static void mismatch(struct pt_walker *w, const char *reason)
{
	walk_error(w, PT_ERROR_MISMATCH, pt_walker_address(w), reason);
}

/* The block ran, but its branch does not fit the packet. */
static void wrong_branch(struct pt_walker *w, const struct pt_block *block, const char *reason)
{
	struct pt_edge edge = walk_edge(block, false, nowhere);

	edge.conditional = false;
	w->step.impure = true;
	w->instructions += block->instructions;
	walk_add_edge(w, &edge);
	walk_leave(w, PT_LOST, space_address(w->space, edge.from));
	if (reason)
		mismatch(w, reason);
}

static bool is_lost(const struct pt_walker *w)
{
	return w->state == PT_LOST || w->state == PT_LOST_CODE;
}

void walk_begin(struct pt_walker *w, u64 address, u16 flags)
{
	struct pt_edge edge = { .indirect = true };

	/* The packet that ended tracing may have been lost. */
	if (w->state == PT_ON)
		walk_catch_up(w);
	walk_leave(w, PT_OFF, address);
	flags |= walk_apply_mode(w) | PT_BRANCH | PT_TRACE_BEGIN;
	walk_enter(w, address);
	walk_events_with(w, 0, address, flags, false);
	walk_consume(w);
	if (address < w->rules->kernel_start)
		walk_estimate_time(w);
	edge.to = walk_current(w)->start;
	edge.bits = pt_mode_bits(w->mode);
	edge.flags = flags;
	walk_add_edge(w, &edge);
	walk_switch_event(w, PT_SWITCH_TRACE_BEGIN);
}

static bool has_code(struct pt_walker *w, u64 address)
{
	return pt_code_block(w->code, pt_walker_block(w, address))->instructions;
}

/*
 * Takes up the flow at the first address after an error. Once code is missing, the short addresses
 * of jumps inside it would only repeat the error.
 */
static bool resume(struct pt_walker *w, struct walk_ip ip, u16 flags)
{
	bool whole = ip.compression == PT_IP_EXTEND_48 || ip.compression == PT_IP_FULL;

	w->lost_tokens++;
	if (!ip.compression || (w->state == PT_LOST_CODE && !whole && !has_code(w, ip.address)))
		return false;
	walk_begin(w, ip.address, flags);
	return true;
}

/* Ends @edge, whose instructions are counted, at @ip, with whatever else changes there. */
static void transfer(struct pt_walker *w, struct pt_edge *edge, struct walk_ip ip, bool ends)
{
	u64 from = space_address(w->space, edge->from);
	bool guest = w->next_guest, interrupted = w->state == PT_INTERRUPTED;

	if (guest || !ip.compression) {
		ends = true;
		ip = (struct walk_ip){ 0 };
	}
	walk_consume(w);
	walk_leave(w, guest ? PT_GUEST : PT_OFF, ip.compression ? ip.address : from);
	edge->to = locate(w, ip);
	edge->flags &= ~PT_INTR_DISABLE;
	edge->flags |= walk_apply_mode(w) & ~PT_IN_TX;
	if (ends)
		edge->flags |= PT_TRACE_END;
	if (edge->flags & PT_ASYNC && ip.compression)
		edge->flags |= PT_CALL | PT_INTERRUPT;
	walk_events_with(w, from, ip.compression ? ip.address : 0, edge->flags, interrupted);
	if (from >= w->rules->kernel_start && ip.compression && ip.address < w->rules->kernel_start)
		walk_estimate_time(w);
	walk_add_edge(w, edge);

	if (ends && w->rules->ticks &&
	    !array_push(&w->flow->stops, (struct pt_stop){ w->instructions, w->flow->ticks.nr }))
		walk_out_of_memory(w);
	if (!ends)
		walk_enter(w, ip.address);
	else if (!ip.compression)
		walk_switch_event(w, PT_SWITCH_TRACE_END);
	if (guest)
		walk_event(w, (struct pt_event){ .type = PT_EVENT_GUEST, .ip = from });
}

static void transfer_from(struct pt_walker *w, struct pt_block *block, bool taken,
			  struct walk_ip ip, bool ends)
{
	struct pt_edge edge = walk_edge(block, taken, nowhere);

	edge.flags |= PT_BRANCH;
	w->instructions += block->instructions;
	walk_push_or_pop(w, block);
	transfer(w, &edge, ip, ends);
}

static void note_ptwrite_bit(struct pt_walker *w, bool bit)
{
	u64 *payload = &w->flow->events.at[w->ptwrite_event].payload;

	*payload = *payload << 1 | bit;
	w->ptwrite_bits--;
}

static void compressed_return(struct pt_walker *w, struct pt_block *block, bool taken)
{
	size_t slot = w->stack.top - 1 - w->stack.slots;
	u32 next = w->stack.slots[slot];

	if (!taken) {
		wrong_branch(w, block, "a return was not taken");
	} else if (!next) {
		/* An earlier error hid the call. That is no new one. */
		wrong_branch(w, block, w->stack_lost ? NULL : "a compressed return has no call");
	} else {
		if (next == PT_BLOCK_STALE) {
			next = pt_walker_block(w, w->stack.addresses[slot]);
			w->step.impure = true;
		}
		walk_consume(w);
		walk_jump(w, block, next);
	}
}

/* A step's key holds a return address only if the step starts at that return. */
static bool returns_past_step(const struct pt_walker *w, const struct pt_block *block)
{
	return block->exit == PT_EXIT_RETURN && w->stack.top == w->step.low &&
	       w->instructions != w->step.instructions;
}

/* Uses the low @count bits of @bits, highest first. Returns how many a step left unused. */
static unsigned int take_outcomes(struct pt_walker *w, u64 bits, unsigned int count, bool may_stop)
{
	for (; count; count--) {
		bool taken = bits >> (count - 1) & 1;
		struct pt_block *block;

		if (may_stop && w->stack.top - w->step.low >= STEP_CALLS)
			return count;
		block = walk_run(w, NULL);
		if (!block)
			break;

		if (likely(block->exit == PT_EXIT_CONDITIONAL)) {
			if (unlikely(w->ptwrite_bits))
				note_ptwrite_bit(w, taken);
			walk_consume(w);
			walk_follow(w, block, taken);
		} else if (block->exit == PT_EXIT_RETURN) {
			if (returns_past_step(w, block)) {
				if (may_stop)
					return count;
				w->step.impure = true;
			}
			compressed_return(w, block, taken);
		} else {
			/* The CPU may send a TIP after the TNT that was filling when it was due. */
			w->held = bits;
			w->nr_held = count;
			break;
		}
	}
	return 0;
}

/* Returns 0, or a token of the outcomes that a step left unused. */
u8 walk_outcomes(struct pt_walker *w, u8 token)
{
	unsigned int count = 30 - __builtin_clz(token), left;
	u8 bits = token >> 1 & ((1 << count) - 1);

	if (unlikely(w->state != PT_ON)) {
		if (w->state == PT_OFF || w->state == PT_INTERRUPTED)
			mismatch(w, "a TNT came where no branch could");
		w->lost_tokens += w->state != PT_GUEST;
		return 0;
	}
	if (unlikely(w->nr_held)) {
		w->held = w->held << count | bits;
		w->nr_held += count;
		if (w->nr_held > TNT_MAX)
			wrong_branch(w, walk_current(w), "an indirect branch has no TIP");
		return 0;
	}
	left = take_outcomes(w, bits, count, w->step.active);
	return left ? (1 << left | (bits & ((1 << left) - 1))) << 1 : 0;
}

static void indirect_branch(struct pt_walker *w, struct walk_ip ip)
{
	struct pt_block *block = walk_run(w, NULL);
	unsigned int held = w->nr_held;
	u32 next;

	if (!block)
		return;
	if (block->exit == PT_EXIT_CONDITIONAL) {
		wrong_branch(w, block, "a conditional branch came before the TIP's");
		return;
	}
	w->nr_held = 0;
	if (likely(ip.compression && w->mode == w->next_mode && !w->next_guest)) {
		next = pt_walker_block(w, ip.address);
		walk_consume(w);
		walk_jump(w, block, next);
	} else {
		transfer_from(w, block, true, ip, false);
	}
	if (held && w->state == PT_ON)
		take_outcomes(w, w->held, held, false);
}

void walk_tip(struct pt_walker *w, struct walk_ip ip)
{
	if (w->state == PT_ON)
		indirect_branch(w, ip);
	else if (w->state == PT_INTERRUPTED)
		transfer(w, &w->cut, ip, false);
	else if (w->state == PT_OFF)
		mismatch(w, "a TIP came while tracing was off");
	else if (!w->next_guest)
		resume(w, ip, 0);
}

/* The trace breaks off where a deferred TIP was due. Its branch did run. */
void walk_abandon_deferred(struct pt_walker *w)
{
	if (w->nr_held)
		wrong_branch(w, walk_current(w), NULL);
	w->nr_held = 0;
}

/* Packets other than TNT and TIP come only after every deferred TIP. */
static bool nothing_deferred(struct pt_walker *w)
{
	if (!w->nr_held)
		return true;
	wrong_branch(w, walk_current(w), "an indirect branch has no TIP");
	return false;
}

/* Goldmont can give the address after an indirect branch that did not complete. */
static bool fup_is_late(const struct pt_walker *w, const struct pt_block *block, u64 address)
{
	return pt_errata(w->rules->config.cpu) & PT_FUP_NEXT_IP &&
	       block->exit != PT_EXIT_CONDITIONAL &&
	       address == space_address(w->space, pt_block_last(block)) + block->size;
}

/* Walks up to the instruction at @address, and leaves in w->cut the part of its block that ran. */
bool walk_reach(struct pt_walker *w, u64 address)
{
	struct walk_goal goal = { .type = GOAL_INSTRUCTION };
	struct pt_block *block;

	goal.at = w->space->locate(w->space, address);
	block = nothing_deferred(w) ? walk_run(w, &goal) : NULL;
	if (!block)
		return false;
	if (goal.index < 0) {
		if (!fup_is_late(w, block, address)) {
			wrong_branch(w, block, "a branch came before the FUP's address");
			return false;
		}
		goal.at = pt_block_last(block);
		goal.index = block->instructions - 1;
	}
	w->instructions += goal.index;
	w->cut = (struct pt_edge){
		.from = goal.at,
		.lead = goal.at.offset - block->start.offset,
		.instructions = goal.index,
		.flags = pt_mode_flags(w->mode),
		.bits = pt_mode_bits(w->mode),
	};
	return true;
}

/* Gives the instructions in w->cut an edge of their own. */
static void list_cut(struct pt_walker *w)
{
	struct pt_edge edge = w->cut;

	if (edge.instructions && walk_lists(w, edge.flags) && !w->rules->decisions_only) {
		edge.to = edge.from;
		edge.from = pt_block_instruction(walk_current(w), edge.instructions - 1);
		edge.size = edge.to.offset - edge.from.offset;
		edge.lead -= edge.size;
		walk_add_edge(w, &edge);
	}
	w->cut.lead = w->cut.instructions = 0;
}

/* After walk_reach(): nothing interrupted the flow there, so it goes on. */
void walk_settle(struct pt_walker *w, u64 address)
{
	list_cut(w);
	walk_enter(w, address);
}

/* Whether the code leads to @address with no branch that needs a packet. Nothing is walked. */
static bool within_reach(struct pt_walker *w, u64 address)
{
	struct location goal = w->space->locate(w->space, address);
	const struct pt_block *block = walk_current(w);

	for (int i = 0; i < REACH_BLOCKS; i++) {
		struct location next;

		if (pt_block_index(block, &w->caches->shapes, goal) >= 0)
			return true;
		if (block->exit >= PT_EXIT_CONDITIONAL)
			return false;
		next = walk_target(w, block, block->exit == PT_EXIT_DIRECT);
		block = pt_code_block(w->code, pt_walker_block(w, space_address(w->space, next)));
	}
	return true;
}

void walk_fup(struct pt_walker *w, struct walk_ip ip)
{
	if (!ip.compression || w->state == PT_GUEST)
		return;
	if (w->state == PT_INTERRUPTED)
		mismatch(w, "a FUP has no TIP");
	if (w->state == PT_OVERFLOWED && !w->bound.nr && !w->rules->no_branches) {
		walk_begin(w, ip.address, 0);
		return;
	}
	if (is_lost(w) && (!resume(w, ip, 0) || !has_code(w, ip.address)))
		return;
	if (w->state != PT_ON) {
		w->address = ip.address;
		walk_bound_events(w, ip.address);
		return;
	}

	/* The last branch before an abort may have been misreported, which shows only here. */
	if (w->bound.abort && pt_errata(w->rules->config.cpu) & PT_BDM64 && !w->nr_held &&
	    !within_reach(w, ip.address))
		walk_enter(w, ip.address);
	if (!walk_reach(w, ip.address))
		return;
	if ((w->bound.alone || w->bound.mode) && !w->bound.abort) {
		walk_settle(w, ip.address);
		walk_bound_events(w, ip.address);
		return;
	}
	/* The instructions on the way keep the time from before the interrupt. */
	if (w->rules->instruction_times)
		walk_settle(w, space_address(w->space, w->cut.from));
	w->cut.flags &= ~PT_IN_TX;
	w->cut.flags |= PT_BRANCH | (w->bound.abort ? PT_TX_ABORT : PT_ASYNC);
	w->cut.indirect = true;
	walk_leave(w, PT_INTERRUPTED, ip.address);
}

void walk_pge(struct pt_walker *w, struct walk_ip ip)
{
	if (w->next_guest) {
		walk_abandon_deferred(w);
		if (w->state != PT_GUEST)
			walk_event(w, (struct pt_event){ .type = PT_EVENT_GUEST });
		walk_leave(w, PT_GUEST, 0);
	} else if (w->state == PT_LOST_CODE) {
		resume(w, ip, 0);
	} else if (ip.compression) {
		walk_abandon_deferred(w);
		walk_begin(w, ip.address, 0);
	}
}

/* Tracing ends at the first branch that needs a packet, or that leaves the address filters. */
static void end_at_branch(struct pt_walker *w, struct walk_ip ip)
{
	struct walk_goal goal = { .type = GOAL_FILTER_EDGE, .ip = ip };
	struct pt_block *block = nothing_deferred(w) ? walk_run(w, &goal) : NULL;
	bool taken = true;

	if (!block)
		return;
	if (block->exit == PT_EXIT_CONDITIONAL && !walk_leaves_filter(w, block, true, ip)) {
		taken = false;
		if (!walk_leaves_filter(w, block, false, ip)) {
			if (ip.compression || !w->rules->unknown_filters) {
				wrong_branch(w, block,
					     "a conditional branch came before the TIP.PGD's");
				return;
			}
			transfer_from(w, block, true, ip, true);
			return;
		}
	}
	if (block->exit <= PT_EXIT_CONDITIONAL)
		ip = (struct walk_ip){ space_address(w->space, walk_target(w, block, taken)),
				       PT_IP_FULL };
	transfer_from(w, block, taken, ip, true);
}

void walk_pgd(struct pt_walker *w, struct walk_ip ip)
{
	if (w->state == PT_ON)
		end_at_branch(w, ip);
	else if (w->state == PT_INTERRUPTED)
		transfer(w, &w->cut, ip, true);
	else if (is_lost(w) && resume(w, ip, PT_TRACE_END))
		walk_leave(w, PT_OFF, ip.address);
}
