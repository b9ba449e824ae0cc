// SPDX-License-Identifier: MIT
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

static void add_escaped(struct buffer *text, const char *string, size_t size, bool tabs)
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
		buffer_add(text, clean, at - clean);
		while (control--)
			text_printf(text, "\\x%02x", *at++);
		clean = at;
	}
	buffer_add(text, clean, at - clean);
}

void text_escaped(struct buffer *text, const char *string)
{
	add_escaped(text, string, strlen(string), false);
}

void text_escaped_line(struct buffer *text, const char *string, size_t size)
{
	add_escaped(text, string, strnlen(string, size), true);
}

void text_spaces(struct buffer *text, size_t count)
{
	buffer_fill(text, ' ', count);
}

void text_left(struct buffer *text, size_t start, size_t width)
{
	if (text->nr - start < width)
		text_spaces(text, width - (text->nr - start));
}

void text_right(struct buffer *text, size_t start, size_t width)
{
	size_t size = text->nr - start;

	if (size >= width || !buffer_reserve(text, width - size))
		return;
	memmove(text->chars + start + width - size, text->chars + start, size);
	memset(text->chars + start, ' ', width - size);
	text->nr = start + width;
}

static void add_number(struct buffer *text, u64 value, bool negative, char pad, size_t width)
{
	char digits[24], *end = digits + sizeof(digits), *at = end;

	do {
		*--at = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	if (negative)
		*--at = '-';
	if (width > (size_t)(end - at))
		buffer_fill(text, pad, width - (end - at));
	buffer_add(text, at, end - at);
}

void text_decimal(struct buffer *text, u64 value, size_t width)
{
	add_number(text, value, false, ' ', width);
}

void text_signed(struct buffer *text, s64 value, size_t width)
{
	add_number(text, value < 0 ? -(u64)value : (u64)value, value < 0, ' ', width);
}

void text_digits(struct buffer *text, u64 value, size_t width)
{
	add_number(text, value, false, '0', width);
}

void text_hex(struct buffer *text, u64 value, size_t width)
{
	size_t size = MAX(16 - (size_t)__builtin_clzll(value | 1) / 4, MIN(width, 16));
	char digits[16];

	if (width > 16)
		text_spaces(text, width - 16);
	store_hex16(digits, value);
	buffer_add(text, digits + 16 - size, size);
}

void text_bytes(struct buffer *text, const u8 *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		const char *digits = "0123456789abcdef";
		char shown[] = { ' ', digits[bytes[i] >> 4], digits[bytes[i] & 15] };

		buffer_add(text, shown, sizeof(shown));
	}
}

void text_printf(struct buffer *text, const char *format, ...)
{
	size_t wanted = 128;

	while (buffer_reserve(text, wanted)) {
		va_list args;
		int size;

		va_start(args, format);
		size = vsnprintf(text->chars + text->nr, wanted + 1, format, args);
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

const char *text_terminated(struct buffer *text)
{
	if (!buffer_reserve(text, 0))
		return "";
	text->chars[text->nr] = '\0';
	return text->chars;
}

int text_write(struct buffer *text, int fd, struct error *err)
{
	if (text->failed)
		return no_memory(err);
	for (size_t done = 0; done < text->nr;) {
		ssize_t size = write(fd, text->chars + done, text->nr - done);

		if (size >= 0)
			done += size;
		else if (errno != EINTR)
			return failure(err, errno, "cannot write the output: %m");
	}
	text->nr = 0;
	return 0;
}
