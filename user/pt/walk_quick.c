// SPDX-License-Identifier: MIT
/* Quick decoding: the addresses in the packets become samples, and no code is read. */
#include "pt/walk.h"

static void sample(struct pt_walker *w, u64 address, u64 to, u16 flags)
{
	w->address = address;
	walk_event(w, (struct pt_event){ .type = PT_EVENT_SAMPLE,
					 .flags = flags,
					 .ip = address,
					 .to = to,
					 .payload = 1 });
}

void walk_quick_sample(struct pt_walker *w, u64 address)
{
	sample(w, address, 0, 0);
}

static void add_branch(struct pt_walker *w, u64 from, struct walk_ip to, u16 flags)
{
	struct pt_edge edge = { .flags = PT_ANY_EDGE | PT_BRANCH | flags, .indirect = true };

	edge.bits = pt_mode_bits(w->mode);
	if (from)
		edge.from = w->space->locate(w->space, from);
	if (to.compression)
		edge.to = w->space->locate(w->space, to.address);
	walk_consume(w);
	walk_add_edge(w, &edge);
	if (!to.compression)
		walk_switch_event(w, PT_SWITCH_TRACE_END);
	else if (!from)
		walk_switch_event(w, PT_SWITCH_TRACE_BEGIN);
}

static void end_interrupt(struct pt_walker *w, struct walk_ip ip, bool ends)
{
	u64 from = w->address, to = ip.compression ? ip.address : 0;
	u16 flags = PT_BRANCH | (ends || !to ? PT_TRACE_END : 0);

	if (w->bound.abort)
		flags |= PT_TX_ABORT;
	else
		flags |= PT_ASYNC | (to ? PT_CALL | PT_INTERRUPT : 0);
	sample(w, from, to, flags);
	walk_events_with(w, from, to, flags, true);
	add_branch(w, from, ip, flags);
}

static void take_fup(struct pt_walker *w, u64 address)
{
	bool begins_transaction = w->next_mode & ~w->mode & PT_MODE_IN_TX;

	w->address = address;
	if (w->state == PT_ON && (w->bound.abort || !(w->bound.alone || w->bound.mode))) {
		w->state = PT_INTERRUPTED;
		return;
	}
	if (w->state == PT_OVERFLOWED && !w->bound.nr) {
		w->state = PT_ON;
		add_branch(w, 0, (struct walk_ip){ address, PT_IP_FULL }, PT_TRACE_BEGIN);
	}
	sample(w, address, 0, begins_transaction ? PT_IN_TX : 0);
	walk_bound_events(w, address);
}

void walk_quick(struct pt_walker *w, enum pt_token type, struct walk_ip ip)
{
	bool interrupted = w->state == PT_INTERRUPTED;

	if (w->rules->quick > 1)
		return;
	if (type == PT_TOKEN_FUP) {
		if (ip.compression)
			take_fup(w, ip.address);
		return;
	}

	w->state = type == PT_TOKEN_PGD ? PT_OFF : PT_ON;
	walk_change(w, w->space, w->next_mode);
	if (interrupted && type != PT_TOKEN_PGE)
		end_interrupt(w, ip, type == PT_TOKEN_PGD);
	else if (ip.compression && type != PT_TOKEN_TIP)
		add_branch(w, 0, ip, PT_TRACE_BEGIN | (type == PT_TOKEN_PGD ? PT_TRACE_END : 0));
	if (ip.compression && (interrupted || type != PT_TOKEN_PGD))
		walk_quick_sample(w, ip.address);
}
