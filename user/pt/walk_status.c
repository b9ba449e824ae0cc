// SPDX-License-Identifier: MIT
/* The packets that do not steer the flow: PSB+, modes, overflow, and those that report events. */
#include "pt/sync.h"
#include "pt/walk.h"

static bool packet_at(const struct pt_walker *w, size_t offset, struct pt_packet *packet)
{
	const struct pt_chunk *chunk = w->chunk;
	u8 item_size = 0;

	return offset < chunk->readable &&
	       pt_packet_parse(chunk->data + offset, chunk->readable - offset, &item_size, packet);
}

/* Each is asked for twice, at its start and at its end. */
static struct pt_psb read_psb(struct pt_walker *w, size_t offset, bool *tracing)
{
	struct pt_psb *psb = &w->last_read.psb;

	if (!psb->end || w->last_read.offset != offset) {
		*psb = pt_read_psb(w->chunk->data, w->chunk->readable, offset);
		w->last_read.offset = offset;
		w->last_read.tracing = !w->rules->no_branches &&
				       pt_psb_is_tracing(w->chunk->data, w->chunk->readable, psb);
	}
	*tracing = w->last_read.tracing;
	return *psb;
}

/* An emulated PTWRITE can have a PSB among its outcomes, and end in the next chunk. */
static void finish_ptwrite(struct pt_walker *w, size_t offset)
{
	u64 *payload = &w->flow->events.at[w->ptwrite_event].payload;
	struct pt_packet packet;

	for (; w->ptwrite_bits && packet_at(w, offset, &packet); offset += packet.size) {
		for (int i = packet.type == PT_PACKET_TNT ? packet.detail : 0; i && w->ptwrite_bits;
		     w->ptwrite_bits--)
			*payload = *payload << 1 | (packet.payload >> --i & 1);
	}
	if (w->ptwrite_bits)
		walk_error(w, PT_ERROR_EMULATED_PTWRITE, pt_walker_address(w),
			   "its value is cut short");
}

/* Everything up to a PSB's address ran before it. */
void walk_up_to_psb(struct pt_walker *w, size_t offset)
{
	bool tracing;
	struct pt_psb psb = read_psb(w, offset, &tracing);

	if (!tracing)
		walk_abandon_deferred(w);
	if (w->state == PT_INTERRUPTED)
		walk_error(w, PT_ERROR_MISMATCH, w->address, "a FUP has no TIP");
	else if (w->state != PT_ON || !tracing || w->rules->quick)
		return;
	else if (walk_reach(w, psb.ip))
		walk_settle(w, psb.ip);

	if (w->ptwrite_bits)
		finish_ptwrite(w, psb.end);
	if (w->state != PT_ON && tracing) {
		if (psb.has_tsc && w->chunk->timed)
			pt_walker_time(w,
				       &(struct pt_time){ pt_full_tsc(psb.tsc, w->watch.now), 0 });
		walk_begin(w, psb.ip, 0);
	}
}

/* Nothing from before a PSB matters after it, which is why a chunk can start there. */
static void start_psb(struct pt_walker *w, size_t offset)
{
	if (w->in_psb)
		walk_end_psb(w);
	walk_up_to_psb(w, offset);
	walk_leave(w, PT_OFF, 0);
	pt_stack_clear(&w->stack, 0);
	w->bound = (struct pt_bound){ 0 };
	w->nr_held = 0;
	w->ptwrite_bits = 0;
	w->stack_lost = false;
	w->next_guest = false;
	w->next_mode &= ~PT_MODE_IN_TX;
	w->in_psb = true;
	w->psb = offset;
	w->psb_ratio = 0;
}

static void report_ratio(struct pt_walker *w, u64 payload)
{
	walk_event(w, (struct pt_event){ .type = PT_EVENT_CBR,
					 .ip = pt_walker_address(w),
					 .payload = payload });
}

/* A PSB shows the time of its TSC packet, even if a CYC after that has moved the clock on. */
static void report_psb(struct pt_walker *w, const struct pt_psb *psb)
{
	const u64 now = w->watch.now, ip = psb->has_ip ? psb->ip : 0;

	if (psb->has_tsc && w->chunk->timed)
		w->watch.now = MIN(now, pt_full_tsc(psb->tsc, now));
	walk_event(w, (struct pt_event){ .type = PT_EVENT_PSB,
					 .ip = ip,
					 .payload = w->chunk->offset + w->psb });
	if (w->psb_ratio)
		report_ratio(w, w->psb_ratio);
	if (w->rules->quick && psb->has_ip)
		walk_quick_sample(w, ip);
	w->watch.pending |= w->watch.now != now;
	w->watch.now = now;
}

void walk_end_psb(struct pt_walker *w)
{
	bool tracing;
	struct pt_psb psb = read_psb(w, w->psb, &tracing);
	u64 ip = psb.has_ip ? psb.ip : 0;
	struct pt_packet next;

	w->in_psb = false;
	walk_change(w, w->space, w->next_mode);
	if (w->next_guest)
		walk_leave(w, PT_GUEST, 0);
	else if (tracing && !w->rules->quick)
		walk_enter(w, ip);
	else
		walk_leave(w, tracing ? PT_ON : PT_OFF, ip);

	report_psb(w, &psb);

	/* An overflow or bad packet speaks for itself, and a trace can simply end here. */
	if (!psb.complete && packet_at(w, psb.end, &next) && next.type != PT_PACKET_OVF &&
	    next.type != PT_PACKET_BAD)
		walk_error(w, PT_ERROR_MISMATCH, ip, "a PSB has no PSBEND");
}

static void overflow(struct pt_walker *w)
{
	walk_abandon_deferred(w);
	w->next_mode &= ~PT_MODE_IN_TX;
	w->watch.read_at = w->instructions;
	walk_error(w, PT_ERROR_OVERFLOW, pt_walker_address(w), "the CPU dropped packets");
	walk_leave(w, w->next_guest ? PT_GUEST : PT_OVERFLOWED, 0);
}

/* Puts the last MODE packets into effect. Returns the flags of the edge at which that happens. */
u16 walk_apply_mode(struct pt_walker *w)
{
	bool toggles = (w->mode ^ w->next_mode) & PT_MODE_INTR_DISABLE;
	u16 flags = (pt_mode_flags(w->next_mode) & ~PT_INTR_DISABLE) |
		    (pt_mode_flags(w->mode) & PT_INTR_DISABLE) | (toggles ? PT_INTR_TOGGLE : 0);

	walk_change(w, w->space, w->next_mode);
	return flags;
}

/*
 * Reports a change of the interrupt flag, if @flags has one, and with @bound the events that waited
 * for a FUP. They take on the addresses and flags of the branch that they came with, if any.
 */
void walk_events_with(struct pt_walker *w, u64 from, u64 to, u16 flags, bool bound)
{
	struct pt_event events[PT_MAX_BOUND + 1];
	int nr = 0, taken = 0;

	while (bound && taken < w->bound.nr && w->bound.events[taken].type == PT_EVENT_TRACE)
		events[nr++] = w->bound.events[taken++];
	if (flags & PT_INTR_TOGGLE)
		events[nr++] = (struct pt_event){ .type = PT_EVENT_IFLAG,
						  .payload = !!(flags & PT_INTR_DISABLE) };
	while (bound && taken < w->bound.nr)
		events[nr++] = w->bound.events[taken++];
	if (bound)
		w->bound = (struct pt_bound){ 0 };
	for (int i = 0; i < nr; i++) {
		events[i].ip = from;
		events[i].to = to;
		events[i].flags = flags & ~PT_ANY_EDGE;
		walk_event(w, events[i]);
	}
}

/* For a FUP that starts no transfer. */
void walk_bound_events(struct pt_walker *w, u64 address)
{
	walk_events_with(w, address, 0, walk_apply_mode(w), true);
}

/* Reports an event now, or when its FUP comes. */
static void report(struct pt_walker *w, struct pt_event event, bool at_fup)
{
	if (w->state == PT_GUEST)
		return;
	if (!at_fup) {
		event.ip = pt_walker_address(w);
		event.flags = pt_mode_flags(w->mode) & PT_INTR_DISABLE;
		walk_event(w, event);
	} else if (w->bound.nr < PT_MAX_BOUND) {
		w->bound.events[w->bound.nr++] = event;
	}
}

static void report_packet(struct pt_walker *w, enum pt_event_type type, u64 payload, bool fup)
{
	report(w, (struct pt_event){ .type = type, .payload = payload, .has_ip = fup }, fup);
	w->bound.alone |= fup;
}

static void execution_mode(struct pt_walker *w, const struct pt_packet *packet)
{
	w->next_mode = (w->next_mode & PT_MODE_IN_TX) | pt_mode_of_bits(packet->payload);
	if (w->rules->event_trace && !packet->detail)
		w->next_mode |= PT_MODE_INTR_DISABLE;
	w->bound.mode = w->state == PT_ON;
}

static void transaction_mode(struct pt_walker *w, const struct pt_packet *packet)
{
	bool inside = packet->payload == PT_TSX_IN, abort = packet->payload & PT_TSX_ABORT;
	struct pt_event event = { .type = PT_EVENT_TRANSACTION };

	w->next_mode = (w->next_mode & ~PT_MODE_IN_TX) | (inside ? PT_MODE_IN_TX : 0);
	if (w->state != PT_ON)
		return;
	report(w, event, true);
	w->bound.abort = abort;
	w->bound.alone |= !abort;
}

/* Gives the offset at which a group of packets began, and closes it. */
static size_t close_group(size_t *start, size_t offset)
{
	size_t first = MIN(*start, offset);

	*start = NO_OFFSET;
	return first;
}

static void trace_event(struct pt_walker *w, const struct pt_packet *packet, size_t offset)
{
	size_t start = close_group(&w->trace_event_start, offset);
	struct pt_event event = { .type = PT_EVENT_TRACE, .payload = start, .has_ip = true };

	/* Without a FUP of its own it shares that of the transfer which follows, if one can. */
	if (packet->fup || w->state != PT_ON)
		report_packet(w, PT_EVENT_TRACE, start, packet->fup);
	else
		report(w, event, true);
}

static void power(struct pt_walker *w, const struct pt_packet *packet)
{
	struct pt_event event = { .type = PT_EVENT_PWRE, .payload = packet->payload };
	bool waiting = w->bound.nr && w->bound.events[w->bound.nr - 1].type == PT_EVENT_MWAIT;

	/* An MWAIT, and the entry that it causes, share the FUP of the EXSTOP after them. */
	if (packet->type == PT_PACKET_MWAIT) {
		event.type = PT_EVENT_MWAIT;
		waiting = w->bound.alone = true;
	}
	report(w, event, waiting);
}

static void core_ratio(struct pt_walker *w, const struct pt_packet *packet)
{
	if (w->ratio == (u8)packet->payload)
		return;
	w->ratio = packet->payload;
	if (w->in_psb)
		w->psb_ratio = packet->payload;
	else
		report_ratio(w, packet->payload);
}

static bool belongs_in_psb(enum pt_packet_type type)
{
	return type == PT_PACKET_MODE_EXEC || type == PT_PACKET_MODE_TSX || pt_is_context(type);
}

void walk_other(struct pt_walker *w, size_t offset)
{
	struct pt_packet packet;

	if (!packet_at(w, offset, &packet))
		return;
	if (w->in_psb && !belongs_in_psb(packet.type))
		walk_end_psb(w);
	else if (!w->in_psb && w->rules->quick > 1 && packet.type != PT_PACKET_PSB)
		return;

	switch (packet.type) {
	case PT_PACKET_PSB:
		start_psb(w, offset);
		break;
	case PT_PACKET_OVF:
		overflow(w);
		break;
	case PT_PACKET_STOP:
		walk_abandon_deferred(w);
		w->next_mode &= ~PT_MODE_IN_TX;
		if (w->state == PT_ON)
			walk_leave(w, PT_OFF, pt_walker_address(w));
		break;
	case PT_PACKET_MODE_EXEC:
		execution_mode(w, &packet);
		break;
	case PT_PACKET_MODE_TSX:
		transaction_mode(w, &packet);
		break;
	case PT_PACKET_PIP:
		w->next_guest = packet.detail && w->rules->skip_guests;
		break;
	case PT_PACKET_CBR:
		core_ratio(w, &packet);
		break;
	case PT_PACKET_PTW:
		report_packet(w, PT_EVENT_PTWRITE, packet.payload, packet.fup);
		break;
	case PT_PACKET_MWAIT:
	case PT_PACKET_PWRE:
		power(w, &packet);
		break;
	case PT_PACKET_TRIG:
		w->bound.alone |= packet.fup;
		break;
	case PT_PACKET_EXSTOP:
		/* No FUP is coming for the MWAIT before it. */
		if (!packet.fup && w->bound.alone)
			walk_events_with(w, pt_walker_address(w), 0, 0, true);
		report_packet(w, PT_EVENT_EXSTOP, 0, packet.fup);
		break;
	case PT_PACKET_PWRX:
		report_packet(w, PT_EVENT_PWRX, packet.payload, false);
		break;
	case PT_PACKET_BBP:
		w->block_start = MIN(w->block_start, offset);
		break;
	case PT_PACKET_BEP:
		report_packet(w, PT_EVENT_BLOCK, close_group(&w->block_start, offset), packet.fup);
		break;
	case PT_PACKET_EVD:
		w->trace_event_start = MIN(w->trace_event_start, offset);
		break;
	case PT_PACKET_CFE:
		trace_event(w, &packet, offset);
		break;
	default:
		break;
	}
}
