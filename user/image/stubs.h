/* SPDX-License-Identifier: MIT */
/*
 * Code that has no symbol of its own. PLT stubs are named by the slots that they jump through and
 * not, as in perf, by their order.
 */
#ifndef PTCAP_IMAGE_STUBS_H
#define PTCAP_IMAGE_STUBS_H

#include "base/array.h"
#include "image/place.h"

/* Like place_of(), but a stub of any kind of PLT has its true name, and symbol->plt set. */
struct place place_true_of(struct location at);

/*
 * Even a stripped file lists where its functions start, for unwinding. For a place from
 * place_true_of(), gives the starts on either side, in the terms of its address.
 */
bool place_between_starts(const struct place *place, u64 *start, u64 *end);

/* One image's, in order. */
struct stubs {
	struct symbol *at;
	size_t nr, room;
	const u8 *starts; /* the table in .eh_frame_hdr */
	u32 nr_starts;
	u64 origin; /* of its entries */
};

void stubs_free(struct stubs *stubs);

#endif
