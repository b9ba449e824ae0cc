// SPDX-License-Identifier: MIT
/* Quick decoding: the addresses in the packets become samples, and no code is read. */
#include "pt/walk.h"

void walk_quick_sample(struct pt_walker *w, u64 address)
{
	w->address = address;
	walk_event(w, (struct pt_event){ .type = PT_EVENT_SAMPLE, .ip = address, .payload = 1 });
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
	u64 from = w->address;

	walk_quick_sample(w, from);
	add_branch(w, from, ip,
		   PT_ASYNC | (ip.compression ? PT_CALL | PT_INTERRUPT : 0) |
			   (ends || !ip.compression ? PT_TRACE_END : 0));
}

void walk_quick(struct pt_walker *w, enum pt_token type, struct walk_ip ip)
{
	bool interrupted = w->state == PT_INTERRUPTED;

	if (w->rules->quick > 1)
		return;
	if (type == PT_TOKEN_FUP) {
		if (!ip.compression)
			return;
		w->address = ip.address;
		if (w->state == PT_ON && !w->bound.alone)
			w->state = PT_INTERRUPTED;
		else
			walk_quick_sample(w, ip.address);
		walk_bound_events(w, ip.address);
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
