/* SPDX-License-Identifier: MIT */
/*
 * Bytes or text under construction. A zeroed buffer is empty. Running out of memory is remembered,
 * so that a writer checks once, at the end.
 */
#ifndef PTCAP_BASE_BUFFER_H
#define PTCAP_BASE_BUFFER_H

#include "base/array.h"

/* This much beyond any reserved room may be read and overwritten, so copies can be wide. */
#define BUFFER_SLACK 512

struct buffer {
	union {
		u8 *at;
		char *chars;
	};
	size_t nr, room;
	bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t more);
void buffer_free(struct buffer *buffer);

/* Makes room for @more bytes and a NUL. */
static inline bool buffer_reserve(struct buffer *buffer, size_t more)
{
	return likely(buffer->nr + more < buffer->room) || buffer_grow(buffer, more);
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	if (size && buffer_reserve(buffer, size)) {
		memcpy(buffer->at + buffer->nr, data, size);
		buffer->nr += size;
	}
}

void buffer_fill(struct buffer *buffer, char byte, size_t count);

static inline void buffer_zeros(struct buffer *buffer, size_t size)
{
	buffer_fill(buffer, 0, size);
}

/* Leaves a NUL after the content, not counted in nr. @path is relative to @dir, as in openat. */
int buffer_read(struct buffer *buffer, int dir, const char *path);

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
