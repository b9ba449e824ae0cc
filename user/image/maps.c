// SPDX-License-Identifier: MIT
#include "image/maps.h"

static const u8 *file_code(struct image *image, u64 offset, size_t *size)
{
	const struct binary *file = image_open(image);

	if (offset >= file->bytes.size)
		return NULL;
	*size = file->embedded ? embedded_run(file->embedded, offset) : file->bytes.size - offset;
	return *size ? file->bytes.data + offset : NULL;
}

static const u8 *page_code(const struct trie *pages, u64 address, size_t *size)
{
	const u8 *page = trie_get(pages, address / MAPS_PAGE);

	*size = MAPS_PAGE - address % MAPS_PAGE;
	return page ? page + address % MAPS_PAGE : NULL;
}

static const u8 *text_code(const struct image_region *region, u64 address, size_t *size)
{
	const struct kernel_text *text = region->text;
	const struct mapping *hole = layer_overlap(text->holes, address, UINT64_MAX);
	const u8 *code;

	if (hole && hole->start <= address)
		return NULL;
	code = kernel_code(region->image->images->kernel, &text->tenancy, address, size);
	if (code && hole)
		*size = MIN(*size, hole->start - address);
	return code;
}

static const u8 *region_code(const struct region *outer, u64 offset, size_t *size)
{
	const struct image_region *region = region_of(outer);
	const u8 *code = NULL;
	size_t run = SIZE_MAX;

	if (offset < region->first || offset >= region->end)
		return NULL;
	if (region->bytes)
		code = region->bytes + (offset - region->first);
	else if (region->pages)
		code = page_code(region->pages, offset, &run);
	else if (region->text && !region->hole)
		code = text_code(region, offset, &run);
	else if (region->image->type == IMAGE_FILE)
		code = file_code(region->image, offset + region->shift, &run);
	*size = code ? MIN(run, region->end - offset) : 0;
	return code;
}

struct image_region region_fixed(struct image *image, u64 start, u64 end)
{
	return (struct image_region){ .region.code = region_code,
				      .image = image,
				      .first = start,
				      .end = end,
				      .fixed = true };
}

/* Regions of files are shared by all who map the same range. */
static const struct image_region *share(struct images *images, struct image_region shape)
{
	const u64 odd = HASH_ODD;
	u64 hash = (((uintptr_t)shape.image * odd + shape.first) * odd + shape.end) * odd +
		   shape.shift;
	struct image_region *region;

	if (shape.image->type != IMAGE_FILE)
		return arena_new(&images->arena, shape);
	shape.next = trie_get(images->regions, hash);
	for (region = shape.next; region; region = region->next)
		if (region->image == shape.image && region->first == shape.first &&
		    region->end == shape.end && region->shift == shape.shift &&
		    region->fixed == shape.fixed)
			return region;
	region = arena_new(&images->arena, shape);
	images->regions = trie_put(&images->arena, images->regions, hash, region);
	return region;
}

const struct mapping *layer_find(const struct trie *layer, u64 address)
{
	const struct mapping *mapping = trie_floor(layer, address);

	return mapping && address < mapping->end ? mapping : NULL;
}

const struct mapping *layer_overlap(const struct trie *layer, u64 start, u64 end)
{
	const struct mapping *mapping = layer_find(layer, start) ?: trie_ceiling(layer, start);

	return mapping && mapping->start < end ? mapping : NULL;
}

const struct mapping *maps_find(const struct maps *maps, u64 address)
{
	const struct mapping *mapping = layer_find(maps->overlay, address);

	if (mapping)
		return mapping;
	mapping = layer_find(maps->base, address);
	if (mapping && mapping->region->text)
		return layer_find(mapping->region->text->holes, address) ?: mapping;
	return mapping;
}

static void take_out(struct images *images, struct maps *maps, const struct trie **layer,
		     const struct mapping *mapping)
{
	*layer = trie_remove(&images->arena, *layer, mapping->start);
	if (!mapping->region->fixed)
		maps->by_region =
			trie_remove(&images->arena, maps->by_region, (uintptr_t)mapping->region);
}

/* The addresses must be free. */
static void put_in(struct images *images, struct maps *maps, const struct trie **layer, u64 start,
		   struct image_region shape, u32 era)
{
	struct mapping made = { start, start + (shape.end - shape.first), NULL, era }, *mapping;
	struct arena *arena = &images->arena;
	const struct mapping *twin;

	if (!shape.image || shape.first >= shape.end || made.end < start)
		return;
	made.region = share(images, shape);
	/* A region has one address in a space. */
	twin = trie_get(maps->by_region, (uintptr_t)made.region);
	if (twin && twin->era < era) {
		/* What an exec left behind only names old frames, so it gives the shared one up. */
		struct mapping retired = *twin;

		retired.region = arena_new(arena, shape);
		*layer = trie_put(arena, *layer, retired.start, arena_new(arena, retired));
	} else if (twin) {
		made.region = arena_new(arena, shape);
	}

	mapping = arena_new(arena, made);
	*layer = trie_put(arena, *layer, start, mapping);
	if (!shape.fixed)
		maps->by_region = trie_put(arena, maps->by_region, (uintptr_t)made.region, mapping);
}

static void keep_part(struct images *images, struct maps *maps, const struct trie **layer,
		      const struct mapping *whole, u64 start, u64 end)
{
	struct image_region shape = *whole->region;

	if (start >= end)
		return;
	if (shape.bytes)
		shape.bytes += start - whole->start;
	shape.first += start - whole->start;
	shape.end = shape.first + (end - start);
	put_in(images, maps, layer, start, shape, whole->era);
}

static void cut(struct images *images, struct maps *maps, const struct trie **layer, u64 start,
		u64 end)
{
	const struct mapping *old;

	while (start < end && !images->arena.failed && (old = layer_overlap(*layer, start, end))) {
		take_out(images, maps, layer, old);
		keep_part(images, maps, layer, old, old->start, start);
		keep_part(images, maps, layer, old, end, old->end);
	}
}

void maps_add(struct images *images, struct maps *maps, u64 start, struct image_region shape)
{
	if (shape.first >= shape.end)
		return;
	cut(images, maps, &maps->base, start, start + (shape.end - shape.first));
	put_in(images, maps, &maps->base, start, shape, maps->era);
}

void maps_cut_overlay(struct images *images, struct maps *maps, u64 start, u64 end)
{
	cut(images, maps, &maps->overlay, start, end);
}

void layer_add(struct images *images, const struct trie **layer, struct image_region shape)
{
	put_in(images, &(struct maps){}, layer, shape.first, shape, 0);
}

void maps_add_overlay(struct images *images, struct maps *maps, struct image_region shape)
{
	maps_cut_overlay(images, maps, shape.first, shape.end);
	layer_add(images, &maps->overlay, shape);
}

void maps_add_file(struct images *images, struct maps *maps, struct image *image, u64 start,
		   u64 end, u64 offset, bool pinned)
{
	struct image_region shape = region_fixed(image, start, end);

	if (pinned) {
		shape.shift = offset - start;
	} else {
		shape.fixed = false;
		shape.first = offset;
		shape.end = offset + (end - start);
	}
	maps_cut_overlay(images, maps, start, end);
	maps_add(images, maps, start, shape);
}
