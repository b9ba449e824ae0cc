// SPDX-License-Identifier: MIT
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool text_grow(struct text *text, size_t more)
{
	size_t room = MAX(2 * text->room, text->nr + more + 256);
	char *at = more < SIZE_MAX / 4 ? realloc(text->at, room + TEXT_SLACK) : NULL;

	if (!at) {
		text->failed = true;
		return false;
	}
	text->at = at;
	text->room = room;
	return true;
}

void text_free(struct text *text)
{
	free(text->at);
	*text = (struct text){};
}

/* The length of the control character at @at, if there is one. UTF-8 has two-byte ones. */
static size_t control_size(const u8 *at, const u8 *end, bool tabs)
{
	if (*at < ' ' || *at == 0x7f)
		return !(tabs && *at == '\t');
	return *at == 0xc2 && at + 1 < end && (at[1] & 0xe0) == 0x80 ? 2 : 0;
}

/* Whether all eight bytes are from ' ' to '~'. Any other sets a top bit in one of the terms. */
static bool is_plain(u64 bytes)
{
	const u64 ones = 0x0101010101010101;

	return !((bytes | (bytes + ones) | (bytes - ' ' * ones)) & 0x80 * ones);
}

static void add_escaped(struct text *text, const char *string, size_t size, bool tabs)
{
	const u8 *at = (const u8 *)string, *end = at + size, *clean = at;

	while (at < end) {
		size_t control;

		if (end - at >= 8 && is_plain(load64(at))) {
			at += 8;
			continue;
		}
		control = control_size(at, end, tabs);
		if (!control) {
			at++;
			continue;
		}
		text_add(text, clean, at - clean);
		while (control--)
			text_printf(text, "\\x%02x", *at++);
		clean = at;
	}
	text_add(text, clean, at - clean);
}

void text_escaped(struct text *text, const char *string)
{
	add_escaped(text, string, strlen(string), false);
}

void text_escaped_line(struct text *text, const char *string, size_t size)
{
	add_escaped(text, string, strnlen(string, size), true);
}

static void fill(struct text *text, char c, size_t count)
{
	if (text_reserve(text, count)) {
		memset(text->at + text->nr, c, count);
		text->nr += count;
	}
}

void text_spaces(struct text *text, size_t count)
{
	fill(text, ' ', count);
}

void text_left(struct text *text, size_t start, size_t width)
{
	if (text->nr - start < width)
		text_spaces(text, width - (text->nr - start));
}

void text_right(struct text *text, size_t start, size_t width)
{
	size_t size = text->nr - start;

	if (size >= width || !text_reserve(text, width - size))
		return;
	memmove(text->at + start + width - size, text->at + start, size);
	memset(text->at + start, ' ', width - size);
	text->nr = start + width;
}

static void add_number(struct text *text, u64 value, bool negative, char pad, size_t width)
{
	char digits[24], *end = digits + sizeof(digits), *at = end;

	do {
		*--at = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	if (negative)
		*--at = '-';
	if (width > (size_t)(end - at))
		fill(text, pad, width - (end - at));
	text_add(text, at, end - at);
}

void text_decimal(struct text *text, u64 value, size_t width)
{
	add_number(text, value, false, ' ', width);
}

void text_signed(struct text *text, s64 value, size_t width)
{
	add_number(text, value < 0 ? -(u64)value : (u64)value, value < 0, ' ', width);
}

void text_digits(struct text *text, u64 value, size_t width)
{
	add_number(text, value, false, '0', width);
}

void text_hex(struct text *text, u64 value, size_t width)
{
	size_t size = MAX(16 - (size_t)__builtin_clzll(value | 1) / 4, MIN(width, 16));
	char digits[16];

	if (width > 16)
		text_spaces(text, width - 16);
	store_hex16(digits, value);
	text_add(text, digits + 16 - size, size);
}

void text_bytes(struct text *text, const u8 *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		const char *digits = "0123456789abcdef";
		char shown[] = { ' ', digits[bytes[i] >> 4], digits[bytes[i] & 15] };

		text_add(text, shown, sizeof(shown));
	}
}

void text_printf(struct text *text, const char *format, ...)
{
	size_t wanted = 128;

	while (text_reserve(text, wanted)) {
		va_list args;
		int size;

		va_start(args, format);
		size = vsnprintf(text->at + text->nr, wanted + 1, format, args);
		va_end(args);
		if (size < 0)
			return;
		if ((size_t)size <= wanted) {
			text->nr += size;
			return;
		}
		wanted = size;
	}
}

const char *text_terminated(struct text *text)
{
	if (!text_reserve(text, 0))
		return "";
	text->at[text->nr] = '\0';
	return text->at;
}

int text_write(struct text *text, int fd, struct error *err)
{
	if (text->failed)
		return no_memory(err);
	for (size_t done = 0; done < text->nr;) {
		ssize_t size = write(fd, text->at + done, text->nr - done);

		if (size >= 0)
			done += size;
		else if (errno != EINTR)
			return failure(err, errno, "cannot write the output: %m");
	}
	text->nr = 0;
	return 0;
}
