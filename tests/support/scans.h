/* SPDX-License-Identifier: MIT */
/* Whole scans, joined across windows so that they can be compared. */
#ifndef PTCAP_TESTS_SCANS_H
#define PTCAP_TESTS_SCANS_H

#include "base/array.h"
#include "pt/scan.h"

struct scan {
	ARRAY(u8) tokens;
	ARRAY(u64) ips;
	ARRAY(struct pt_time) times;
};

/* Runs a started scanner to its end. Aborts if a window breaks the promises of pt/scan.h. */
struct scan scan_all(struct pt_scanner *scanner);
bool scans_equal(const struct scan *a, const struct scan *b);
void scan_free(struct scan *scan);

/* True if the scalar path agrees with the one that this CPU uses, with time and without. */
bool scan_paths_agree(const struct pt_config *config, const u8 *data, size_t size);

#endif
