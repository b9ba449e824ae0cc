/* SPDX-License-Identifier: MIT */
/*
 * The code that one file carries. What a traced task maps is about to run, and is wanted at once.
 * Other mappings are wanted only if the trace has an address in them.
 */
#ifndef PTCAP_CAPTURE_CARGO_H
#define PTCAP_CAPTURE_CARGO_H

#include "capture/copies.h"
#include "capture/visited.h"

struct cargo_item {
	struct copy *copy;
	bool wanted, written;
};

struct cargo_range {
	u64 start, length;
	size_t item;
};

struct cargo {
	struct copies *copies;
	u64 serial, kernel_serial;
	ARRAY(struct cargo_item) items;
	ARRAY(struct cargo_range) undecided;
	size_t waiting; /* items that are wanted, and will be written once compressed */
	struct visited visited;
	bool failed; /* memory ran out */
};

void cargo_start(struct cargo *cargo, struct copies *copies);

/* With @sure, the mapping is known to be a traced task's, made during this file's trace. */
void cargo_add_mapping(struct cargo *cargo, const struct record_mmap2 *map, bool sure);

/* Takes on the kernel code that has been copied since the last call. */
void cargo_add_kernel(struct cargo *cargo);

/* Wants the mappings that @visited has reached; from the recording thread, @prepare them too. */
void cargo_decide(struct cargo *cargo, bool prepare);

/* Adds the entries that are wanted and ready to @entries, once. */
void cargo_take_ready(struct cargo *cargo, struct buffer *entries);

/* On the worker: adds the next that is wanted, ready or not. False if there is none. */
bool cargo_take_next(struct cargo *cargo, size_t *cursor, struct buffer *entries);

/* The content of FEATURE_BUILD_ID. */
void cargo_list_build_ids(const struct cargo *cargo, struct buffer *out);
void cargo_free(struct cargo *cargo);

#endif
