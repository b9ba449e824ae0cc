// SPDX-License-Identifier: MIT
#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#define FIRST_BLOCK 1024
#define MAX_DOUBLINGS 8

void *arena_alloc(struct arena *arena, size_t size)
{
	size = roundup(size, sizeof(u64));
	if (size > arena->left || !arena->next) {
		size_t room =
			MAX(size, (size_t)FIRST_BLOCK << MIN(arena->blocks.nr, MAX_DOUBLINGS));
		u8 *block = calloc(1, room);

		if (!block || !array_push(&arena->blocks, block)) {
			free(block);
			arena->failed = true;
			return NULL;
		}
		arena->next = block;
		arena->left = room;
	}
	arena->next += size;
	arena->left -= size;
	return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *from, size_t size)
{
	void *to = arena_alloc(arena, size);

	return to ? memcpy(to, from, size) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	char *text, *copy;
	va_list args;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		arena->failed = true;
		return NULL;
	}
	copy = arena_copy(arena, text, length + 1UL);
	free(text);
	return copy;
}

void arena_free(struct arena *arena)
{
	for (size_t i = 0; i < arena->blocks.nr; i++)
		free(arena->blocks.at[i]);
	free(arena->blocks.at);
	*arena = (struct arena){};
}
