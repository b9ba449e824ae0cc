// SPDX-License-Identifier: MIT
#include "decode/shard.h"

/* Chunks that a shard merges before its own, so that streams with equal times take their turns. */
#define WARM_CHUNKS 4

struct entry {
	struct chunk_place place;
	size_t size;
};

struct census {
	ARRAY(struct entry) entries;
	u64 bytes;
};

static int count_stream(struct census *census, struct cutter cutter, struct chunk *chunk)
{
	int found;

	while ((found = cutter_next(&cutter, chunk)) > 0) {
		if (!array_push(&census->entries,
				(struct entry){ chunk_place(chunk), chunk->pt.size }))
			return -ENOMEM;
		census->bytes += chunk->pt.size;
	}
	return found;
}

static int by_place(const void *a, const void *b)
{
	return chunk_place_compare(((const struct entry *)a)->place,
				   ((const struct entry *)b)->place);
}

static size_t first_of(const struct census *census, u32 shard, u32 nr_shards)
{
	u64 before = (unsigned __int128)census->bytes * shard / nr_shards, sum = 0;
	size_t index = 0;

	while (index < census->entries.nr && sum < before)
		sum += census->entries.at[index++].size;
	return index;
}

static struct chunk_place place_of_entry(const struct census *census, size_t index)
{
	return index < census->entries.nr ? census->entries.at[index].place :
					    (struct chunk_place){ .tsc = TSC_NEVER };
}

int shard_plan(struct supply *supply)
{
	const struct recording *recording = supply->recording;
	u32 shard = supply->options->shard, nr_shards = supply->options->nr_shards;
	struct chunk *chunk = calloc(1, sizeof(*chunk));
	struct census census = { 0 };
	int ret = chunk ? 0 : -ENOMEM;

	for (size_t i = 0; i < recording->streams.nr && !ret; i++)
		ret = count_stream(&census, supply_cutter(supply, recording->streams.at[i]), chunk);
	chunk_free(chunk);
	if (census.entries.nr)
		qsort(census.entries.at, census.entries.nr, sizeof(struct entry), by_place);

	if (shard) {
		size_t first = first_of(&census, shard, nr_shards);

		supply->from = place_of_entry(&census, first);
		supply->warm_from = place_of_entry(&census, first - MIN(first, WARM_CHUNKS)).tsc;
	}
	if (shard + 1 < nr_shards)
		supply->to = place_of_entry(&census, first_of(&census, shard + 1, nr_shards));
	supply->by_time = !recording->timeless && !supply->code.rules->counts_only;
	free(census.entries.at);
	return ret;
}
