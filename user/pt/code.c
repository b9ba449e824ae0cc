// SPDX-License-Identifier: MIT
#include "pt/code.h"

#include <errno.h>

#include "base/pages.h"

#define FIRST_SLOTS 4096

static u32 mix(u64 a, u64 b)
{
	return (a * HASH_ODD + b) * HASH_OTHER_ODD >> 32;
}

static u64 fold(struct location at)
{
	return at.offset + ((uintptr_t)at.region << 20);
}

/* Blocks that lie together are found together, so they get slots in the same cache lines. */
static u32 block_hash(struct location start, u8 mode)
{
	return mix(fold(start) >> 9, mode) + (start.offset >> 3 & 63);
}

static bool index_init(struct pt_index *index, u32 nr_slots)
{
	index->slots = pages_reserve(nr_slots * sizeof(u64));
	index->mask = nr_slots - 1;
	return index->slots;
}

static void index_free(const struct pt_index *index)
{
	pages_release(index->slots, (index->mask + 1UL) * sizeof(u64));
}

/* The next number with this hash, from *@probe on, which starts as the hash. 0 at the end. */
static u32 index_next(const struct pt_index *index, u32 hash, u32 *probe)
{
	u64 slot;

	while ((slot = index->slots[(*probe)++ & index->mask])) {
		if (slot >> 32 == hash)
			return slot;
	}
	return 0;
}

static void index_place(const struct pt_index *index, u64 slot)
{
	u32 probe = slot >> 32;

	while (index->slots[probe & index->mask])
		probe++;
	index->slots[probe & index->mask] = slot;
}

static bool index_add(struct pt_index *index, u32 hash, u32 number)
{
	if (index->used > index->mask / 2) {
		struct pt_index larger = { .used = index->used };

		if (!index_init(&larger, (index->mask + 1) * 4))
			return false;
		for (u32 i = 0; i <= index->mask; i++) {
			if (index->slots[i])
				index_place(&larger, index->slots[i]);
		}
		index_free(index);
		*index = larger;
	}
	index_place(index, (u64)hash << 32 | number);
	index->used++;
	return true;
}

int pt_code_init(struct pt_code *code, const struct pt_rules *rules)
{
	*code = (struct pt_code){
		.rules = rules,
		.blocks = pages_reserve(PT_MAX_BLOCKS * sizeof(struct pt_block)),
		.edges = pages_reserve(PT_MAX_EDGES * sizeof(struct pt_edge)),
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.nr_blocks = PT_BLOCK_STALE / 2 + 1,
		.nr_edges = 1,
	};
	if (!code->blocks || !code->edges || !index_init(&code->block_index, FIRST_SLOTS) ||
	    !index_init(&code->edge_index, FIRST_SLOTS))
		return -ENOMEM;
	/* It stands in for a block that memory did not allow. */
	pt_code_block(code, PT_BLOCK_STALE)->exit = PT_EXIT_NO_CODE;
	return 0;
}

void pt_code_free(struct pt_code *code)
{
	pages_release(code->blocks, PT_MAX_BLOCKS * sizeof(struct pt_block));
	pages_release(code->edges, PT_MAX_EDGES * sizeof(struct pt_edge));
	index_free(&code->block_index);
	index_free(&code->edge_index);
}

static u32 known_block(const struct pt_code *code, u32 hash, struct location start, u8 mode)
{
	u32 probe = hash, number;

	while ((number = index_next(&code->block_index, hash, &probe))) {
		const struct pt_block *block = pt_code_block(code, number);

		if (location_equal(block->start, start) && block->mode == mode)
			break;
	}
	return number;
}

static u32 add_block(struct pt_code *code, u32 hash, const struct pt_block *block)
{
	u32 number = code->nr_blocks * 2 + (block->exit == PT_EXIT_RETURN ? PT_BLOCK_RETURNS : 0);

	if (code->nr_blocks == PT_MAX_BLOCKS || !index_add(&code->block_index, hash, number))
		return 0;
	code->blocks[code->nr_blocks++] = *block;
	return number;
}

u32 pt_code_find_block(struct pt_code *code, struct pt_shapes *shapes, const struct space *space,
		       struct location start, u8 mode)
{
	u32 hash = block_hash(start, mode), number;
	struct pt_block block;

	pthread_mutex_lock(&code->lock);
	number = known_block(code, hash, start, mode);
	pthread_mutex_unlock(&code->lock);
	if (number)
		return number;

	/* Decoding is the slow part, so it runs unlocked; another thread may be first. */
	block = pt_block_decode(code->rules, shapes, space, start, mode);
	pthread_mutex_lock(&code->lock);
	number = known_block(code, hash, start, mode) ?: add_block(code, hash, &block);
	pthread_mutex_unlock(&code->lock);
	return number;
}

static u32 add_edge(struct pt_code *code, const struct pt_edge *edge)
{
	bool odd = edge->flags & code->rules->odd_edges;
	u32 number = code->nr_edges;

	if (code->rules->odd_edges)
		number = 2 * (code->nr_by_parity[odd] + !odd) + odd;
	if (number >= PT_MAX_EDGES)
		return 0;
	code->edges[number] = *edge;
	code->nr_by_parity[odd]++;
	code->nr_edges = MAX(code->nr_edges, number + 1);
	return number;
}

static bool same_edge(const struct pt_edge *a, const struct pt_edge *b)
{
	return location_equal(a->from, b->from) && location_equal(a->to, b->to) &&
	       a->lead == b->lead && a->instructions == b->instructions && a->flags == b->flags &&
	       a->bits == b->bits && a->indirect == b->indirect;
}

u32 pt_code_find_edge(struct pt_code *code, const struct pt_edge *edge)
{
	u32 hash = mix(fold(edge->from) + ((u64)edge->lead << 48), fold(edge->to));
	u32 probe = hash, number;

	pthread_mutex_lock(&code->lock);
	do {
		number = index_next(&code->edge_index, hash, &probe);
	} while (number && !same_edge(&code->edges[number], edge));
	if (!number) {
		number = add_edge(code, edge);
		if (number && !index_add(&code->edge_index, hash, number))
			number = 0;
	}
	pthread_mutex_unlock(&code->lock);
	return number;
}

bool pt_code_link(struct pt_code *code, struct pt_block *block, bool taken, u32 next,
		  const struct pt_edge *edge)
{
	bool linked = true;

	pthread_mutex_lock(&code->lock);
	if (!block->next[taken]) {
		if (edge) {
			block->edge[taken] = add_edge(code, edge);
			linked = block->edge[taken];
		}
		if (linked)
			__atomic_store_n(&block->next[taken], next, __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&code->lock);
	return linked;
}

/* Where a block ends can depend on the bytes after it: a cut instruction, or a PTWRITE's mark. */
static bool depends_on(const struct pt_block *block, u64 first, u64 last)
{
	u64 start = block->start.offset, reach = block->lead + 3 * PT_INSTRUCTION_MAX;

	return start <= last && (start >= first || first - start <= reach);
}

u32 pt_code_forget(struct pt_code *code, const struct region *region, u64 first, u64 last)
{
	struct pt_block *end = code->blocks + code->nr_blocks;
	u32 retired = 0;

	/* No search asks for this mode. */
	for (struct pt_block *block = code->blocks; block < end; block++) {
		if (block->start.region == region && block->mode != PT_MODES &&
		    depends_on(block, first, last)) {
			block->mode = PT_MODES;
			retired++;
		}
	}
	for (struct pt_block *block = code->blocks; retired && block < end; block++) {
		for (int taken = 0; taken < 2; taken++) {
			if (pt_code_block(code, block->next[taken])->mode == PT_MODES) {
				block->next[taken] = 0;
				retired++;
			}
		}
	}
	return retired;
}
