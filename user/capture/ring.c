// SPDX-License-Identifier: MIT
#include "capture/ring.h"

#define FUP_TO_PGE (0x1d ^ 0x11) /* their headers differ in nothing else */
#define WINDOW 4096
/* Windows share enough to hold a PSB, and a payload before it that ends in the same pattern. */
#define OVERLAP (2 * PT_PSB_SIZE)

void ring_pieces(const struct ring *ring, u64 from, u64 to, struct iovec pieces[2])
{
	u64 start = from % ring->size, before_wrap = MIN(to - from, ring->size - start);

	pieces[0] = (struct iovec){ (void *)(ring->data + start), before_wrap };
	pieces[1] = (struct iovec){ (void *)ring->data, to - from - before_wrap };
}

/* A stretch of the ring in one piece. */
struct window {
	const u8 *data;
	size_t size;
	u8 copy[WINDOW];
};

static void look(const struct ring *ring, u64 from, u64 to, struct window *window)
{
	struct iovec pieces[2];

	window->size = MIN(to - from, WINDOW);
	ring_pieces(ring, from, from + window->size, pieces);
	window->data = pieces[0].iov_base;
	if (pieces[1].iov_len) {
		memcpy(mempcpy(window->copy, pieces[0].iov_base, pieces[0].iov_len),
		       pieces[1].iov_base, pieces[1].iov_len);
		window->data = window->copy;
	}
}

u64 ring_first_psb(const struct ring *ring, u64 from, u64 to)
{
	struct window window;

	for (; from < to; from += WINDOW - OVERLAP) {
		size_t found;

		look(ring, from, to, &window);
		found = pt_next_psb(window.data, window.size, 0);
		/* At the window's very end the pattern may go on; the next window decides. */
		if (from + window.size == to || found + PT_PSB_SIZE + 1 < window.size)
			return from + found;
	}
	return to;
}

u64 ring_last_psb(const struct ring *ring, u64 from, u64 to)
{
	struct window window;

	for (u64 end = to;; end -= WINDOW - OVERLAP) {
		u64 start = end - MIN(end - from, WINDOW);
		size_t found;

		look(ring, start, end, &window);
		found = pt_previous_psb(window.data, window.size, window.size);
		if (found < window.size)
			return start + found;
		if (start == from)
			return to;
	}
}

struct pt_psb ring_read_psb(const struct ring *ring, u64 from, u64 to)
{
	struct window window;

	look(ring, from, to, &window);
	return pt_read_psb(window.data, window.size, 0);
}

/* Whether what @packet begins or continues needs a later packet. @open is the last answer. */
static enum pt_packet_type left_open(enum pt_packet_type open, const struct pt_packet *packet)
{
	switch (packet->type) {
	case PT_PACKET_PSB:
		return PT_PACKET_PSB;
	case PT_PACKET_FUP:
		return open == PT_PACKET_PSB ? open : PT_PACKET_FUP;
	/* The CPU may defer TIPs until after the TNT that covers their branches. */
	case PT_PACKET_TNT:
		return PT_PACKET_TNT;
	case PT_PACKET_TIP:
		return open == PT_PACKET_TNT ? open : PT_PACKET_BAD;
	case PT_PACKET_PSBEND:
	case PT_PACKET_OVF:
	case PT_PACKET_PGD:
	case PT_PACKET_PGE:
		return PT_PACKET_BAD;
	default:
		return open;
	}
}

u64 ring_whole_packets(const struct ring *ring, u64 from, u64 to)
{
	/* Not the last bytes: there a torn PSB could make a false one with the payload before it.
	 */
	u64 limit = to - MIN(to - from, PT_PSB_SIZE), psb = ring_last_psb(ring, from, limit), end;
	enum pt_packet_type open = PT_PACKET_BAD;
	struct pt_packet packet;
	struct window window;
	u8 item_size = 0;

	if (psb < limit)
		from = ring_first_psb(ring, psb, to);
	for (end = from; from < to; from += packet.size) {
		look(ring, from, MIN(to, from + PT_PACKET_MAX), &window);
		if (!pt_packet_parse(window.data, window.size, &item_size, &packet))
			break;
		open = left_open(open, &packet);
		if (open == PT_PACKET_BAD)
			end = from + packet.size;
		else if (packet.type == PT_PACKET_TNT || packet.type == PT_PACKET_PSB)
			end = from;
	}
	return end;
}

size_t ring_restart_psb(const struct ring *ring, u64 from, u64 to, u8 out[RING_PSB_ROOM])
{
	struct pt_packet packet;
	struct window window;
	struct pt_psb psb;
	u8 item_size = 0;
	size_t at = 0;

	look(ring, from, MIN(to, from + RING_PSB_ROOM), &window);
	psb = pt_read_psb(window.data, window.size, 0);
	if (!psb.complete || !psb.has_ip)
		return 0;
	while (pt_packet_parse(window.data + at, psb.end - at, &item_size, &packet) &&
	       packet.type != PT_PACKET_FUP)
		at += packet.size;
	memcpy(out, window.data, at);
	memcpy(out + at, window.data + at + packet.size, psb.end - at - packet.size);
	memcpy(out + psb.end - packet.size, window.data + at, packet.size);
	out[psb.end - packet.size] ^= FUP_TO_PGE;
	return psb.end;
}
