/* SPDX-License-Identifier: MIT */
/* Writes protocol buffers field by field, since a timeline has too many messages to build them. */
#ifndef PTCAP_OUTPUT_PROTOBUF_H
#define PTCAP_OUTPUT_PROTOBUF_H

#include "base/text.h"

#define PROTO_MAX_VARINT 10
#define PROTO_NUMBER(field) ((field) << 3)
#define PROTO_BYTES(field) ((field) << 3 | 2)

/* Returns the end. */
static inline u8 *proto_store(u8 *to, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = value | 0x80;
	*to = value;
	return to + 1;
}

static inline void proto_varint(struct buffer *text, u64 value)
{
	u8 bytes[PROTO_MAX_VARINT];

	buffer_add(text, bytes, proto_store(bytes, value) - bytes);
}

static inline void proto_number(struct buffer *text, u32 field, u64 value)
{
	proto_varint(text, PROTO_NUMBER(field));
	proto_varint(text, value);
}

/* Starts a message or a string. Give the result to proto_end(). */
static inline size_t proto_begin(struct buffer *text, u32 field)
{
	proto_varint(text, PROTO_BYTES(field));
	return text->nr;
}

/* Puts the length in front of what was added. */
static inline void proto_end(struct buffer *text, size_t start)
{
	u8 bytes[PROTO_MAX_VARINT];
	size_t size = text->nr - start, prefix = proto_store(bytes, size) - bytes;

	text_right(text, start, size + prefix);
	if (!text->failed)
		memcpy(text->chars + start, bytes, prefix);
}

static inline void proto_string(struct buffer *text, u32 field, const char *string)
{
	size_t start = proto_begin(text, field);

	text_string(text, string);
	proto_end(text, start);
}

#endif
