// SPDX-License-Identifier: MIT
#include "decode/changes.h"

#include <inttypes.h>

#include "image/jitdump.h"
#include "image/search.h"

struct clock_pair {
	u64 time, monotonic;
};

/* The first and the last time that the recorder read both clocks. False if it never did. */
static bool read_clocks(const struct recording *recording, struct clock_pair pairs[2])
{
	const struct embedded_store *store = &recording->images->embedded;
	bool found = false;

	for (size_t i = 0; i < store->entries.nr; i++) {
		struct clock_pair pair;
		struct reader reader;

		if (store->entries.at[i]->header.kind != EMBEDDED_CLOCK)
			continue;
		reader = reader_of(embedded_content(store->entries.at[i]));
		pair.time = recording_time(recording, read_u64(&reader));
		pair.monotonic = read_u64(&reader);
		if (reader.overrun)
			continue;
		if (!found || pair.monotonic < pairs[0].monotonic)
			pairs[0] = pair;
		if (!found || pair.monotonic > pairs[1].monotonic)
			pairs[1] = pair;
		found = true;
	}
	return found;
}

/* NTP steers the monotonic clock, so the two drift apart between the readings. */
static u64 from_monotonic(const struct clock_pair pairs[2], u64 monotonic)
{
	u64 span = pairs[1].monotonic - pairs[0].monotonic;
	u64 into = MIN(MAX(monotonic, pairs[0].monotonic) - pairs[0].monotonic, span);
	s64 drift = (s64)(pairs[1].time - pairs[0].time - span);

	return pairs[0].time + (monotonic - pairs[0].monotonic) +
	       (span ? (u64)((__int128)drift * into / span) : 0);
}

static void add_change(struct changes *changes, struct change change)
{
	change.order = changes->waiting.nr;
	if (!array_push(&changes->waiting, change))
		changes->timeline->images->arena.failed = true;
}

/* Names each function's image as perf inject --jit would name its file. */
static void add_loads(struct changes *changes, const struct sideband *entry, const char *path,
		      const struct jitdump *dump)
{
	const struct recording *recording = changes->timeline->recording;
	s32 pid = (s32)((const struct record_mmap *)entry->record)->pid;
	struct clock_pair pairs[2];

	/* A dump is mapped just before its first function is made. That ties the clocks. */
	if (!read_clocks(recording, pairs)) {
		pairs[0] = (struct clock_pair){ entry->time,
						dump->loads.nr ? dump->loads.at[0].stamp : 0 };
		pairs[1] = entry->time ? pairs[0] : (pairs[0] = (struct clock_pair){});
	}
	for (size_t i = 0; i < dump->loads.nr; i++) {
		const struct jit_load *load = &dump->loads.at[i];
		struct path name =
			path_printf("%.*sjitted-%d-%" PRIu64 ".so", (int)(basename(path) - path),
				    path, pid, load->index);
		struct image *image =
			images_add_function(recording->images, IMAGE_JIT, name.text, load->name,
					    load->address, load->code.size);
		struct change change = {
			.time = dump->tsc_stamps ? recording_time(recording, load->stamp) :
						   from_monotonic(pairs, load->stamp),
			.pid = pid,
			.jit = region_fixed(image, load->address, load->address + load->code.size),
		};

		/* What was made before the recording began wraps round, or precedes the process. */
		if ((s64)(change.time - entry->time) < 0)
			change.time = entry->time;
		change.jit.bytes = load->code.data;
		if (image)
			add_change(changes, change);
	}
}

void changes_add_jitdump(struct changes *changes, const struct sideband *entry)
{
	const char *path = record_mapped_path(entry->record);
	struct images *images = changes->timeline->images;
	struct jitdump dump;
	struct image *image;
	int ret;

	if (!path || !is_jitdump_path(path))
		return;
	image = images_get(images, IMAGE_JIT, path, (struct build_id){}, 0);
	if (!image || trie_get(changes->dumps, (uintptr_t)image))
		return;
	changes->dumps = trie_put(&images->arena, changes->dumps, (uintptr_t)image, image);

	image->entered = true;
	if (!image_open(image)->bytes.data) {
		notice(images->notices, "no JIT code: %s", image->files->problem ?: path);
		return;
	}
	ret = jitdump_parse(&dump, image_open(image)->bytes);
	if (ret == -ENOMEM)
		images->arena.failed = true;
	else if (ret || dump.cut)
		notice(images->notices, "the jitdump %s is %s", path,
		       ret ? "empty or damaged" : "cut short, so the last JIT code is missing");
	add_loads(changes, entry, path, &dump);
	free(dump.loads.at);
}

static int compare_changes(const void *a, const void *b)
{
	const struct change *left = a, *right = b;

	if (left->time != right->time)
		return left->time < right->time ? -1 : 1;
	return COMPARE(left->order, right->order);
}

void changes_update(struct changes *changes)
{
	struct kernel *kernel = changes->timeline->images->kernel;

	kernel_take_embedded(kernel);
	for (; changes->nr_pieces < kernel->embedded_pieces.nr; changes->nr_pieces++) {
		u64 time = kernel->embedded_pieces.at[changes->nr_pieces].time;

		if (time)
			add_change(changes,
				   (struct change){ .time = time, .piece = changes->nr_pieces });
	}
	if (changes->done < changes->waiting.nr)
		qsort(changes->waiting.at + changes->done, changes->waiting.nr - changes->done,
		      sizeof(struct change), compare_changes);
}

const struct change *changes_take(struct changes *changes, u64 time)
{
	if (changes->done == changes->waiting.nr || changes->waiting.at[changes->done].time > time)
		return NULL;
	return &changes->waiting.at[changes->done++];
}

/* Some compilers list what their own executable holds. The file serves better for that. */
static bool lies_in_file(const struct maps *maps, u64 address)
{
	const struct mapping *under = layer_find(maps->base, address);
	const struct image *image = under ? under->region->image : NULL;

	return image && image->type == IMAGE_FILE &&
	       strncmp(image->path, "/memfd:", strlen("/memfd:")) != 0;
}

void change_apply(struct changes *changes, const struct change *change, u64 tsc)
{
	struct timeline *timeline = changes->timeline;
	struct images *images = timeline->images;
	struct process *process;
	struct maps maps;

	if (!change->jit.image) {
		kernel_maps_renew(&timeline->kernel,
				  &images->kernel->embedded_pieces.at[change->piece]);
		timeline_kernel_changed(timeline, tsc);
		return;
	}
	process = timeline_thread(timeline, change->pid, change->pid)->process;
	maps = process_maps(process);
	if (lies_in_file(&maps, change->jit.first))
		return;
	maps_add_overlay(images, &maps, change->jit);
	timeline_set_maps(timeline, process, tsc, &maps);
}
