/* SPDX-License-Identifier: MIT */
/* Address filters: from perf's syntax, with symbols, to the kernel's, with numbers. */
#ifndef PTCAP_CAPTURE_FILTER_H
#define PTCAP_CAPTURE_FILTER_H

#include "base/buffer.h"
#include "capture/options.h"

/* Turns "filter main @ ./a.out" into "filter 0x1139/0x1f@/home/me/a.out", for a CPU with @ranges.
 */
int filter_resolve(const struct record_options *options, u32 ranges, struct buffer *out,
		   struct error *err);

#endif
