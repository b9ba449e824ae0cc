// SPDX-License-Identifier: MIT
/* A bare stream of packets, with its code named on the command line. */
#include "decode/intake.h"
#include "image/search.h"

struct loader {
	struct images *images;
	struct maps maps;
	bool pinned;
};

static int cannot_read(struct error *err, const char *path, int code)
{
	return failure(err, -code, "cannot read %s: %s", path,
		       code == -EINVAL ? "not a regular file" : strerror(-code));
}

static int map_segments(struct loader *loader, struct image *image, u64 bias, struct error *err)
{
	const struct binary *binary = image_open(image);
	size_t cursor = 0, nr = 0;
	GElf_Phdr segment;

	if (!binary->elf)
		return failure(err, EINVAL, "%s is not an ELF file; for bare code use --image",
			       image->path);
	if (!binary_has_code(binary))
		return failure(err, EINVAL, "%s holds only debug information, not code",
			       image->path);
	for (; binary_next_segment(binary, &cursor, &segment); nr++)
		maps_add_file(loader->images, &loader->maps, image, segment.p_vaddr + bias,
			      segment.p_vaddr + bias + segment.p_filesz, segment.p_offset,
			      loader->pinned);
	return nr ? 0 : failure(err, EINVAL, "%s has no segment to load", image->path);
}

static int load_file(struct loader *loader, const struct raw_source *source, struct error *err)
{
	struct image *image =
		images_get(loader->images, IMAGE_FILE, source->path, (struct build_id){}, 0);
	struct binary binary;
	int ret = image ? binary_open(&binary, source->path) : -ENOMEM;

	if (ret)
		return cannot_read(err, source->path, ret);
	image_adopt(image, &binary);
	if (source->type == RAW_ELF)
		return map_segments(loader, image, source->address, err);
	maps_add_file(loader->images, &loader->maps, image, source->address,
		      source->address + MIN(binary.bytes.size, UINT64_MAX - source->address), 0,
		      loader->pinned);
	return 0;
}

/* One region spans the gaps between pages, so that jumps stay within it, unless they hold code. */
static void map_pages(struct loader *loader, struct image *image, const struct trie *pages,
		      const struct trie *addresses)
{
	struct image_region region = {};
	const u8 *next;

	for (u64 from = 0; (next = trie_ceiling(addresses, from));) {
		u64 start = load64(next) / MAPS_PAGE * MAPS_PAGE;

		if (!region.image ||
		    (region.end < start && layer_overlap(loader->maps.base, region.end, start))) {
			maps_add(loader->images, &loader->maps, region.first, region);
			region = region_fixed(image, start, start);
			region.pages = pages;
		}
		region.end = start + MIN(MAPS_PAGE, UINT64_MAX - start);
		from = start / MAPS_PAGE + 1;
	}
	maps_add(loader->images, &loader->maps, region.first, region);
}

static int load_pages(struct loader *loader, const char *prefix, struct error *err)
{
	const struct path list = path_printf("%s.addr", prefix),
			  dump = path_printf("%s.dump", prefix);
	const struct trie *by_page = NULL, *addresses = NULL;
	struct images *images = loader->images;
	struct bytes entries, pages;
	int ret = images_map(images, list.text, &entries);

	if (ret)
		return cannot_read(err, list.text, ret);
	ret = images_map(images, dump.text, &pages);
	if (ret)
		return cannot_read(err, dump.text, ret);
	if (entries.size % sizeof(u64) || entries.size / sizeof(u64) > pages.size / MAPS_PAGE)
		return failure(err, EINVAL,
			       "%s (%zu bytes) does not hold 8 bytes for each page of %s (%zu)",
			       list.text, entries.size, dump.text, pages.size / MAPS_PAGE);

	for (size_t i = 0; i < entries.size / sizeof(u64); i++) {
		const u8 *entry = entries.data + i * sizeof(u64);
		u64 page = load64(entry) / MAPS_PAGE;

		addresses = trie_put(&images->arena, addresses, page, (void *)entry);
		by_page = trie_put(&images->arena, by_page, page,
				   (void *)(pages.data + i * MAPS_PAGE));
	}
	map_pages(loader, images_get(images, IMAGE_PAGES, dump.text, (struct build_id){}, 0),
		  by_page, addresses);
	return 0;
}

int intake_raw(struct intake *intake, struct error *err)
{
	struct recording *recording = intake->recording;
	struct loader loader = { .images = recording->images, .pinned = intake->options.pinned };
	const struct bytes trace = intake->input.map;
	int ret = 0;

	recording->raw = recording->timeless = recording->ended = recording->kernel_traced = true;
	recording->horizon = TSC_NEVER;
	recording->config.ctl = PT_CONFIG_BRANCH;
	for (size_t i = 0; !ret && i < intake->options.nr_sources; i++) {
		const struct raw_source *source = &intake->options.sources[i];

		ret = source->type == RAW_PAGES ? load_pages(&loader, source->path, err) :
						  load_file(&loader, source, err);
	}
	timeline_set_maps(recording->timeline, recording->timeline->threads.at[0]->process, 0,
			  &loader.maps);
	return ret   ?:
		       streams_add(&intake->streams, (struct ring_id){ 0, -1, -1 },
				   (struct piece){ .data = trace.data, .size = trace.size }, err);
}
