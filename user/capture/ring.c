// SPDX-License-Identifier: MIT
#include "capture/ring.h"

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

u64 ring_whole_packets(const struct ring *ring, u64 from, u64 to)
{
	/* Not the last bytes: there a torn PSB could make a false one with the payload before it.
	 */
	u64 limit = to - MIN(to - from, PT_PSB_SIZE), psb = ring_last_psb(ring, from, limit);
	struct pt_packet packet;
	struct window window;
	u8 item_size = 0;
	size_t whole;

	if (psb < limit)
		from = ring_first_psb(ring, psb, to);
	do {
		look(ring, from, to, &window);
		for (whole = 0; whole < window.size &&
				pt_packet_parse(window.data + whole, window.size - whole,
						&item_size, &packet);)
			whole += packet.size;
		from += whole;
	} while (whole && from < to);
	return from;
}
