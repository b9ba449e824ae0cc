/* SPDX-License-Identifier: MIT */
/* How often each source line, function and branch of one file ran. */
#ifndef PTCAP_OUTPUT_COVERAGE_H
#define PTCAP_OUTPUT_COVERAGE_H

#include "output/subjects.h"

enum covered_type {
	COVERED_FUNCTION,
	COVERED_BRANCH,
	COVERED_LINE,
};

struct covered {
	const char *path;
	const char *name; /* of a function */
	u32 line;
	enum covered_type type;
	u64 instance; /* a branch's address; otherwise the copy of the function that holds it */
	u64 count;    /* for a branch, of the times that it was not taken */
	u64 taken;
};

typedef ARRAY(struct covered) coverage;

/*
 * Sorted by path, type and line, with the copies of each function and line added up. It stays
 * empty without debug information. Free @result->at even after a failure.
 */
int coverage_of(const struct census *census, const struct subject *subject, coverage *result);

#endif
