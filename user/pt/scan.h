/* SPDX-License-Identifier: MIT */
/* Turns packets into dense streams of tokens, addresses and times, a window at a time. */
#ifndef PTCAP_PT_SCAN_H
#define PTCAP_PT_SCAN_H

#include "pt/config.h"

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
	/* Any other packet but PAD. Its entry of ips[] is its offset in the data. */
	PT_TOKEN_OTHER = 0x05,
	/* Not a packet, at the offset in ips[]. The scan resumes at the next PSB. */
	PT_TOKEN_BAD = 0x07,
	/* Follows the window's last token, at least 4 times. */
	PT_TOKEN_END = 0x09,
};

struct pt_time {
	u64 tsc;
	u64 cycles; /* since the start of the scan, counted while tracing was on */
};

#define PT_WINDOW_BYTES 2048
#define PT_WINDOW_ROOM (PT_WINDOW_BYTES + 128)

struct pt_window {
	u32 nr_tokens, nr_ips, nr_times;
	u8 tokens[PT_WINDOW_ROOM];
	u64 ips[PT_WINDOW_ROOM];
	struct pt_time times[PT_WINDOW_ROOM / 2];
};

struct pt_scanner {
	const u8 *data;
	size_t size;
	size_t offset; /* of the next packet */
};

/*
 * @data starts at a PSB, and no byte past @size is read. Without @timed, the packets that only
 * tell time (TSC, TMA, MTC, CYC) are dropped. @reference is a TSC near the data, for the top
 * byte that TSC packets lack.
 */
void pt_scan_start(struct pt_scanner *scanner, const struct pt_config *config, const u8 *data,
		   size_t size, u64 reference, bool timed);

/* Refills the window, perhaps with no token. False at the end; a packet cut there is dropped. */
bool pt_scan_window(struct pt_scanner *scanner, struct pt_window *window);

/* The same for one packet, PADs included, for the debug log. */
bool pt_scan_packet(struct pt_scanner *scanner, struct pt_window *window);

#endif
