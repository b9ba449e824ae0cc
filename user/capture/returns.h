/* SPDX-License-Identifier: MIT */
/* Where breakpoints can see that a function has returned. */
#ifndef PTCAP_CAPTURE_RETURNS_H
#define PTCAP_CAPTURE_RETURNS_H

#include "capture/lookup.h"

/* Of the four debug registers, the entry takes one, and setting a trigger up borrows another. */
#define MAX_RETURNS 2

struct returns {
	size_t nr;
	u64 offsets[MAX_RETURNS];
	bool at_callers; /* calls through pointers and from other files are missed */
};

/* The function's RET instructions or, if those will not do, the places that call it. */
int returns_find(const struct lookup *lookup, const struct symbol *function,
		 struct returns *returns, struct error *err);

#endif
