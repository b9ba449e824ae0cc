// SPDX-License-Identifier: MIT
#include "pt/sync.h"

#define PSB_PAIR 0x8202
#define PSB_WORD 0x8202820282028202ULL
#define MAX_PADDING 7 /* perf rounds AUX data up to 8 bytes with zeros */

/* How many packets after a PSB+ a TIP.PGE can come and still belong to it. */
#define PGE_DISTANCE 6

/* True for the pattern in either phase. Words tried 8 bytes apart cannot all miss a PSB. */
static bool may_be_in_psb(const u8 *data)
{
	return (load64(data) | 0x8080808080808080ULL) == 0x8282828282828282ULL;
}

static bool is_psb(const u8 *data, size_t size, size_t at)
{
	return at + PT_PSB_SIZE <= size && load64(data + at) == PSB_WORD &&
	       load64(data + at + 8) == PSB_WORD &&
	       (at + PT_PSB_SIZE + 2 > size || load16(data + at + PT_PSB_SIZE) != PSB_PAIR);
}

size_t pt_next_psb(const u8 *data, size_t size, size_t from)
{
	if (size < PT_PSB_SIZE)
		return size;
#pragma GCC unroll 4
	for (size_t word = from; word <= size - 8; word += 8) {
		if (likely(!may_be_in_psb(data + word)))
			continue;
		for (size_t at = word - MIN(word - from, 7); at <= word; at++)
			if (is_psb(data, size, at))
				return at;
	}
	return size;
}

size_t pt_previous_psb(const u8 *data, size_t size, size_t before)
{
	if (size < PT_PSB_SIZE)
		return size;
	for (size_t end = MIN(before, size - PT_PSB_SIZE + 1); end; end -= MIN(end, 8)) {
		if (likely(!may_be_in_psb(data + end - 1)))
			continue;
		for (size_t back = 1; back <= MIN(end, 8); back++)
			if (is_psb(data, size, end - back))
				return end - back;
	}
	return size;
}

struct pt_psb pt_read_psb(const u8 *data, size_t size, size_t offset)
{
	struct pt_psb psb = { .end = offset + PT_PSB_SIZE };
	struct pt_packet packet;
	u8 item_size = 0;

	while (!psb.complete) {
		/* CPUs pad a PSB+ heavily. */
		while (psb.end < size && !data[psb.end])
			psb.end++;
		if (!pt_packet_parse(data + psb.end, size - psb.end, &item_size, &packet))
			break;
		psb.complete = packet.type == PT_PACKET_PSBEND;
		if (!psb.complete && !pt_is_status(packet.type))
			break;
		if (packet.type == PT_PACKET_TSC) {
			psb.has_tsc = true;
			psb.tsc = packet.payload;
		} else if (packet.type == PT_PACKET_TMA && psb.end + packet.size < size) {
			psb.repaired |= pt_tma_is_corrupt(data + psb.end);
			packet.size += pt_tma_is_corrupt(data + psb.end);
		} else if (pt_cyc_is_cut(data + psb.end, size - psb.end)) {
			psb.repaired = true;
			packet.size = 1;
		} else if (packet.type == PT_PACKET_FUP) {
			psb.has_ip = packet.detail != PT_IP_SUPPRESSED;
			psb.ip = pt_packet_ip(&packet, psb.ip);
		} else if (packet.type == PT_PACKET_MODE_EXEC) {
			psb.bits = packet.payload;
		} else if (packet.type == PT_PACKET_MODE_TSX) {
			psb.in_transaction = packet.payload;
		}
		psb.end += packet.size;
	}
	return psb;
}

/* Erratum BDM70, which later CPUs share: a PSB+ just before a TIP.PGE has a FUP it should not. */
static bool pge_follows(const u8 *data, size_t size, size_t offset)
{
	struct pt_packet packet;
	u8 item_size = 0;

	for (int i = 0;
	     i < PGE_DISTANCE && pt_packet_parse(data + offset, size - offset, &item_size, &packet);
	     offset += packet.size) {
		item_size = 0;
		switch (packet.type) {
		case PT_PACKET_PGE:
			return true;
		case PT_PACKET_BAD:
		case PT_PACKET_TNT:
		case PT_PACKET_TIP:
		case PT_PACKET_PGD:
		case PT_PACKET_FUP:
		case PT_PACKET_PSB:
		case PT_PACKET_OVF:
		case PT_PACKET_STOP:
			return false;
		default:
			i += packet.type != PT_PACKET_PAD;
		}
	}
	return false;
}

bool pt_psb_is_tracing(const u8 *data, size_t size, const struct pt_psb *psb)
{
	return psb->has_ip && !pge_follows(data, size, psb->end);
}

struct snapshot {
	const u8 *data;
	size_t size;
};

/* The earlier snapshot's size without the zeros that may be padding. */
static size_t certain_size(struct snapshot earlier)
{
	size_t size = earlier.size;

	while (size && earlier.size - size < MAX_PADDING && !earlier.data[size - 1])
		size--;
	return size;
}

/* Two places in the snapshots that hold the same PSB. */
struct match {
	bool found;
	size_t earlier, later;
};

/*
 * Looks for the earlier snapshot's last timed PSB in the later one. If it is not there, @later is
 * the first PSB that is newer. False if the earlier snapshot tells no time.
 */
static bool match_by_time(struct snapshot earlier, struct snapshot later, struct match *match)
{
	size_t certain = certain_size(earlier), at = certain;
	struct pt_psb last = { 0 };

	/* The very last PSB+ may be cut before its TSC. */
	for (int tries = 0; tries < 2 && !last.has_tsc; tries++) {
		at = pt_previous_psb(earlier.data, certain, at);
		if (at == certain)
			return false;
		last = pt_read_psb(earlier.data, certain, at);
	}
	if (!last.has_tsc)
		return false;
	for (; match->later < later.size;
	     match->later = pt_next_psb(later.data, later.size, match->later + PT_PSB_SIZE)) {
		struct pt_psb psb = pt_read_psb(later.data, later.size, match->later);
		s64 ahead = (s64)((psb.tsc - last.tsc) << 8);

		if (!psb.has_tsc || ahead < 0)
			continue;
		if (ahead > 0)
			break;
		if (later.size - match->later >= certain - at) {
			match->found = true;
			match->earlier = at;
			break;
		}
	}
	return true;
}

/* Looks for the longest end of the earlier snapshot that the later one starts with. */
static void match_by_bytes(struct snapshot earlier, struct snapshot later, struct match *match)
{
	const u8 *start = later.data + match->later;
	size_t certain = certain_size(earlier), room = later.size - match->later;
	/* A loop repeats whole PSB periods; this keeps the search linear even then. */
	s64 budget = 64 * (s64)certain;

	for (size_t at = pt_next_psb(earlier.data, certain, certain - MIN(certain, room));
	     at < certain && budget > 0;
	     at = pt_next_psb(earlier.data, certain, at + PT_PSB_SIZE)) {
		size_t left = certain - at, step;

		for (; left; left -= step) {
			step = MIN(left, 256);
			budget -= step;
			if (memcmp(earlier.data + at + left - step, start + left - step, step) != 0)
				break;
		}
		if (!left) {
			match->found = true;
			match->earlier = at;
			return;
		}
	}
}

size_t pt_snapshot_overlap(const u8 *earlier, size_t *earlier_size, const u8 *later,
			   size_t later_size, bool *joined)
{
	struct snapshot old = { earlier, *earlier_size }, new = { later, later_size };
	struct match match = { .later = pt_next_psb(later, later_size, 0) };
	size_t kept, fresh;

	if (!match_by_time(old, new, &match) && match.later < later_size)
		match_by_bytes(old, new, &match);
	*joined = match.found;
	if (!match.found)
		return match.later;
	kept = certain_size(old);
	fresh = match.later + kept - match.earlier;
	while (kept < old.size && fresh < later_size && !later[fresh])
		kept++, fresh++;
	*earlier_size = kept;
	return fresh;
}
