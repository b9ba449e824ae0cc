// SPDX-License-Identifier: MIT
#include "pt/hop_memo.h"

#include <errno.h>

#include "base/pages.h"
#include "pt/hot.h"

#define FIRST_SLOTS 4096
#define SLOTS_PER_HOP 4	  /* at least, so that most hops are at home */
#define TALLIES_PER_HOP 8 /* room in the lists */
#define VECTOR 4	  /* tallies copied at once */
#define USUAL_TALLIES 12

static size_t index_size(const struct pt_hop_memo *memo)
{
	return (size_t)memo->max_hops * SLOTS_PER_HOP * sizeof(u32);
}

static size_t max_tallies(const struct pt_hop_memo *memo)
{
	return (size_t)memo->max_hops * TALLIES_PER_HOP;
}

static size_t lists_size(const struct pt_hop_memo *memo)
{
	return (max_tallies(memo) + 2UL * PT_HOP_TALLIES) * sizeof(struct pt_tally);
}

static size_t touched_size(const struct pt_hop_memo *memo)
{
	return memo->max_hops * sizeof(u32);
}

static size_t nr_slots(const struct pt_hop_memo *memo)
{
	return 1UL << (64 - memo->shift);
}

int pt_hop_memo_init(struct pt_hop_memo *memo, size_t budget)
{
	size_t cost = sizeof(struct pt_hop) + (SLOTS_PER_HOP + 1) * sizeof(u32) +
		      TALLIES_PER_HOP * sizeof(struct pt_tally);

	*memo = (struct pt_hop_memo){ .shift = 64 - __builtin_ctz(FIRST_SLOTS),
				      .nr_hops = 1,
				      .max_hops = FIRST_SLOTS / SLOTS_PER_HOP };
	while (2 * cost * memo->max_hops <= budget)
		memo->max_hops *= 2;
	memo->hops = pages_reserve(memo->max_hops * sizeof(struct pt_hop));
	memo->index = pages_reserve(index_size(memo));
	memo->lists = pages_reserve(lists_size(memo));
	memo->touched = pages_reserve(touched_size(memo));
	return memo->hops && memo->index && memo->lists && memo->touched ? 0 : -ENOMEM;
}

void pt_hop_memo_free(struct pt_hop_memo *memo)
{
	pages_release(memo->hops, memo->max_hops * sizeof(struct pt_hop));
	pages_release(memo->index, index_size(memo));
	pages_release(memo->lists, lists_size(memo));
	pages_release(memo->touched, touched_size(memo));
}

static u32 *home_of(const struct pt_hop_memo *memo, const u64 ips[2], u64 tokens)
{
	return &memo->index[pt_hop_hash(ips, tokens, pt_hop_is_closed(tokens)) >> memo->shift];
}

static u32 *next_slot(const struct pt_hop_memo *memo, const u32 *slot)
{
	return &memo->index[(slot + 1 - memo->index) & (nr_slots(memo) - 1)];
}

u32 pt_hop_memo_find(struct pt_hop_memo *memo, const u64 ips[2], u64 tokens)
{
	u32 *home = home_of(memo, ips, tokens), *slot = home, number;

	while (*slot && !pt_hop_matches(&memo->hops[*slot], ips, tokens, pt_hop_is_closed(tokens)))
		slot = next_slot(memo, slot);
	number = *slot;
	/* No slot between the two is empty, so the colder hop can still be found. */
	if (number && memo->hops[number].hits > memo->hops[*home].hits) {
		*slot = *home;
		*home = number;
	}
	return number;
}

static void place(const struct pt_hop_memo *memo, u32 number)
{
	const struct pt_hop_key *key = &memo->hops[number].key;
	u32 *slot = home_of(memo, key->ips, key->tokens);

	while (*slot)
		slot = next_slot(memo, slot);
	*slot = number;
}

/* A small index is kept sparser: it costs little, and short runs cannot tell which hops are hot. */
static void grow(struct pt_hop_memo *memo)
{
	size_t slots = nr_slots(memo), per_hop = slots < 1U << 18 ? 8 : SLOTS_PER_HOP;

	if (memo->nr_hops * per_hop < slots || slots * sizeof(u32) == index_size(memo))
		return;
	memset(memo->index, 0, slots * sizeof(u32));
	memo->shift--;
	for (u32 number = 1; number < memo->nr_hops; number++)
		place(memo, number);
}

bool pt_hop_memo_full(const struct pt_hop_memo *memo)
{
	return memo->nr_hops == memo->max_hops || memo->lists_used > max_tallies(memo);
}

/* Loops repeat counters. Returns how many differ, or more than there is room for. */
static u32 tally_up(struct pt_tally *tallies, const u32 *counters, size_t nr_counters)
{
	u32 nr = 0;

	for (size_t i = 0; i < nr_counters && nr <= PT_HOP_TALLIES; i++) {
		u32 at = 0;

		if (counters[i] == PT_NO_COUNTER)
			continue;
		tallies[nr] = (struct pt_tally){ .counter = counters[i] };
		while (tallies[at].counter != counters[i])
			at++;
		tallies[at].times++;
		nr += at == nr;
	}
	return nr;
}

u32 pt_hop_memo_add(struct pt_hop_memo *memo, struct pt_hop_key key, u32 instructions,
		    const u32 *counters, size_t nr)
{
	struct pt_tally *list = memo->lists + memo->lists_used;

	if (pt_hop_memo_full(memo))
		return 0;
	*list = (struct pt_tally){ instructions, tally_up(list + 1, counters, nr) };
	if (list->times > PT_HOP_TALLIES)
		return 0;
	grow(memo);
	memo->hops[memo->nr_hops] = (struct pt_hop){ .key = key, .list = memo->lists_used };
	memo->lists_used += 1 + list->times;
	place(memo, memo->nr_hops);
	return memo->nr_hops++;
}

static __always_inline void copy_vector(struct pt_tally *to, const struct pt_tally *from, u32 hits)
{
	u32 vector __attribute__((vector_size(VECTOR * sizeof(struct pt_tally))));

	memcpy(&vector, from, sizeof(vector));
	vector *= (__typeof__(vector)){ 1, hits, 1, hits, 1, hits, 1, hits };
	memcpy(to, &vector, sizeof(vector));
}

/* Copies too much, so that the usual list needs no loop whose end could be mispredicted. */
static __always_inline void copy_tallies(struct pt_tally *to, const struct pt_tally *from,
					 size_t nr, u32 hits)
{
#pragma GCC unroll 3
	for (size_t i = 0; i < USUAL_TALLIES; i += VECTOR)
		copy_vector(to + i, from + i, hits);
	for (size_t i = USUAL_TALLIES; i < nr; i += VECTOR)
		copy_vector(to + i, from + i, hits);
}

PT_HOT static void harvest(const struct pt_hop_memo *memo, struct pt_collector *collector)
{
	const u32 *number = memo->touched, *end = number + memo->nr_touched;
	const struct pt_tally *lists = memo->lists;
	struct pt_hop *hops = memo->hops;

	while (number < end) {
		u64 instructions = 0;
		size_t nr = 0;

		for (; number < end && nr < PT_COLLECTED; number++) {
			struct pt_hop *hop = &hops[*number];
			const struct pt_tally *list = lists + hop->list;
			u32 hits = hop->hits;

			hop->hits = 0;
			instructions += (u64)hits * list->counter;
			copy_tallies(collector->tallies + nr, list + 1, list->times, hits);
			nr += list->times;
		}
		collector->nr = nr;
		collector->instructions += instructions;
		collector->take(collector);
	}
}

void pt_hop_memo_harvest(struct pt_hop_memo *memo, struct pt_collector *collector)
{
	harvest(memo, collector);
	memo->nr_touched = 0;
}

void pt_hop_memo_clear(struct pt_hop_memo *memo)
{
	memset(memo->index, 0, nr_slots(memo) * sizeof(u32));
	memo->nr_hops = 1;
	memo->lists_used = memo->nr_touched = 0;
}
