/* SPDX-License-Identifier: MIT */
/* Small objects that are all freed together. A zeroed arena is empty. It has no lock. */
#ifndef PTCAP_BASE_ARENA_H
#define PTCAP_BASE_ARENA_H

#include "base/array.h"

struct arena {
	ARRAY(void *) blocks;
	u8 *next;
	size_t left;
	bool failed; /* memory ran out at some point */
};

/* Zeroed and aligned to eight bytes. NULL when memory is out. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *from, size_t size);
char *arena_printf(struct arena *arena, const char *format, ...) __printf(2, 3);
void arena_free(struct arena *arena);

/* A copy of a structure, given as a value. */
#define arena_new(arena, ...)                                               \
	({                                                                  \
		__typeof__(__VA_ARGS__) new_ = __VA_ARGS__;                 \
		(__typeof__(new_) *)arena_copy(arena, &new_, sizeof(new_)); \
	})

#endif
