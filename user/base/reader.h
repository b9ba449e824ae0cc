/* SPDX-License-Identifier: MIT */
/*
 * The one way through untrusted bytes. A read past the end gives zeros or NULL and marks the
 * reader as overrun, so that a caller can check once, after many reads.
 */
#ifndef PTCAP_BASE_READER_H
#define PTCAP_BASE_READER_H

#include "base/types.h"

struct bytes {
	const u8 *data;
	size_t size;
};

struct reader {
	const u8 *at;
	size_t left;
	bool overrun;
};

static inline struct reader reader_of(struct bytes bytes)
{
	return (struct reader){ bytes.data, bytes.size, false };
}

/* The part at @offset, or none (NULL data) unless all of it is there. */
static inline struct bytes bytes_part(struct bytes bytes, u64 offset, u64 size)
{
	if (!bytes.data || offset > bytes.size || size > bytes.size - offset)
		return (struct bytes){};
	return (struct bytes){ bytes.data + offset, size };
}

/* Everything from @offset on. */
static inline struct bytes bytes_from(struct bytes bytes, u64 offset)
{
	return bytes_part(bytes, offset, bytes.size - offset);
}

static inline struct bytes read_bytes(struct reader *reader, u64 size)
{
	struct bytes part = bytes_part((struct bytes){ reader->at, reader->left }, 0, size);

	if (!part.data) {
		*reader = (struct reader){ .overrun = true };
		return part;
	}
	reader->at += size;
	reader->left -= size;
	return part;
}

static inline struct bytes read_array(struct reader *reader, u64 count, size_t size)
{
	u64 total;

	return read_bytes(reader, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

static inline u32 read_u32(struct reader *reader)
{
	const u8 *from = read_bytes(reader, sizeof(u32)).data;

	return from ? load32(from) : 0;
}

static inline u64 read_u64(struct reader *reader)
{
	const u8 *from = read_bytes(reader, sizeof(u64)).data;

	return from ? load64(from) : 0;
}

/* Copies @size bytes into a structure; zeroes it if they are not there. */
static inline bool read_into(struct reader *reader, void *to, size_t size)
{
	const u8 *from = read_bytes(reader, size).data;

	if (from)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
	return from;
}

/* The string that @bytes start with, or NULL if it does not end within them. */
static inline const char *bytes_string(struct bytes bytes)
{
	return bytes.size && memchr(bytes.data, 0, bytes.size) ? (const char *)bytes.data : NULL;
}

/* A NUL-terminated string. */
static inline const char *read_string(struct reader *reader)
{
	const char *text = bytes_string((struct bytes){ reader->at, reader->left });

	read_bytes(reader, text ? strlen(text) + 1 : UINT64_MAX);
	return text;
}

#endif
