// SPDX-License-Identifier: MIT
/* Starts and ends a chunk, and hands each token to its handler. */
#include "pt/sync.h"
#include "pt/walk.h"

void pt_walker_start(struct pt_walker *w, struct pt_code *code, struct pt_caches *caches,
		     struct pt_chunk *chunk)
{
	struct pt_flow *flow = &chunk->flow;

	flow->edges.nr = flow->marks.nr = flow->events.nr = flow->ticks.nr = flow->stops.nr = 0;
	flow->walked.nr = 0;
	flow->data = chunk->data;
	flow->size = chunk->readable;
	chunk->lost_bytes = 0;
	chunk->failed = false;

	memset(w, 0, offsetof(struct pt_walker, stack));
	w->code = code;
	w->rules = code->rules;
	w->caches = caches;
	w->chunk = chunk;
	w->flow = flow;
	w->watch.now = w->watch.shown = chunk->tsc;
	w->block_start = w->trace_event_start = NO_OFFSET;
	pt_stack_clear(&w->stack, 0);
	w->step.low = w->stack.top;
	walk_look_up_space(w, chunk->tsc);
}

void pt_walker_start_scan(const struct pt_walker *w, struct pt_scanner *scanner,
			  struct pt_window *scratch)
{
	const struct pt_chunk *chunk = w->chunk;
	size_t psb;

	pt_scan_start(scanner, &w->rules->config, chunk->data, chunk->size, chunk->tsc,
		      chunk->timed);
	if (!chunk->timed || !w->rules->warm_clock || !chunk->history)
		return;
	psb = pt_previous_psb(chunk->data - chunk->history, chunk->history + chunk->size,
			      chunk->history);
	if (psb < chunk->history)
		pt_scan_warm(scanner, chunk->history - psb, scratch);
}

static void bad_packet(struct pt_walker *w, size_t offset)
{
	const struct pt_chunk *chunk = w->chunk;

	w->chunk->lost_bytes += pt_next_psb(chunk->data, chunk->size, offset) - offset;
	w->next_mode &= ~PT_MODE_IN_TX;
	walk_abandon_deferred(w);
	walk_error(w, PT_ERROR_BAD_PACKET, pt_walker_address(w), "these bytes are no packet");
}

static void take_address(struct pt_walker *w, u8 token, u64 address)
{
	struct walk_ip ip = { address, token >> 5 };
	enum pt_token type = token & PT_TOKEN_TYPE;

	if (w->rules->quick)
		walk_quick(w, type, ip);
	else if (type == PT_TOKEN_TIP)
		walk_tip(w, ip);
	else if (type == PT_TOKEN_FUP)
		walk_fup(w, ip);
	else if (type == PT_TOKEN_PGE)
		walk_pge(w, ip);
	else
		walk_pgd(w, ip);
}

bool pt_walker_take(struct pt_walker *w, struct pt_cursor *cursor)
{
	u8 token = *cursor->token++;

	if (token == PT_TOKEN_TIME) {
		pt_walker_time(w, cursor->time++);
		return true;
	}
	if (token == PT_TOKEN_OTHER) {
		walk_other(w, *cursor->ip++);
		return true;
	}
	if (unlikely(w->in_psb)) {
		/* The address in a PSB+ is read with the rest of it. */
		if ((token & PT_TOKEN_TYPE) == PT_TOKEN_FUP) {
			cursor->ip++;
			return true;
		}
		walk_end_psb(w);
	}

	if (token == PT_TOKEN_BAD) {
		bad_packet(w, *cursor->ip++);
	} else if (token & 1) {
		take_address(w, token, *cursor->ip++);
	} else if (!w->rules->quick) {
		token = walk_outcomes(w, token);
		if (token) {
			*--cursor->token = token;
			return false;
		}
	}
	w->bound.mode = false;
	return true;
}

static void tie_loose_ends(struct pt_walker *w)
{
	const struct pt_chunk *chunk = w->chunk;

	if (w->in_psb)
		walk_end_psb(w);
	if (chunk->readable > chunk->size)
		walk_up_to_psb(w, chunk->size);
	walk_abandon_deferred(w);
	if (w->ptwrite_bits)
		walk_error(w, PT_ERROR_EMULATED_PTWRITE, pt_walker_address(w),
			   "its value is cut short");
}

void pt_walker_finish(struct pt_walker *w)
{
	struct pt_chunk *chunk = w->chunk;

	if (!chunk->open)
		tie_loose_ends(w);
	walk_close_flow(w);

	chunk->instructions = w->instructions;
	chunk->branches = w->branches;
	if (w->lost_tokens)
		chunk->lost_bytes += (chunk->size - chunk->lost_bytes) * w->lost_tokens /
				     MAX(w->tokens, w->lost_tokens);
}
