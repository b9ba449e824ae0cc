// SPDX-License-Identifier: MIT
/*
 * The benchmark's second rival: counts the instructions in a user-mode recording with libipt's
 * block decoder. It ignores time and tasks, and puts every process's code in one address space.
 */
#include <err.h>
#include <fcntl.h>
#include <intel-pt.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "perfdata/format.h"

#define MAX_RINGS 64

/* Sections keep their block caches only while they stay mapped. */
#define MAPPED_BYTES (4ULL << 30)

struct input {
	struct buffer rings[MAX_RINGS];
	struct pt_image_section_cache *sections;
	struct pt_image *image;
};

struct totals {
	unsigned long instructions, errors;
};

static void add_code(struct input *input, const struct record_mmap2 *map)
{
	int section;

	if (!(map->prot & PROT_EXEC))
		return;
	section = pt_iscache_add_file(input->sections, map->path, map->offset, map->length,
				      map->start);
	if (section > 0)
		pt_image_add_cached(input->image, input->sections, section, NULL);
}

/* The file is one that the benchmark has just recorded, and is trusted. */
static void read_records(struct input *input, const u8 *file)
{
	const struct file_header *header = (const void *)file;
	const u8 *at = file + header->data.offset, *end = at + header->data.size;

	while (at < end) {
		const struct perf_event_header *record = (const void *)at;
		const struct record_auxtrace *trace = (const void *)at;

		at += record->size;
		if (record->type == PERF_RECORD_MMAP2) {
			add_code(input, (const void *)record);
		} else if (record->type == RECORD_AUXTRACE) {
			buffer_add(&input->rings[trace->index % MAX_RINGS], at, trace->size);
			at += trace->size;
		}
	}
}

static int decode_to_error(struct pt_block_decoder *decoder, int status, struct totals *totals)
{
	while (status >= 0) {
		struct pt_block block = { 0 };
		struct pt_event event;

		if (status & pts_event_pending) {
			status = pt_blk_event(decoder, &event, sizeof(event));
		} else {
			status = pt_blk_next(decoder, &block, sizeof(block));
			totals->instructions += block.ninsn;
		}
	}
	return status;
}

static void decode(const struct buffer *ring, struct pt_image *image, struct totals *totals)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = ring->at,
				    .end = ring->at + ring->nr };
	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
	int status;

	if (!decoder)
		errx(1, "libipt refused the trace");
	pt_blk_set_image(decoder, image);
	while ((status = pt_blk_sync_forward(decoder)) != -pte_eos &&
	       decode_to_error(decoder, status, totals) != -pte_eos)
		totals->errors++;
	pt_blk_free_decoder(decoder);
}

int main(int argc, char **argv)
{
	struct input input = { .sections = pt_iscache_alloc(NULL), .image = pt_image_alloc(NULL) };
	struct totals totals = { 0 };
	const u8 *file;
	int fd;

	if (argc != 2)
		errx(2, "usage: libipt_tool FILE");
	fd = open(argv[1], O_RDONLY);
	file = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
	if (file == MAP_FAILED)
		err(1, "%s", argv[1]);

	pt_iscache_set_limit(input.sections, MAPPED_BYTES);
	read_records(&input, file);
	for (int i = 0; i < MAX_RINGS; i++) {
		if (input.rings[i].nr)
			decode(&input.rings[i], input.image, &totals);
	}
	printf("instructions: %lu\nerrors: %lu\n", totals.instructions, totals.errors);
	return 0;
}
