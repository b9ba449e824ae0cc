// SPDX-License-Identifier: MIT
#include "support/scans.h"

#include <assert.h>

#include "support/arrays.h"

#define append(array, from, count)                                                  \
	do {                                                                        \
		if (!array_reserve(array, (count) + 1))                             \
			abort();                                                    \
		memcpy((array)->at + (array)->nr, from, (count) * sizeof(*(from))); \
		(array)->nr += (count);                                             \
	} while (0)

static void check_window(const struct pt_window *window, u8 *previous)
{
	u32 nr_ips = 0, nr_times = 0;

	for (u32 i = 0; i < window->nr_tokens; i++) {
		u8 token = window->tokens[i];

		assert(token && token != 2 && token != PT_TOKEN_END);
		assert(token != PT_TOKEN_TIME || *previous != PT_TOKEN_TIME);
		nr_times += token == PT_TOKEN_TIME;
		nr_ips += token != PT_TOKEN_TIME && token & 1;
		*previous = token;
	}
	assert(nr_ips == window->nr_ips && nr_times == window->nr_times);
	assert(load32(window->tokens + window->nr_tokens) == PT_TOKEN_END * 0x01010101U);
}

struct scan scan_all(struct pt_scanner *scanner)
{
	struct scan scan = { 0 };
	struct pt_window window;
	u8 previous = 0;

	while (pt_scan_window(scanner, &window)) {
		check_window(&window, &previous);
		append(&scan.tokens, window.tokens, window.nr_tokens);
		append(&scan.ips, window.ips, window.nr_ips);
		append(&scan.times, window.times, window.nr_times);
	}
	for (size_t i = 1; i < scan.times.nr; i++)
		assert(scan.times.at[i].tsc >= scan.times.at[i - 1].tsc);
	return scan;
}

bool scans_equal(const struct scan *a, const struct scan *b)
{
	return arrays_equal(&a->tokens, &b->tokens) && arrays_equal(&a->ips, &b->ips) &&
	       arrays_equal(&a->times, &b->times);
}

void scan_free(struct scan *scan)
{
	free(scan->tokens.at);
	free(scan->ips.at);
	free(scan->times.at);
}

bool scan_paths_agree(const struct pt_config *config, const u8 *data, size_t size)
{
	bool agree = true;

	for (int timed = 0; timed < 2; timed++) {
		struct pt_scanner scanner;
		struct scan best, scalar;

		pt_scan_start(&scanner, config, data, size, 0, timed);
		best = scan_all(&scanner);
		pt_scan_start(&scanner, config, data, size, 0, timed);
		scanner.vector = false;
		scalar = scan_all(&scanner);
		agree &= scans_equal(&best, &scalar);
		scan_free(&best);
		scan_free(&scalar);
	}
	return agree;
}
