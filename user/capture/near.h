/* SPDX-License-Identifier: MIT */
/* The names that a user may have meant, among those that exist. */
#ifndef PTCAP_CAPTURE_NEAR_H
#define PTCAP_CAPTURE_NEAR_H

#include "base/error.h"

#define NEAR_NAMES 4
#define NEAR_LENGTH 128

/* Set @wanted, and zero the rest. */
struct near {
	const char *wanted;
	size_t nr;
	struct {
		size_t distance;
		char name[NEAR_LENGTH];
	} best[NEAR_NAMES];
};

void near_consider(struct near *near, const char *name);

/* Adds "; did you mean A or B?" to the error, if any name was near. */
void near_suggest(const struct near *near, struct error *err);

#endif
