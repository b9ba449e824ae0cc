// SPDX-License-Identifier: MIT
#include "output/dump_packets.h"

#include <stdlib.h>

#include "pt/packet.h"

#define KNOWN_BITS 14
#define PADDED_SIZE 8 /* a line takes in the PADs after its packet, up to this many bytes */
#define SHORT_LINE 80

/* Few packets are new: traces repeat the same outcomes and targets. This is the end of a line. */
struct known_line {
	u64 key, more; /* the packet's first byte, type and size; and its next 8 bytes */
	u8 length;
	char text[111];
};

static void describe(struct buffer *text, const u8 *data, size_t size,
		     const struct pt_packet *packet)
{
	char words[PT_PACKET_TEXT_MAX];

	text_bytes(text, data, size);
	text_spaces(text, 3 * (PT_PACKET_MAX - size) + 1);
	buffer_add(text, words, pt_packet_text(packet, words));
	text_char(text, '\n');
}

static void add_offset(struct buffer *text, u64 offset)
{
	char *to = text->chars + text->nr;

	if (unlikely(offset >> 32)) {
		text_printf(text, ".  %08llx: ", (unsigned long long)offset);
		return;
	}
	/* The leading one keeps the zeros. It lands in column 7, and is left behind. */
	store_hex16(to, 1ULL << 32 | offset);
	memmove(to + 3, to + 8, 8);
	to[0] = '.';
	to[1] = to[2] = to[12] = ' ';
	to[11] = ':';
	text->nr += 13;
}

/* At least 9 bytes of @data can be read. */
static void describe_again(struct packet_dump *dump, const u8 *data, size_t size,
			   const struct pt_packet *packet)
{
	const u64 key = data[0] | packet->type << 8 | size << 16;
	const u64 more = size > 1 ? load64(data + 1) << (72 - 8 * size) : 0;
	const u64 hash = (key + (more ^ more >> 29)) * 0x9e3779b97f4a7c15ULL;
	struct known_line *line = &dump->known[hash >> (64 - KNOWN_BITS)];
	struct buffer *text = &dump->text;
	size_t start = text->nr;

	if (likely(line->key == key && line->more == more)) {
		memcpy(text->chars + start, line->text, SHORT_LINE);
		if (unlikely(line->length > SHORT_LINE))
			memcpy(text->chars + start, line->text, sizeof(line->text));
		text->nr += line->length;
		return;
	}
	describe(text, data, size, packet);
	if (text->failed || text->nr - start > sizeof(line->text))
		return;
	line->key = key;
	line->more = more;
	line->length = text->nr - start;
	memcpy(line->text, text->chars + start, line->length);
}

int dump_packets(struct packet_dump *dump, const u8 *data, size_t size, struct error *err)
{
	struct buffer *text = &dump->text;
	u8 item_size = 0;

	if (!dump->known)
		dump->known = calloc(1 << KNOWN_BITS, sizeof(*dump->known));
	if (!dump->known)
		return no_memory(err);
	text_printf(text, ". ... Intel Processor Trace data: size %zu bytes\n", size);
	for (size_t at = 0, length; at < size; at += length) {
		const size_t left = size - at;
		struct pt_packet packet;

		if (text->nr >= DUMP_WRITE_SIZE) {
			int result = text_write(text, dump->fd, err);

			if (result)
				return result;
		}
		if (!buffer_reserve(text, 64))
			return no_memory(err);
		if (!pt_packet_parse(data + at, left, &item_size, &packet))
			packet = (struct pt_packet){ .type = PT_PACKET_BAD, .size = 1 };
		length = packet.size;
		while (length < MIN(left, PADDED_SIZE) && !data[at + length] &&
		       packet.type != PT_PACKET_BAD)
			length++;
		add_offset(text, at);
		if (likely(length <= 9 && left >= 9))
			describe_again(dump, data + at, length, &packet);
		else
			describe(text, data + at, length, &packet);
	}
	return 0;
}

void packet_dump_free(struct packet_dump *dump)
{
	buffer_free(&dump->text);
	free(dump->known);
}
