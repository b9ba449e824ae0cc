// SPDX-License-Identifier: MIT
/* Symbols that come as lines of text. */
#include <ctype.h>
#include <stdlib.h>

#include "image/symbols.h"

/* Gives the table its own copy of @text, with room for a symbol on each line. */
static char *take_text(struct symbols *symbols, struct bytes text)
{
	size_t lines = 1;

	symbols->names = text.size ? strndup((const char *)text.data, text.size) : NULL;
	if (!symbols->names)
		return NULL;
	for (const char *at = symbols->names; (at = strchr(at, '\n')); at++)
		lines++;
	return symbols_reserve(symbols, lines) ? symbols->names : NULL;
}

static char *next_line(char **text)
{
	char *line = strsep(text, "\n");

	if (line)
		line[strcspn(line, "\r")] = 0;
	return line;
}

/* "ADDRESS TYPE NAME", and after a tab "[MODULE]". */
void symbols_from_kallsyms(struct symbols *symbols, struct bytes text, u64 shift)
{
	char *rest = take_text(symbols, text), *line;

	while ((line = next_line(&rest))) {
		u64 address = strtoull(line, &line, 16);
		struct symbol symbol = { .start = address + shift, .end = address + shift };
		u8 type;

		if (line[0] != ' ' || !line[1] || !strchr("TtWwDdBb", line[1]) || line[2] != ' ' ||
		    line[3] == '$')
			continue;
		type = line[1];
		line += 3;
		symbol.raw_name = strsep(&line, "\t");
		symbol.in_module = line;
		symbol.binding = type == 'W' ? STB_WEAK : isupper(type) ? STB_GLOBAL : STB_LOCAL;
		symbol.data = strchr("DdBb", type);
		/* Without the right to see them, all addresses read as 0. */
		if (address && !(shift && symbol.in_module))
			symbols_add(symbols, symbol);
	}
	symbols_settle(symbols);
}

u64 kallsyms_address(struct bytes text, const char *name)
{
	size_t length = strlen(name);

	while (text.size) {
		const u8 *end = memchr(text.data, '\n', text.size) ?: text.data + text.size;
		size_t size = end - text.data, used = size - (size && end[-1] == '\r');
		char address[2 * sizeof(u64) + 1] = {};

		if (used > length && text.data[used - length - 1] == ' ' &&
		    !memcmp(text.data + used - length, name, length))
			return strtoull(memcpy(address, text.data, MIN(used, sizeof(address) - 1)),
					NULL, 16);
		text = bytes_from(text, size + 1);
	}
	return 0;
}

/* "ADDRESS SIZE NAME", where the name may hold spaces. */
void symbols_from_perf_map(struct symbols *symbols, struct bytes text)
{
	char *rest = take_text(symbols, text), *line;

	while ((line = next_line(&rest))) {
		u64 start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);

		if (line[0] == ' ' && line[1])
			symbols_add(symbols, (struct symbol){ .start = start,
							      .end = start + size,
							      .raw_name = line + 1,
							      .binding = STB_GLOBAL });
	}
}
