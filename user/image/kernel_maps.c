// SPDX-License-Identifier: MIT
#include "image/kernel_maps.h"

#define KERNEL_PREFIX "[kernel.kallsyms"

static void add_text(struct kernel_maps *kernel, struct image *image, u64 start, u64 end, u64 since)
{
	struct image_region shape = region_fixed(image, start, end);
	struct kernel_text text = { .tenancy = { since, UINT64_MAX }, .batch = kernel->batch };

	shape.text = arena_new(&kernel->images->arena, text);
	maps_cut_overlay(kernel->images, &kernel->maps, start, end);
	maps_add(kernel->images, &kernel->maps, start, shape);
}

void kernel_maps_start(struct kernel_maps *kernel, u64 start)
{
	add_text(kernel, kernel->images->kernel->backdrop, start, UINT64_MAX, 0);
}

/* perf calls a module "[name]", except that its table of build-ids can make that a path. */
static struct image *module_image(struct images *images, const char *path, struct build_id id)
{
	struct image *image = images_get(images, IMAGE_MODULE, path, id, 0);
	const char *suffix = image ? strstr(image->short_name, ".ko") : NULL;
	char *name;

	if (!suffix || path[0] == '[')
		return image;
	name = arena_printf(&images->arena, "[%.*s]", (int)(suffix - image->short_name),
			    image->short_name);
	if (!name)
		return NULL;
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	image->short_name = name;
	if (!images_listed_id(images, path).size)
		image->name = name;
	return image;
}

static void add_module(struct kernel_maps *kernel, const char *path, struct build_id id, u64 start,
		       u64 end)
{
	/* Other names are aliases of kernel text, such as the entry trampolines. */
	struct image *image =
		path[0] == '/' || path[0] == '[' ? module_image(kernel->images, path, id) : NULL;

	if (!image)
		return;
	image->start = start;
	image->end = end;
	add_text(kernel, image, start, end, 0);
}

void kernel_maps_add(struct kernel_maps *kernel, const char *path, struct build_id id, u64 start,
		     u64 end, u64 anchor)
{
	struct images *images = kernel->images;
	struct kernel *main = images->kernel;
	const char *symbol = strchr(path, ']');

	if (strncmp(path, KERNEL_PREFIX, strlen(KERNEL_PREFIX)) != 0) {
		add_module(kernel, path, id, start, end);
		return;
	}
	if (main->end)
		return;
	main->start = start;
	main->end = end;
	if (id.size)
		main->image->id = id;
	/* Addresses read as 0 for a recorder with no right to see them. */
	if (anchor && symbol && symbol[1]) {
		main->anchor = arena_printf(&images->arena, "%s", symbol + 1);
		main->anchor_address = anchor;
	}
	if (start)
		add_text(kernel, main->image, start, end, 0);
}

void kernel_maps_add_symbol(struct kernel_maps *kernel, const char *name, u64 start, u64 end,
			    u64 time)
{
	add_text(kernel,
		 images_add_function(kernel->images, IMAGE_KSYMBOL, name, name, start, end - start),
		 start, end, time);
}

/*
 * The mapping stays. Nothing runs there until another takes its place, and a trace whose clock is
 * a little off still finds the code.
 */
void kernel_maps_remove_symbol(struct kernel_maps *kernel, u64 start, u64 time)
{
	const struct mapping *mapping = layer_find(kernel->maps.base, start);

	if (mapping && mapping->region->image->type == IMAGE_KSYMBOL && time)
		mapping->region->text->tenancy.until = time;
}

void kernel_maps_renew(struct kernel_maps *kernel, const struct kernel_piece *piece)
{
	const struct mapping *old = layer_find(kernel->maps.base, piece->address);

	/* A symbol that is still registered finds the piece by itself. */
	if (old && old->region->image->type == IMAGE_KSYMBOL &&
	    old->region->text->tenancy.until > piece->time)
		return;
	add_text(kernel, kernel->images->kernel->image, piece->address,
		 piece->address + piece->size, piece->time);
}

/* Gives a mapping whose text can take new holes: if decoding has seen this one, a fresh copy. */
static const struct mapping *reopen(struct kernel_maps *kernel, const struct mapping *mapping)
{
	struct image_region shape = *mapping->region;
	struct kernel_text text = *shape.text;

	if (text.batch == kernel->batch)
		return mapping;
	text.batch = kernel->batch;
	shape.text = arena_new(&kernel->images->arena, text);
	maps_add(kernel->images, &kernel->maps, mapping->start, shape);
	return layer_find(kernel->maps.base, mapping->start);
}

static struct image_region patch_of(struct kernel_maps *kernel, const struct mapping *mapping,
				    u64 start, u64 end, struct bytes bytes)
{
	struct image_region shape = region_fixed(mapping->region->image, start, end);

	shape.text = mapping->region->text;
	shape.hole = true;
	if (bytes.size >= end - start)
		shape.bytes = arena_copy(&kernel->images->arena, bytes.data, end - start);
	return shape;
}

/*
 * The copy of the text may be from before or after a poke, so it has a hole there for all time. The
 * first poke's old bytes fill it, until the new ones lie over them.
 */
void kernel_maps_poke(struct kernel_maps *kernel, u64 address, struct bytes before,
		      struct bytes after)
{
	const struct mapping *mapping = layer_find(kernel->maps.base, address);
	struct images *images = kernel->images;
	u64 end;

	if (!mapping || !after.size)
		return;
	end = address + MIN(after.size, mapping->end - address);
	for (u64 at = address; at < end && !images->arena.failed;) {
		const struct mapping *hole = layer_overlap(mapping->region->text->holes, at, end);
		u64 stop = hole ? MAX(hole->start, at) : end;

		if (at < stop) {
			mapping = reopen(kernel, mapping);
			if (!mapping)
				return;
			layer_add(images, &mapping->region->text->holes,
				  patch_of(kernel, mapping, at, stop,
					   bytes_from(before, at - address)));
		}
		at = hole ? hole->end : end;
	}
	maps_add_overlay(images, &kernel->maps, patch_of(kernel, mapping, address, end, after));
}
