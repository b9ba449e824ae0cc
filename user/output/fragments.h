/* SPDX-License-Identifier: MIT */
/*
 * The text of each edge after the head of its lines, printed once. In another process with the same
 * code only the addresses are rewritten. One thread uses a cache at a time.
 */
#ifndef PTCAP_OUTPUT_FRAGMENTS_H
#define PTCAP_OUTPUT_FRAGMENTS_H

#include "base/text.h"
#include "decode/decode.h"

#define CACHED_BASES 64
#define COPY_WIDTH 32 /* bytes copied at once */

typedef char wide_bytes __attribute__((vector_size(COPY_WIDTH), aligned(1), may_alias));

struct spot {
	struct location at;
	u64 address;
};

static inline struct spot spot_of(const struct view *view, struct location at)
{
	return (struct spot){ at, space_address(&view->space, at) };
}

static inline struct spot spot_at(const struct view *view, u64 address)
{
	return (struct spot){ address ? view_locate(view, address) : (struct location){}, address };
}

/* Where an address stands in the text. With a width of 16 it is padded with spaces. */
struct patch {
	struct spot spot;
	u32 position;
	u8 width;
	bool last;
};

typedef ARRAY(struct patch) patch_list;

/* As text_hex(), with a @width of 0 or 16, and notes the place in @patches unless that is NULL. */
void text_spot(struct buffer *text, patch_list *patches, struct spot spot, size_t width);

struct fragment {
	u32 space; /* that it is right for; 0 when there is none */
	u32 at, size;
	u32 patches; /* the index after the first of them; 0 when there are none */
};

struct fragments;
/* Adds the edge's fragment to the cache's text and patches. */
typedef void fragment_fn(struct fragments *cache, const struct slice *slice,
			 const struct pt_edge *edge);

struct fragments {
	fragment_fn *print;
	size_t budget;		   /* bytes; at that the cache starts afresh */
	ARRAY(struct fragment) of; /* by edge */
	struct buffer text;
	patch_list patches;
	struct {
		const struct region *region;
		u32 space;
		u64 base;
	} bases[CACHED_BASES];
};

/* For one of @threads, which share a budget. */
void fragments_init(struct fragments *cache, fragment_fn *print, int threads);
void fragments_free(struct fragments *cache);

/* Makes the edge's fragment right for the slice. The cache's text and array may move. */
bool fragment_update(struct fragments *cache, const struct slice *slice,
		     const struct pt_edge *edges, u32 number);

/* @space is the number of the slice's. NULL when memory is out. */
static __always_inline const char *fragment_get(struct fragments *cache, const struct slice *slice,
						u32 space, const struct pt_edge *edges, u32 number,
						size_t *size)
{
	if (unlikely(number >= cache->of.nr || cache->of.at[number].space != space) &&
	    !fragment_update(cache, slice, edges, number))
		return NULL;
	*size = cache->of.at[number].size;
	return cache->text.chars + cache->of.at[number].at;
}

/*
 * Copies @usual bytes whatever the size, which costs less than a loop whose end the CPU cannot
 * foresee. What follows overwrites the excess.
 */
static __always_inline char *copy_wide(char *to, const char *from, size_t size, size_t usual)
{
#pragma GCC unroll 8
	for (size_t at = 0; at < usual; at += COPY_WIDTH)
		*(wide_bytes *)(to + at) = *(const wide_bytes *)(from + at);
	for (size_t at = usual; unlikely(at < size); at += COPY_WIDTH) {
		*(wide_bytes *)(to + at) = *(const wide_bytes *)(from + at);
		asm("" : "+r"(at)); /* or the loop becomes a call */
	}
	return to + size;
}

#endif
