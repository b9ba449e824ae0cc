// SPDX-License-Identifier: MIT
#include "base/quote.h"

#include <unistr.h>

#define SHELL_PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./"

/* The size of the printable character at @at, or 0. XML has no U+FFFE or U+FFFF. */
static int printable_size(const char *at)
{
	ucs4_t c = (u8)*at;
	int size = c < 0x80 ? 1 : u8_strmbtouc(&c, (const u8 *)at);

	return size > 0 && c >= ' ' && (c < 0x7f || c >= 0xa0) && (c | 1) != 0xffff ? size : 0;
}

void text_printable(struct buffer *text, const char *string, const char *also)
{
	while (*string) {
		int size = strchr(also, *string) ? 0 : printable_size(string);

		if (size)
			buffer_add(text, string, size);
		else
			text_printf(text, "\\x%02x", (u8)*string);
		string += MAX(size, 1);
	}
}

void text_xml(struct buffer *text, const char *string)
{
	for (; *string; string++) {
		if (strchr("<>&\"'", *string))
			text_printf(text, "&#%d;", *string);
		else
			text_char(text, *string);
	}
}

void text_shell_word(struct buffer *text, const char *string)
{
	const char *at = string;

	if (*string && !string[strspn(string, SHELL_PLAIN)]) {
		text_string(text, string);
		return;
	}
	while (*at && *at != '\'' && printable_size(at))
		at += printable_size(at);
	text_string(text, *at ? "$'" : "'");
	text_printable(text, string, *at ? "'\\" : "");
	text_char(text, '\'');
}
