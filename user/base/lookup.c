// SPDX-License-Identifier: MIT
#include "base/lookup.h"

#include "base/array.h"

#define FIRST_SIZE 16

bool lookup_grow(struct lookup *lookup)
{
	struct lookup grown = { .used = lookup->used, .size = MAX(2 * lookup->size, FIRST_SIZE) };

	grown.slots = calloc(grown.size, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < lookup->size; i++) {
		if (lookup->slots[i].number)
			*lookup_probe(&grown, lookup->slots[i].key) = lookup->slots[i];
	}
	free(lookup->slots);
	*lookup = grown;
	return true;
}

u32 names_number(struct names *names, const char *name)
{
	u32 fresh = MAX(names->nr, 1), number;
	u64 hash = 0;

	for (const char *at = name; *at; at++)
		hash = (hash + (u8)*at) * 0x100000001b3;
	if (!array_reserve(names, 2))
		return 0;
	/* Names with equal hashes take the keys that follow. */
	do
		number = lookup_number(&names->lookup, hash++, fresh);
	while (number && number < names->nr && strcmp(names->at[number], name) != 0);
	if (number != fresh)
		return number;
	names->at[0] = NULL;
	names->at[fresh] = strdup(name);
	if (!names->at[fresh])
		return 0;
	names->nr = fresh + 1;
	return fresh;
}

void names_free(struct names *names)
{
	for (size_t i = 0; i < names->nr; i++)
		free(names->at[i]);
	free((void *)names->at);
	free(names->lookup.slots);
}
