// SPDX-License-Identifier: MIT
#include "capture/near.h"

#include <ctype.h>

/* Levenshtein's, without regard to case. Both are shorter than NEAR_LENGTH. */
static size_t edit_distance(const char *a, const char *b, size_t b_length)
{
	size_t row[NEAR_LENGTH];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_length; j++) {
			size_t replaced = diagonal + (tolower((u8)*a) != tolower((u8)b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_length];
}

void near_consider(struct near *near, const char *name)
{
	size_t wanted = strlen(near->wanted), length = strlen(name);
	size_t limit = wanted / 4 + 1, distance = limit + 1, at = 0;

	if (wanted >= NEAR_LENGTH || length >= NEAR_LENGTH)
		return;
	if (MAX(wanted, length) - MIN(wanted, length) <= limit)
		distance = edit_distance(near->wanted, name, length);
	/* After the misspellings come the names that hold the wanted one, shortest first. */
	if (distance > limit) {
		if (!strcasestr(name, near->wanted))
			return;
		distance = limit + length;
	}
	for (; at < near->nr && near->best[at].distance <= distance; at++)
		if (!strcmp(near->best[at].name, name))
			return;
	if (at == NEAR_NAMES)
		return;
	near->nr = MIN(near->nr + 1, NEAR_NAMES);
	memmove(&near->best[at + 1], &near->best[at], (near->nr - at - 1) * sizeof(*near->best));
	near->best[at].distance = distance;
	memcpy(near->best[at].name, name, length + 1);
}

void near_suggest(const struct near *near, struct error *err)
{
	for (size_t i = 0; i < near->nr; i++) {
		bool last = i == near->nr - 1;
		const char *joint = last ? " or" : ",";

		error_set(err, "%s%s %s%s", err->text, i ? joint : "; did you mean",
			  near->best[i].name, last ? "?" : "");
	}
}
