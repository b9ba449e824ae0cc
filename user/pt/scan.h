/* SPDX-License-Identifier: MIT */
/* Turns packets into dense streams of tokens, addresses and times, a window at a time. */
#ifndef PTCAP_PT_SCAN_H
#define PTCAP_PT_SCAN_H

#include "pt/clock.h"

/*
 * An even token holds 1 to 6 branch outcomes exactly as a short TNT packet does; a long TNT
 * becomes several. An odd token stands for another packet. Those that carry an address keep
 * their header byte, compression bits included, and take one entry of ips[] each (the last IP
 * again when the address is suppressed).
 */
#define PT_TOKEN_TYPE 0x1f
#define PT_TOKEN_COMPRESSION 0xe0
enum pt_token {
	PT_TOKEN_PGD = 0x01,
	PT_TOKEN_TIP = 0x0d,
	PT_TOKEN_PGE = 0x11,
	PT_TOKEN_FUP = 0x1d,
	/* Timing packets moved the clock. Takes one entry of times[]. Never two in a row. */
	PT_TOKEN_TIME = 0x03,
	/* Any other packet but PAD, BIP and a BBP inside a block. Its entry of ips[] is its offset
	 * in the data. */
	PT_TOKEN_OTHER = 0x05,
	/* Not a packet, at the offset in ips[]. The scan resumes at the next PSB. */
	PT_TOKEN_BAD = 0x07,
	/* Follows the window's last token, at least 4 times. */
	PT_TOKEN_END = 0x09,
};

/* The token of a packet with an uncompressed address. */
#define PT_TOKEN_WHOLE(type) ((type) | PT_IP_FULL << 5)

#define PT_WINDOW_BYTES 2048
#define PT_WINDOW_ROOM (PT_WINDOW_BYTES + 128)

struct pt_window {
	u32 nr_tokens, nr_ips, nr_times;
	u8 tokens[PT_WINDOW_ROOM];
	u64 ips[PT_WINDOW_ROOM];
	struct pt_time times[PT_WINDOW_ROOM / 2];
};

static inline bool pt_window_ends_in_rare(const struct pt_window *window)
{
	u8 last = window->nr_tokens ? window->tokens[window->nr_tokens - 1] : 0;

	return last == PT_TOKEN_OTHER || last == PT_TOKEN_BAD;
}

struct pt_scanner {
	const u8 *data;
	size_t size;
	size_t offset; /* of the next packet */
	u64 last_ip;
	u32 errata;
	u8 item_size; /* of the open block, if any */
	bool timed;
	bool vector;	/* AVX2 is in use; may be cleared at any time */
	bool time_held; /* the last window ended in PT_TOKEN_TIME, which opens the next instead */
	bool stops_at_rare; /* may be set: PT_TOKEN_OTHER and PT_TOKEN_BAD then end a window */
	struct pt_clock clock;
};

/*
 * @data starts at a PSB, and no byte past @size is read. Without @timed, the packets that only
 * tell time (TSC, TMA, MTC, CYC) are dropped. @reference is a TSC near the data, for the top
 * byte that TSC packets lack.
 */
void pt_scan_start(struct pt_scanner *scanner, const struct pt_config *config, const u8 *data,
		   size_t size, u64 reference, bool timed);

/*
 * Optional, straight after pt_scan_start(): runs the clock over the @size bytes that come just
 * before the data and start at a PSB. Times then carry across the PSB as in one long scan. Without
 * this they can differ from that until the first MTC, if the stream has CYC or a TSC packet lags an
 * MTC.
 */
void pt_scan_warm(struct pt_scanner *scanner, size_t size, struct pt_window *scratch);

/* Refills the window, perhaps with no token. False at the end; a packet cut there is dropped. */
bool pt_scan_window(struct pt_scanner *scanner, struct pt_window *window);

/* The same for one packet, PADs included, for the debug log. Times are not merged. */
bool pt_scan_packet(struct pt_scanner *scanner, struct pt_window *window);

#endif
