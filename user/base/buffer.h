/* SPDX-License-Identifier: MIT */
/*
 * Bytes under construction. A zeroed buffer is empty. When memory runs out, it ignores further
 * additions and sets failed, so that a caller checks once, at the end.
 */
#ifndef PTCAP_BASE_BUFFER_H
#define PTCAP_BASE_BUFFER_H

#include "base/array.h"

struct buffer {
	u8 *at;
	size_t nr, room;
	bool failed;
};

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_zeros(struct buffer *buffer, size_t size);

/* Both leave a NUL after the content, not counted in nr. @path is relative to @dir, as in openat.
 */
void buffer_printf(struct buffer *buffer, const char *format, ...) __printf(2, 3);
int buffer_read(struct buffer *buffer, int dir, const char *path);

void buffer_free(struct buffer *buffer);

static inline void buffer_u32(struct buffer *buffer, u32 value)
{
	buffer_add(buffer, &value, sizeof(value));
}

static inline void buffer_u64(struct buffer *buffer, u64 value)
{
	buffer_add(buffer, &value, sizeof(value));
}

/* Adds @text with its NUL. */
static inline void buffer_string(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text) + 1);
}

#endif
