// SPDX-License-Identifier: MIT
#include "output/fragments.h"

#include "base/size.h"

#define BUDGET (96 * MIB)
#define LEAST_BUDGET (2 * MIB)

void text_spot(struct buffer *text, patch_list *patches, struct spot spot, size_t width)
{
	size_t start = text->nr;

	text_hex(text, spot.address, width);
	if (patches && spot.at.region &&
	    !array_push(patches, (struct patch){ spot, start, text->nr - start, false }))
		text->failed = true;
}

void fragments_init(struct fragments *cache, fragment_fn *print, int threads)
{
	*cache =
		(struct fragments){ .print = print, .budget = MAX(BUDGET / threads, LEAST_BUDGET) };
}

void fragments_free(struct fragments *cache)
{
	free(cache->of.at);
	free(cache->patches.at);
	buffer_free(&cache->text);
}

static u64 address_in(struct fragments *cache, const struct space *space, struct location at)
{
	size_t slot =
		((uintptr_t)at.region + space->id) * 0x9e3779b97f4a7c15 >> 32 & (CACHED_BASES - 1);

	if (cache->bases[slot].region != at.region || cache->bases[slot].space != space->id) {
		cache->bases[slot].region = at.region;
		cache->bases[slot].space = space->id;
		cache->bases[slot].base = space->base(space, at.region);
	}
	return cache->bases[slot].base + at.offset;
}

/* False if an address no longer fits its place. */
static bool move_to(struct fragments *cache, const struct fragment *fragment,
		    const struct space *space)
{
	for (u32 next = fragment->patches; next; next++) {
		struct patch *patch = &cache->patches.at[next - 1];
		u64 address = address_in(cache, space, patch->spot.at);
		char *to = cache->text.chars + patch->position, digits[16];

		if (address != patch->spot.address && patch->width == sizeof(digits)) {
			store_hex16(to, address);
		} else if (address != patch->spot.address) {
			if (16 - __builtin_clzll(address | 1) / 4 != patch->width)
				return false;
			store_hex16(digits, address);
			memcpy(to, digits + sizeof(digits) - patch->width, patch->width);
		}
		patch->spot.address = address;
		if (patch->last)
			break;
	}
	return true;
}

static struct fragment print_fragment(struct fragments *cache, const struct slice *slice,
				      const struct pt_edge *edge)
{
	struct fragment fragment = { .at = cache->text.nr };
	size_t patches = cache->patches.nr;

	cache->print(cache, slice, edge);
	fragment.size = cache->text.nr - fragment.at;
	if (cache->patches.nr > patches) {
		fragment.patches = patches + 1;
		cache->patches.at[cache->patches.nr - 1].last = true;
	}
	return fragment;
}

bool fragment_update(struct fragments *cache, const struct slice *slice,
		     const struct pt_edge *edges, u32 number)
{
	const struct space *space = &slice->view->space;
	struct fragment *fragment;

	if (!array_cover(&cache->of, number) || !buffer_reserve(&cache->text, 0))
		return false;
	fragment = &cache->of.at[number];
	if (!fragment->space || !move_to(cache, fragment, space)) {
		if (cache->text.nr + cache->patches.nr * sizeof(struct patch) > cache->budget) {
			memset(cache->of.at, 0, cache->of.nr * sizeof(*fragment));
			cache->text.nr = cache->patches.nr = 0;
		}
		*fragment = print_fragment(cache, slice, &edges[number]);
	}
	fragment->space = space->id;
	return !cache->text.failed && cache->text.nr <= UINT32_MAX;
}
