/* SPDX-License-Identifier: MIT */
/* Writes text into a buffer. */
#ifndef PTCAP_BASE_TEXT_H
#define PTCAP_BASE_TEXT_H

#include <emmintrin.h>

#include "base/buffer.h"
#include "base/error.h"

/* For our own words. What comes from a file goes through text_escaped(). */
static inline void text_string(struct buffer *text, const char *string)
{
	buffer_add(text, string, strlen(string));
}

static inline void text_char(struct buffer *text, char c)
{
	buffer_add(text, &c, 1);
}

/* Control characters become \xNN, so that they cannot forge a line or drive a terminal. */
void text_escaped(struct buffer *text, const char *string);
/* The same for at most @size bytes of source code or the like, whose tabs stay. */
void text_escaped_line(struct buffer *text, const char *string, size_t size);

void text_spaces(struct buffer *text, size_t count);
/* Pads what was added since @start to @width: with spaces after it, or before it. */
void text_left(struct buffer *text, size_t start, size_t width);
void text_right(struct buffer *text, size_t start, size_t width);

/* Right-aligned in at least @width columns. */
void text_decimal(struct buffer *text, u64 value, size_t width);
void text_signed(struct buffer *text, s64 value, size_t width);
void text_hex(struct buffer *text, u64 value, size_t width);
/* Decimal, with leading zeros up to @width. */
void text_digits(struct buffer *text, u64 value, size_t width);
/* Each as " xx". */
void text_bytes(struct buffer *text, const u8 *bytes, size_t size);
/* It leaves a NUL after the content. */
void text_printf(struct buffer *text, const char *format, ...) __printf(2, 3);

/* The text as a C string, valid until the next change. */
const char *text_terminated(struct buffer *text);

/* Writes all of the text to @fd, and empties it. */
int text_write(struct buffer *text, int fd, struct error *err);

/* Stores exactly what "%16llx" prints. */
static inline void store_hex16(char *to, u64 value)
{
	__m128i bytes = _mm_cvtsi64_si128((s64)__builtin_bswap64(value));
	__m128i nibbles = _mm_unpacklo_epi8(_mm_srli_epi64(bytes, 4), bytes) & _mm_set1_epi8(15);
	__m128i letters = _mm_cmpgt_epi8(nibbles, _mm_set1_epi8(9)) & _mm_set1_epi8('a' - '9' - 1);
	__m128i digits = _mm_add_epi8(_mm_add_epi8(nibbles, _mm_set1_epi8('0')), letters);
	__m128i columns = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
	__m128i leading =
		_mm_cmplt_epi8(columns, _mm_set1_epi8((char)(__builtin_clzll(value | 1) / 4)));

	/* A space is a zero without bit 4. */
	_mm_storeu_si128((__m128i *)to, digits ^ (leading & _mm_set1_epi8('0' ^ ' ')));
}

/*
 * The eight decimal digits of a value below 100000000, first digit in the lowest byte. Each step
 * splits all the groups at once, dividing by means of a reciprocal.
 */
static inline u64 eight_digits(u32 value)
{
	u64 fours = value / 10000 | (u64)(value % 10000) << 32;
	u64 hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
	u64 twos = hundreds | (fours - 100 * hundreds) << 16;
	u64 tens = (twos * 103 >> 10) & 0x000f000f000f000f;

	return tens | (twos - 10 * tens) << 8 | 0x3030303030303030;
}

#endif
