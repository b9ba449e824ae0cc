/* SPDX-License-Identifier: MIT */
/* Wraps bare packets in a perf.data file, as one thread's. A TSC tick is a nanosecond. */
#ifndef PTCAP_TESTS_WRAP_H
#define PTCAP_TESTS_WRAP_H

#include "base/reader.h"

#define WRAP_PAGE 0x1000

/* A file, mapped from its second page on. */
struct wrap_code {
	const char *path;
	u64 address;
};

struct wrap_options {
	u64 config, numerator;
	const char *cpu; /* "6,94,3" */
	const char *filter;
	bool pebs; /* add an event whose PEBS records go into the trace */
	const struct wrap_code *code;
	size_t nr_code;
};

/* Exits on failure. */
void wrap_trace(int fd, const struct wrap_options *options, struct bytes trace);

#endif
