/* SPDX-License-Identifier: MIT */
/*
 * A binary heap of numbered items, least key first. Equal keys come out in the order that perf's
 * heap gives them, on which the order of its output depends. A zeroed one is empty.
 */
#ifndef PTCAP_BASE_HEAP_H
#define PTCAP_BASE_HEAP_H

#include "base/array.h"

struct heap_item {
	u64 key;
	u32 number;
};

struct heap {
	struct heap_item *at;
	size_t nr, room;
};

/* False when memory is out. */
static inline bool heap_push(struct heap *heap, u64 key, u32 number)
{
	size_t hole = heap->nr;

	if (!array_reserve(heap, 1))
		return false;
	for (; hole && heap->at[(hole - 1) / 2].key > key; hole = (hole - 1) / 2)
		heap->at[hole] = heap->at[(hole - 1) / 2];
	heap->at[hole] = (struct heap_item){ key, number };
	heap->nr++;
	return true;
}

/* The hole at the top sinks to a leaf, and the last item rises from there. */
static inline u32 heap_pop(struct heap *heap)
{
	u32 number = heap->at[0].number;
	size_t hole = 0, child;
	struct heap_item last;

	while ((child = 2 * hole + 1) < heap->nr) {
		if (child + 1 < heap->nr && heap->at[child + 1].key <= heap->at[child].key)
			child++;
		heap->at[hole] = heap->at[child];
		hole = child;
	}
	last = heap->at[--heap->nr];
	if (hole == heap->nr)
		return number;
	for (; hole && heap->at[(hole - 1) / 2].key > last.key; hole = (hole - 1) / 2)
		heap->at[hole] = heap->at[(hole - 1) / 2];
	heap->at[hole] = last;
	return number;
}

#endif
