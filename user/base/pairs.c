// SPDX-License-Identifier: MIT
#include "base/pairs.h"

static int by_addresses(const struct pair *a, const struct pair *b)
{
	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	return COMPARE(a->second, b->second);
}

/* A stable sort by one byte of each pair, at @offset in it. */
static void sort_by_byte(struct pair *to, const struct pair *from, size_t nr, size_t offset)
{
	size_t starts[UINT8_MAX + 1] = { 0 }, start = 0;

	for (size_t i = 0; i < nr; i++)
		starts[((const u8 *)&from[i])[offset]]++;
	for (size_t byte = 0; byte < ARRAY_SIZE(starts); byte++) {
		start += starts[byte];
		starts[byte] = start - starts[byte];
	}
	for (size_t i = 0; i < nr; i++)
		to[starts[((const u8 *)&from[i])[offset]]++] = from[i];
}

/*
 * Addresses differ in few of their bytes, so this is several times as fast as qsort(), which would
 * take most of a fuzzer's run. It needs room for the pairs twice, and returns where they are.
 */
static const struct pair *sort(struct pair *pairs, size_t nr)
{
	struct pair *spare = pairs + nr, differ = { 0 };

	for (size_t i = 1; i < nr; i++) {
		differ.first |= pairs[i].first ^ pairs[0].first;
		differ.second |= pairs[i].second ^ pairs[0].second;
	}
	for (size_t byte = 0; byte < 2 * sizeof(u64); byte++) {
		size_t offset =
			byte % sizeof(u64) + (byte < sizeof(u64) ? offsetof(struct pair, second) :
								   offsetof(struct pair, first));
		struct pair *sorted = spare;

		if (!((const u8 *)&differ)[offset])
			continue;
		sort_by_byte(sorted, pairs, nr, offset);
		spare = pairs;
		pairs = sorted;
	}
	return pairs;
}

void pairs_settle(struct pairs *pairs)
{
	const struct pair *sorted;
	size_t kept = 1;

	pairs->failed |= !array_reserve(pairs, pairs->nr);
	if (!pairs->nr || pairs->failed)
		return;
	sorted = sort(pairs->at, pairs->nr);
	pairs->at[0] = sorted[0];
	for (size_t i = 1; i < pairs->nr; i++) {
		if (by_addresses(&pairs->at[kept - 1], &sorted[i]))
			pairs->at[kept++] = sorted[i];
		else
			pairs->at[kept - 1].count += sorted[i].count;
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
