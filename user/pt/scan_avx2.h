/* SPDX-License-Identifier: MIT */
/* The scanner's fast path, which only scan.c calls, and the test for its instructions. */
#ifndef PTCAP_PT_SCAN_AVX2_H
#define PTCAP_PT_SCAN_AVX2_H

#include "pt/scan.h"

/* GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 in the environment makes this false. */
bool pt_scan_has_avx2(void);
/* For a function that runs only if so. */
#define PT_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

/*
 * Adds the common packets (PAD, short TNT, those with an IP, MTC, short CYC) to the window. Stops
 * at any other, near the end of the data, or less than 48 bytes past @limit, which is at most
 * PT_WINDOW_BYTES ahead. No block may be open, and the clock must be steady.
 */
void pt_scan_avx2(struct pt_scanner *scanner, struct pt_window *window, size_t limit);

static inline bool pt_window_ends_in_time(const struct pt_window *window)
{
	return window->nr_tokens && window->tokens[window->nr_tokens - 1] == PT_TOKEN_TIME;
}

#endif
