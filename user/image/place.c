// SPDX-License-Identifier: MIT
#include "image/place.h"

#include "image/lines.h"
#include "image/maps.h"
#include "image/search.h"

#define BPF_PREFIX "bpf_prog_"

/* Given a copy of the kernel's memory, perf counts all of it but BPF programs as the kernel. */
static struct image *kernel_image(const struct image_region *region, u64 address)
{
	const struct kernel_tenancy *tenancy = &region->text->tenancy;
	struct image *image = region->image;
	struct kernel *kernel = image->images->kernel;

	if (image->type == IMAGE_KERNEL ||
	    (image->type == IMAGE_KSYMBOL &&
	     (tenancy->since || !strncmp(image->name, BPF_PREFIX, strlen(BPF_PREFIX)))))
		return image;
	if (kernel_is_copied(kernel, tenancy, address))
		return kernel->image;
	if (image->type != IMAGE_BACKDROP)
		return image;
	return kernel_symbol(kernel, tenancy, address) ? kernel->image : NULL;
}

struct place place_image_of(struct location at)
{
	const struct image_region *region = region_of(at.region);
	struct place place = { .address = at.offset };

	if (!region)
		return place;
	place.address += region->shift;
	place.kernel = region->text;
	place.image = place.kernel ? kernel_image(region, place.address) : region->image;
	if (place.image) {
		place.dso = place.image->name;
		place.dso_long = place.image->path;
		place.dso_short = place.image->short_name;
	}
	return place;
}

struct place place_of(struct location at)
{
	struct place place = place_image_of(at);
	struct image *image = place.image;

	if (!image || image->type == IMAGE_PAGES)
		return place;
	if (!image->files)
		place.symbol = place.address >= image->only.start ? &image->only : NULL;
	else if (place.kernel)
		place.symbol = kernel_symbol(image->images->kernel,
					     &region_of(at.region)->text->tenancy, place.address);
	else
		place.symbol = symbols_find(image_symbols(image), place.address);
	place.offset = place.symbol ? place.address - place.symbol->start : 0;
	return place;
}

const char *place_name(const struct place *place)
{
	const struct image *image = place->image;

	if (!place->symbol)
		return NULL;
	return symbol_name(place->symbol,
			   !image->images->options.no_demangle &&
				   (image->type == IMAGE_FILE || image->type == IMAGE_JIT));
}

u64 place_link_address(const struct place *place)
{
	struct image *image = place->image;

	if (image && image->type == IMAGE_FILE) {
		image_open(image);
		return place->address + image->files->link_shift;
	}
	if (image && image->type == IMAGE_KERNEL) {
		kernel_search(image->images->kernel);
		return place->address - image->images->kernel->vmlinux_shift;
	}
	return place->address;
}

static bool has_dwarf(const struct binary *binary)
{
	return binary_section(binary, ".debug_info", NULL) ||
	       binary_section(binary, ".zdebug_info", NULL);
}

/* The file is opened anew, since libdw changes it as it unpacks sections. */
static struct lines *open_lines(struct image *image)
{
	const struct image_options *options = &image->images->options;
	struct path path = search_root_path(options, image->path);
	const struct binary *code;
	struct binary debug = {};

	if (image->type == IMAGE_KERNEL) {
		binary_open(&debug, image->images->kernel->vmlinux_path ?: "");
		return lines_new(&debug, false);
	}
	/* Once the symbols are in, nothing else uses the code's ELF handle. */
	image_symbols(image);
	code = image_open(image);
	if (code->elf && search_open(path.text, &code->id, &debug) &&
	    (!has_dwarf(&debug) || (code->embedded && !code->id.size)))
		binary_close(&debug);
	if (!debug.elf) {
		binary_close(&debug);
		search_debug_file(options, image->path, code->id.size ? &code->id : &image->id,
				  code, ".debug_info", &debug);
	}
	return lines_new(&debug, !options->no_demangle);
}

/* NULL if there are none; otherwise they are the caller's until it unlocks them. */
static struct lines *lock_lines(struct image *image)
{
	struct image_files *files;

	if (!image || (image->type != IMAGE_FILE && image->type != IMAGE_KERNEL))
		return NULL;
	files = image->files;
	pthread_mutex_lock(&files->lines_lock);
	if (!files->lines)
		files->lines = open_lines(image);
	if (files->lines)
		return files->lines;
	pthread_mutex_unlock(&files->lines_lock);
	return NULL;
}

size_t place_source(const struct place *place, struct source_line *lines, size_t max)
{
	u64 address = place_link_address(place);
	struct lines *source = lock_lines(place->image);
	size_t nr;

	if (!source)
		return 0;
	nr = lines_find(source, address, lines, max);
	pthread_mutex_unlock(&place->image->files->lines_lock);
	return nr;
}

const char *place_origin(const struct place *place)
{
	u64 address = place_link_address(place);
	struct lines *source = lock_lines(place->image);
	const char *file;

	if (!source)
		return NULL;
	file = lines_origin(source, place->kernel ? NULL : image_open(place->image), address);
	pthread_mutex_unlock(&place->image->files->lines_lock);
	return file;
}

const char *place_long_name(const struct place *place)
{
	struct kernel *kernel = place->image->images->kernel;

	if (place->image->type != IMAGE_KERNEL)
		return place->dso_long;
	kernel_search(kernel);
	return kernel->has_kcore    ? kernel->kcore_path.text :
	       kernel->vmlinux_path ?:
				      place->dso_long;
}

bool place_line_table(const struct place *place, struct line_table *table)
{
	struct lines *source = lock_lines(place->image);
	bool filled;

	if (!source)
		return true;
	filled = lines_table(source, table);
	pthread_mutex_unlock(&place->image->files->lines_lock);
	return filled;
}
