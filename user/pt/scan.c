// SPDX-License-Identifier: MIT
#include "pt/scan.h"

#include "pt/errata.h"
#include "pt/scan_avx2.h"
#include "pt/sync.h"

#define OUTCOMES_PER_TOKEN 6
#define END_TOKENS 16

void pt_scan_start(struct pt_scanner *scanner, const struct pt_config *config, const u8 *data,
		   size_t size, u64 reference, bool timed)
{
	*scanner = (struct pt_scanner){
		.data = data,
		.size = size,
		.errata = pt_errata(config->cpu),
		.timed = timed,
		.vector = pt_scan_has_avx2(),
	};
	pt_clock_start(&scanner->clock, config, reference);
}

static void add_token(struct pt_window *window, u8 token, u64 value)
{
	window->tokens[window->nr_tokens++] = token;
	window->ips[window->nr_ips++] = value;
}

static void add_outcomes(struct pt_window *window, u64 outcomes, unsigned int left)
{
	while (left) {
		unsigned int count = MIN(left, OUTCOMES_PER_TOKEN), stop = 1U << count;

		left -= count;
		window->tokens[window->nr_tokens++] = (stop | (outcomes >> left & (stop - 1))) << 1;
	}
}

static void add_time(struct pt_window *window, struct pt_time time, bool reading)
{
	if (pt_window_ends_in_time(window)) {
		window->times[window->nr_times - 1] = time;
	} else if (reading) {
		window->tokens[window->nr_tokens++] = PT_TOKEN_TIME;
		window->times[window->nr_times++] = time;
	}
}

/* Two errata leave bytes that are no packet. If those at @at are such, they become padding. */
static void skip_debris(const struct pt_scanner *scanner, size_t at, struct pt_packet *packet)
{
	const u8 *data = scanner->data + at;
	const size_t left = scanner->size - at;

	if (scanner->errata & PT_SKD007 && pt_cyc_is_cut(data, left))
		*packet = (struct pt_packet){ .type = PT_PACKET_PAD, .size = 1 };
	/* The corruption shows only when it reaches reserved bits. */
	if (scanner->errata & PT_SKZ84 && packet->type == PT_PACKET_TMA && left > packet->size &&
	    pt_tma_is_corrupt(data))
		*packet = (struct pt_packet){ .type = PT_PACKET_PAD, .size = packet->size + 1 };
}

static void scan_one(struct pt_scanner *scanner, struct pt_window *window)
{
	const size_t at = scanner->offset;
	const bool in_block = scanner->item_size;
	struct pt_packet packet;

	if (!pt_packet_parse(scanner->data + at, scanner->size - at, &scanner->item_size,
			     &packet)) {
		scanner->offset = scanner->size;
		return;
	}
	skip_debris(scanner, at, &packet);
	scanner->offset += packet.size;
	if (scanner->timed && packet.type != PT_PACKET_PAD) {
		bool reading =
			pt_clock_packet(&scanner->clock, &packet, scanner->data + scanner->offset,
					scanner->size - scanner->offset, scanner->item_size);

		add_time(window, scanner->clock.now, reading);
	}
	switch (packet.type) {
	case PT_PACKET_PAD:
	case PT_PACKET_TSC ... PT_PACKET_CYC:
	case PT_PACKET_BIP:
		break;
	case PT_PACKET_TNT:
		add_outcomes(window, packet.payload, packet.detail);
		break;
	case PT_PACKET_TIP ... PT_PACKET_FUP:
		scanner->last_ip = pt_packet_ip(&packet, scanner->last_ip);
		add_token(window, scanner->data[at], scanner->last_ip);
		break;
	case PT_PACKET_BAD:
		add_token(window, PT_TOKEN_BAD, at);
		scanner->offset = pt_next_psb(scanner->data, scanner->size, scanner->offset);
		break;
	case PT_PACKET_PSB:
		scanner->last_ip = 0;
		add_token(window, PT_TOKEN_OTHER, at);
		break;
	default:
		if (packet.type != PT_PACKET_BBP || !in_block)
			add_token(window, PT_TOKEN_OTHER, at);
	}
}

/* Without vectors, runs of PAD and short TNT are still worth a loop of their own. */
static void scan_single_bytes(struct pt_scanner *scanner, struct pt_window *window, size_t limit)
{
	const u8 *at = scanner->data + scanner->offset, *end = scanner->data + limit;
	u32 nr = window->nr_tokens;

	for (; at < end && !(*at & 1) && *at != 2; at++) {
		window->tokens[nr] = *at;
		nr += *at != 0;
	}
	scanner->clock.after_cyc &= nr == window->nr_tokens;
	scanner->offset = at - scanner->data;
	window->nr_tokens = nr;
}

static void scan_until(struct pt_scanner *scanner, struct pt_window *window, size_t limit)
{
	while (scanner->offset < limit) {
		if (!scanner->item_size && pt_clock_steady(&scanner->clock)) {
			if (scanner->vector)
				pt_scan_avx2(scanner, window, limit);
			else
				scan_single_bytes(scanner, window, limit);
			if (scanner->offset >= limit)
				break;
		}
		scan_one(scanner, window);
		if (scanner->stops_at_rare && pt_window_ends_in_rare(window))
			break;
	}
}

/* False at the end of the data. */
static bool open_window(struct pt_scanner *scanner, struct pt_window *window)
{
	window->nr_tokens = window->nr_ips = window->nr_times = 0;
	add_time(window, scanner->clock.now, scanner->time_held);
	scanner->time_held = false;
	return scanner->offset < scanner->size;
}

static void close_window(struct pt_window *window)
{
	memset(window->tokens + window->nr_tokens, PT_TOKEN_END, END_TOKENS);
}

bool pt_scan_window(struct pt_scanner *scanner, struct pt_window *window)
{
	bool more = open_window(scanner, window);

	scan_until(scanner, window, MIN(scanner->size, scanner->offset + PT_WINDOW_BYTES));
	/* The next packet may move the clock again. */
	if (scanner->offset < scanner->size && pt_window_ends_in_time(window)) {
		scanner->time_held = true;
		window->nr_tokens--;
		window->nr_times--;
	}
	close_window(window);
	return more;
}

bool pt_scan_packet(struct pt_scanner *scanner, struct pt_window *window)
{
	bool more = open_window(scanner, window);

	if (more)
		scan_one(scanner, window);
	close_window(window);
	return more;
}

void pt_scan_warm(struct pt_scanner *scanner, size_t size, struct pt_window *scratch)
{
	struct pt_scanner before = *scanner;
	struct pt_clock *clock = &scanner->clock;

	if (!scanner->timed)
		return;
	/* It sees the data too, since the last survey may reach into it. */
	before.data -= size;
	before.size += size;
	while (before.offset < size) {
		open_window(&before, scratch);
		/* The vector path overshoots a limit, but never passes a PSB. */
		scan_until(&before, scratch, MIN(size, before.offset + PT_WINDOW_BYTES));
	}
	if (before.offset != size)
		return;
	*clock = before.clock;
	clock->mark.cycles -= clock->now.cycles;
	clock->now.cycles = 0;
}
