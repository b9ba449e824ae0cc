// SPDX-License-Identifier: MIT
#include "base/pairs.h"

static int by_addresses(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	return (a->second > b->second) - (a->second < b->second);
}

void pairs_settle(struct pairs *pairs)
{
	size_t kept = 1;

	if (!pairs->nr)
		return;
	qsort(pairs->at, pairs->nr, sizeof(struct pair), by_addresses);
	for (size_t i = 1; i < pairs->nr; i++) {
		if (by_addresses(&pairs->at[kept - 1], &pairs->at[i]))
			pairs->at[kept++] = pairs->at[i];
		else
			pairs->at[kept - 1].count += pairs->at[i].count;
	}
	pairs->nr = kept;
}

size_t pairs_find(const struct pairs *pairs, u64 first, u64 second)
{
	const struct pair wanted = { .first = first, .second = second };
	size_t low = 0, high = pairs->nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (by_addresses(&pairs->at[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

u64 pairs_count(const struct pairs *pairs, u64 first, u64 second)
{
	size_t i = pairs_find(pairs, first, second);

	if (i == pairs->nr || pairs->at[i].first != first || pairs->at[i].second != second)
		return 0;
	return pairs->at[i].count;
}
