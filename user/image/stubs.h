/* SPDX-License-Identifier: MIT */
/* PLT stubs, named by the slots that they jump through and not, as in perf, by their order. */
#ifndef PTCAP_IMAGE_STUBS_H
#define PTCAP_IMAGE_STUBS_H

#include "base/array.h"
#include "image/place.h"

/* Like place_of(), but a stub of any kind of PLT has its true name, and symbol->plt set. */
struct place place_true_of(struct location at);

/* One image's, in order. */
struct stubs {
	struct symbol *at;
	size_t nr, room;
};

void stubs_free(struct stubs *stubs);

#endif
