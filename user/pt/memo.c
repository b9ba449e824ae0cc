// SPDX-License-Identifier: MIT
#include "pt/memo.h"

#include <errno.h>

#include "base/pages.h"
#include "pt/code.h"

#define FIRST_ENTRIES 2048

static size_t lists_size(const struct pt_memo *memo)
{
	/* The fast path copies whole vectors, and so reads past the last list. */
	return ((size_t)memo->max_entries * PT_EDGES_PER_ENTRY + 1024) * sizeof(u32);
}

static void resize(struct pt_memo *memo, u32 nr_entries)
{
	memo->nr_entries = nr_entries;
	memo->shift = 64 - __builtin_ctz(nr_entries);
	memo->used = 0;
}

int pt_memo_init(struct pt_memo *memo, size_t budget, bool counts)
{
	size_t entry_cost = sizeof(struct pt_entry) + PT_EDGES_PER_ENTRY * sizeof(u32);

	*memo = (struct pt_memo){ .max_entries = 2 };
	while (2 * entry_cost * memo->max_entries <= budget)
		memo->max_entries *= 2;
	memo->lists = pages_reserve(lists_size(memo));
	if (counts)
		memo->counts = pages_reserve(PT_MAX_EDGES * sizeof(u64));
	memo->entries = pages_reserve(memo->max_entries * sizeof(struct pt_entry));
	resize(memo, MIN(FIRST_ENTRIES, memo->max_entries));
	return memo->entries && memo->lists && (!counts || memo->counts) ? 0 : -ENOMEM;
}

void pt_memo_free(struct pt_memo *memo)
{
	pages_release(memo->entries, memo->max_entries * sizeof(struct pt_entry));
	pages_release(memo->lists, lists_size(memo));
	pages_release(memo->counts, PT_MAX_EDGES * sizeof(u64));
}

static void add_up_harvested(struct pt_memo *memo)
{
	for (size_t i = 0; i < memo->nr_harvested; i++) {
		const struct pt_harvested *step = &memo->harvested[i];

		for (u32 edge = 0; edge < step->nr_edges; edge++)
			memo->counts[memo->lists[step->list + edge]] += step->hits;
	}
	memo->nr_harvested = 0;
}

static inline void harvest(struct pt_memo *memo, struct pt_entry *entry)
{
	if (!memo->counts || !entry->hits)
		return;
	__builtin_prefetch(memo->lists + entry->yield.list);
	memo->harvested[memo->nr_harvested++] =
		(struct pt_harvested){ entry->yield.list, entry->yield.nr_edges, entry->hits };
	entry->hits = 0;
	if (memo->nr_harvested == ARRAY_SIZE(memo->harvested))
		add_up_harvested(memo);
}

void pt_memo_count(struct pt_memo *memo, const u32 *edges, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		memo->counts[edges[i]]++;
}

void pt_memo_harvest(struct pt_memo *memo)
{
	for (u32 i = 0; memo->counts && i < memo->nr_entries; i++)
		harvest(memo, &memo->entries[i]);
	add_up_harvested(memo);
}

void pt_memo_clear(struct pt_memo *memo)
{
	pt_memo_harvest(memo);
	memset(memo->entries, 0, memo->nr_entries * sizeof(struct pt_entry));
	memo->used = memo->lists_used = 0;
}

struct pt_entry *pt_memo_find(struct pt_memo *memo, struct pt_key key)
{
	struct pt_entry *home = pt_memo_home(memo, pt_key_hash(key));
	struct pt_entry *other = pt_memo_neighbour(memo, home), hotter;

	if (pt_key_equal(home->key, key))
		return home;
	if (!pt_key_equal(other->key, key))
		return NULL;
	if (other->hits <= home->hits)
		return other;
	hotter = *other;
	*other = *home;
	*home = hotter;
	return home;
}

static void place(struct pt_memo *memo, const struct pt_entry *entry)
{
	struct pt_entry *home = pt_memo_home(memo, pt_key_hash(entry->key));
	struct pt_entry *other = pt_memo_neighbour(memo, home), *slot = home;

	if (home->key.blocks && (!other->key.blocks || other->hits < home->hits))
		slot = other;
	harvest(memo, slot);
	*slot = *entry;
	memo->used++;
}

/* Doubles in place. Every pair's entries move up, so the highest go first. */
static void grow(struct pt_memo *memo)
{
	u32 pair = memo->nr_entries;

	resize(memo, 2 * memo->nr_entries);
	while (pair) {
		struct pt_entry old[2];

		pair -= 2;
		memcpy(old, &memo->entries[pair], sizeof(old));
		memset(&memo->entries[pair], 0, sizeof(old));
		for (int i = 0; i < 2; i++) {
			bool second = old[1].hits > old[0].hits ? !i : i;

			if (old[second].key.blocks)
				place(memo, &old[second]);
		}
	}
}

void pt_memo_add(struct pt_memo *memo, const struct pt_entry *entry, const u32 *edges)
{
	struct pt_entry listed = *entry;

	if (memo->used > memo->nr_entries / 2 && memo->nr_entries < memo->max_entries)
		grow(memo);
	if (pt_memo_full(memo))
		pt_memo_clear(memo);
	listed.yield.list = entry->yield.nr_edges ? memo->lists_used : 0;
	if (entry->yield.nr_edges)
		memcpy(memo->lists + listed.yield.list, edges,
		       entry->yield.nr_edges * sizeof(*edges));
	memo->lists_used += entry->yield.nr_edges;
	place(memo, &listed);
}
