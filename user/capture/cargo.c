// SPDX-License-Identifier: MIT
#include "capture/cargo.h"

#include "perfdata/writer.h"

void cargo_start(struct cargo *cargo, struct copies *copies)
{
	cargo->copies = copies;
	cargo->serial = ++copies->file_serial;
}

static struct cargo_item *item_for(struct cargo *cargo, struct copy *copy)
{
	if (copy->file_serial != cargo->serial) {
		if (!array_push(&cargo->items, (struct cargo_item){ .copy = copy })) {
			cargo->failed = true;
			return NULL;
		}
		copy->references++;
		copy->file_serial = cargo->serial;
		copy->file_index = cargo->items.nr - 1;
	}
	return &cargo->items.at[copy->file_index];
}

static void want(struct cargo *cargo, struct cargo_item *item, bool prepare)
{
	if (!item || item->wanted)
		return;
	item->wanted = true;
	cargo->waiting += !item->copy->grows;
	if (prepare)
		copies_prepare(cargo->copies, item->copy);
}

void cargo_add_mapping(struct cargo *cargo, const struct record_mmap2 *map, bool sure)
{
	const struct record_options *options = cargo->copies->options;
	struct copy *copy = copies_find(cargo->copies, map);
	struct cargo_item *item = copy ? item_for(cargo, copy) : NULL;

	if (!item || item->wanted || copy->left_out || !options->event.user)
		return;
	/* Should the recorder be killed, what is elusive cannot be fetched later. */
	if (sure || copy->grows || mapping_is_vdso(map) ||
	    (copy->elusive && copy->opened && !is_cpu_wide(options) && !options->ring_mode))
		want(cargo, item, true);
	else
		cargo->failed |= !array_push(
			&cargo->undecided,
			(struct cargo_range){ map->start, map->length, copy->file_index });
}

void cargo_add_kernel(struct cargo *cargo)
{
	struct copies *copies = cargo->copies;

	if (cargo->kernel_serial == copies->kernel_serial)
		return;
	pthread_mutex_lock(&copies->lock);
	for (size_t i = 0; i < copies->kernel.nr; i++)
		want(cargo, item_for(cargo, copies->kernel.at[i]), false);
	cargo->kernel_serial = copies->kernel_serial;
	pthread_mutex_unlock(&copies->lock);
}

void cargo_decide(struct cargo *cargo, bool prepare)
{
	size_t kept = 0;

	for (size_t i = 0; i < cargo->undecided.nr; i++) {
		struct cargo_range range = cargo->undecided.at[i];
		struct cargo_item *item = &cargo->items.at[range.item];

		if (item->wanted || visited_any(&cargo->visited, range.start, range.length))
			want(cargo, item, prepare);
		else
			cargo->undecided.at[kept++] = range;
	}
	cargo->undecided.nr = kept;
}

void cargo_take_ready(struct cargo *cargo, struct buffer *entries)
{
	for (size_t i = 0; cargo->waiting && i < cargo->items.nr; i++) {
		struct cargo_item *item = &cargo->items.at[i];

		if (item->wanted && !item->written && item->copy->done) {
			buffer_add(entries, item->copy->entries.at, item->copy->entries.nr);
			item->written = true;
			cargo->waiting--;
		}
	}
}

bool cargo_take_next(struct cargo *cargo, size_t *cursor, struct buffer *entries)
{
	while (*cursor < cargo->items.nr) {
		const struct cargo_item *item = &cargo->items.at[(*cursor)++];

		if (item->wanted && !item->written) {
			copies_fetch(cargo->copies, item->copy, entries);
			return true;
		}
	}
	return false;
}

/* Readers give a listed id to every mapping of that path, so it must be the only version. */
static bool is_only_version(const struct cargo *cargo, const struct embed_origin *origin)
{
	size_t versions = 0;

	for (size_t i = 0; i < cargo->items.nr; i++)
		versions += !strcmp(cargo->items.at[i].copy->origin.path, origin->path);
	return versions == 1;
}

void cargo_list_build_ids(const struct cargo *cargo, struct buffer *out)
{
	for (size_t i = 0; i < cargo->items.nr; i++) {
		const struct embed_origin *origin = &cargo->items.at[i].copy->origin;
		struct record_build_id record = {
			.header.misc = PERF_RECORD_MISC_USER | RECORD_MISC_BUILD_ID_SIZE,
			.pid = -1,
			.build_id_size = origin->id.size,
		};

		memcpy(record.build_id, origin->id.bytes, sizeof(record.build_id));
		/* perf would look for a listed vDSO in its cache alone, and not take its own. */
		if (origin->id.size && origin->path[0] == '/' && is_only_version(cargo, origin))
			record_add(out, &record, offsetof(struct record_build_id, path),
				   origin->path, NULL);
	}
}

void cargo_free(struct cargo *cargo)
{
	for (size_t i = 0; i < cargo->items.nr; i++)
		copy_put(cargo->items.at[i].copy);
	free(cargo->items.at);
	free(cargo->undecided.at);
	visited_free(&cargo->visited);
}
