// SPDX-License-Identifier: MIT
#include "base/array.h"

bool array_grow(void *at, size_t *room, size_t needed, size_t size)
{
	size_t larger = MAX(MAX(needed, *room * 2), 8);
	void *elements;

	memcpy(&elements, at, sizeof(elements));
	elements = reallocarray(elements, larger, size);
	if (!elements)
		return false;
	memcpy(at, &elements, sizeof(elements));
	*room = larger;
	return true;
}

void array_zero_up_to(void *at, size_t *nr, size_t index, size_t size)
{
	memset((char *)at + *nr * size, 0, (index + 1 - *nr) * size);
	*nr = index + 1;
}
