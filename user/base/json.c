// SPDX-License-Identifier: MIT
#include "base/json.h"

#include <unistr.h>

void text_json(struct buffer *text, const char *string)
{
	const u8 *at = (const u8 *)string, *clean = at;

	if (!string) {
		text_string(text, "null");
		return;
	}
	text_char(text, '"');
	while (*at) {
		ucs4_t c = *at;
		int size = c < 0x80 ? 1 : u8_strmbtouc(&c, at);

		if (size > 0 && c >= ' ' && c != '"' && c != '\\' && (c < 0x7f || c >= 0xa0)) {
			at += size;
			continue;
		}
		buffer_add(text, clean, at - clean);
		if (size < 0)
			text_string(text, "\\ufffd");
		else
			text_printf(text, c == '"' || c == '\\' ? "\\%c" : "\\u%04x", c);
		clean = at += MAX(size, 1);
	}
	buffer_add(text, clean, at - clean);
	text_char(text, '"');
}
