/* SPDX-License-Identifier: MIT */
/* The address filters of a recording. Some CPUs do not say where a branch out of one went. */
#ifndef PTCAP_DECODE_FILTERS_H
#define PTCAP_DECODE_FILTERS_H

#include "base/array.h"
#include "base/location.h"

struct filter {
	bool stops; /* entering the range ends tracing; otherwise tracing is on only inside it */
	u64 start, size;  /* offsets in the file, or kernel addresses */
	const char *path; /* NULL for the kernel */
};

struct filters {
	ARRAY(struct filter) ranges;
	char *text; /* holds the paths */
};

/* Reads the resolved form that perf.data holds. What is not understood is left out. */
int filters_parse(struct filters *filters, const char *text);
void filters_free(struct filters *filters);

/* Fits pt_rules.filtered_out. */
bool filters_exclude(const void *filters, const struct space *space, u64 address);

#endif
