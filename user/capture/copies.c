// SPDX-License-Identifier: MIT
#include "capture/copies.h"

#include <sys/mman.h>
#include <unistd.h>

#include "capture/sideband.h"
#include "image/jitdump.h"

/* A file this small and new may be a build's next victim, and is copied before anything else. */
#define HASTY_SIZE (4 * MIB)
#define HASTY_AGE_SECONDS 3600
#define MAX_FROZEN_SIZE (128 * MIB)
#define MAX_OTHER_SIZE (64 * MIB) /* of a file that is not ELF */
#define VERSION_SHIFT 48
#define MIN_COLLECT 64

void copy_put(struct copy *copy)
{
	if (--copy->references)
		return;
	if (copy->file.fd >= 0)
		close(copy->file.fd);
	buffer_free(&copy->content);
	buffer_free(&copy->entries);
	free((void *)copy->origin.path);
	free(copy);
}

static struct copy *new_copy(struct embed_origin origin, struct mapped_file file)
{
	struct copy *copy = malloc(sizeof(*copy));

	origin.path = strdup(origin.path ?: "");
	if (copy && origin.path) {
		*copy = (struct copy){
			.references = 1, .origin = origin, .file = file, .until = NEVER
		};
		return copy;
	}
	if (file.fd >= 0)
		close(file.fd);
	free((void *)origin.path);
	free(copy);
	return NULL;
}

static bool is_unchanged(const struct stat *then, const struct stat *now)
{
	return then->st_ino == now->st_ino && then->st_size == now->st_size &&
	       then->st_mtim.tv_sec == now->st_mtim.tv_sec &&
	       then->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

/* False if the file has been written to since it was opened. */
static bool freeze(struct copy *copy)
{
	struct mapped_file *file = &copy->file;
	u64 size = file->status.st_size;
	int frozen = size <= MAX_FROZEN_SIZE ? file_freeze(file->fd, size) : -1;
	struct stat now;
	bool same = !fstat(file->fd, &now) && is_unchanged(&file->status, &now);

	if (frozen >= 0 && same) {
		close(file->fd);
		file->fd = frozen;
		copy->frozen = true;
	} else if (frozen >= 0) {
		close(frozen);
	}
	return same;
}

static int make_entries(struct copy *copy, struct buffer *out, struct error *err)
{
	const char *path = copy->origin.path;

	if (copy->content.nr)
		return embed_bytes(out, &copy->origin,
				   (struct bytes){ copy->content.at, copy->content.nr }, err);
	if (copy->file.fd < 0)
		return failure(err, ENOENT, "%s was gone, or could not be read", path);
	/* A build-id vouches for a file that was only touched. */
	if (!copy->frozen && !copy->grows && !freeze(copy) && !copy->origin.id.size)
		return failure(err, ESTALE, "%s has changed since it was mapped", path);
	return embed_file(out, &copy->origin, copy->file.fd, err);
}

static void make_or_tell(struct copies *copies, struct copy *copy, struct buffer *out)
{
	struct error err;

	if (make_entries(copy, out, &err))
		copies->notice("some code is not in the recording: %s", err.text);
}

static void compress(struct copies *copies, struct copy *copy)
{
	if (copy->done)
		return;
	make_or_tell(copies, copy, &copy->entries);
	buffer_free(&copy->content);
	if (copy->file.fd >= 0)
		close(copy->file.fd);
	copy->file.fd = -1;
	copy->done = true;
}

static void compress_job(void *copies, void *copy)
{
	if (!((struct copies *)copies)->abandoned)
		compress(copies, copy);
	copy_put(copy);
}

void copies_prepare(struct copies *copies, struct copy *copy)
{
	if (copy->queued || copy->grows || copy->left_out)
		return;
	copy->queued = true;
	copy->references++;
	worker_submit(copies->worker, (struct job){ compress_job, copies, copy });
}

void copies_fetch(struct copies *copies, struct copy *copy, struct buffer *out)
{
	if (copy->grows) {
		make_or_tell(copies, copy, out);
		return;
	}
	compress(copies, copy);
	buffer_add(out, copy->entries.at, copy->entries.nr);
}

/* Where the path is in the table, or belongs. */
static size_t position_of(const struct copies *copies, const char *path)
{
	size_t low = 0, high = copies->files.nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strcmp(copies->files.at[middle]->origin.path, path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct copy *newest_of(const struct copies *copies, const char *path)
{
	size_t at = position_of(copies, path);

	return at < copies->files.nr && !strcmp(copies->files.at[at]->origin.path, path) ?
		       copies->files.at[at] :
		       NULL;
}

struct copy *copies_find(const struct copies *copies, const struct record_mmap2 *map)
{
	struct copy *copy = newest_of(copies, map->path);
	struct build_id id = mapping_build_id(map);

	while (copy && !(id.size ? build_id_equal(&id, &copy->origin.id) :
				   !copy->origin.id.size && copy->origin.inode == map->inode))
		copy = copy->older;
	return copy;
}

static bool insert(struct copies *copies, struct copy *copy)
{
	size_t at = position_of(copies, copy->origin.path);

	copy->older = newest_of(copies, copy->origin.path);
	if (!copy->older) {
		if (!array_reserve(&copies->files, 1))
			return false;
		memmove(&copies->files.at[at + 1], &copies->files.at[at],
			(copies->files.nr++ - at) * sizeof(struct copy *));
	}
	copies->files.at[at] = copy;
	return true;
}

static void classify(const struct copies *copies, struct copy *copy, const struct record_mmap2 *map)
{
	const struct stat *status = &copy->file.status;
	bool ordinary = mapping_is_file(map);
	struct stat named;

	copy->grows = !copy->file.is_elf && is_jitdump_path(map->path);
	ordinary &= !copy->grows;
	copy->elusive = !ordinary || stat(map->path, &named) || named.st_ino != status->st_ino;
	/* Shared memory is a JIT compiler's, and holds other code at other times. */
	copy->left_out =
		ordinary && (copies->options->no_embed ||
			     (!copy->file.is_elf &&
			      (map->flags & MAP_SHARED || (u64)status->st_size > MAX_OTHER_SIZE)));
	if (copy->file.fd < 0)
		return;
	if (copy->left_out) {
		close(copy->file.fd);
		copy->file.fd = -1;
	} else if (ordinary && record_time(&map->header) && (u64)status->st_size <= HASTY_SIZE &&
		   time(NULL) - status->st_mtime < HASTY_AGE_SECONDS) {
		freeze(copy);
	}
}

/* Makes the record name this copy, and no other version of the file. */
static void point_at(struct record_mmap2 *map, const struct copy *copy)
{
	if (copy->origin.id.size)
		mapping_set_build_id(map, &copy->origin.id);
	else
		map->inode = copy->origin.inode;
}

static struct copy *add_file(struct copies *copies, struct record_mmap2 *map,
			     struct mapped_file file)
{
	struct embed_origin origin = { .kind = EMBEDDED_FILE, .path = map->path };
	struct copy *copy;

	origin.id = file.fd >= 0 ? file.id : mapping_build_id(map);
	/* With no build-id, a file that was rewritten in place is told apart by a made-up inode. */
	copies->made++;
	origin.inode = origin.id.size ? file.status.st_ino : map->inode;
	if (!origin.id.size && newest_of(copies, map->path))
		origin.inode ^= copies->made << VERSION_SHIFT;
	copy = new_copy(origin, file);
	if (!copy)
		return NULL;
	copy->opened = file.fd >= 0;
	classify(copies, copy, map);
	if (insert(copies, copy))
		return copy;
	copy_put(copy);
	return NULL;
}

static bool is_same_file(const struct copy *copy, const struct mapped_file *file)
{
	if (!copy->opened)
		return false;
	if (file->id.size)
		return build_id_equal(&file->id, &copy->origin.id);
	return copy->grows ? copy->file.status.st_ino == file->status.st_ino :
			     is_unchanged(&copy->file.status, &file->status);
}

/* What the record alone can settle. Mappings from /proc are all of one moment. */
static struct copy *recognize(const struct copies *copies, const struct record_mmap2 *map)
{
	struct copy *copy = newest_of(copies, map->path);

	if (mapping_build_id(map).size)
		copy = copies_find(copies, map);
	else if (mapping_is_vdso(map))
		while (copy && copy->low != (map->start <= UINT32_MAX))
			copy = copy->older;
	else if (copy && (record_time(&map->header) || copy->file.status.st_ino != map->inode))
		copy = NULL;
	return copy && copy->opened ? copy : NULL;
}

/* With no build-id, only its age shows that a file is still what was mapped. */
static struct mapped_file open_unchanged(const struct record_mmap2 *map, u64 now)
{
	struct mapped_file file = mapped_file_open(map);
	u64 time = record_time(&map->header);
	struct timespec wall;
	s64 age;

	if (file.fd < 0 || !time || !now || mapping_build_id(map).size || !file.is_elf ||
	    mapping_is_vdso(map))
		return file;
	clock_gettime(CLOCK_REALTIME, &wall);
	age = (wall.tv_sec - file.status.st_mtim.tv_sec) * (s64)NSEC_PER_SEC + wall.tv_nsec -
	      file.status.st_mtim.tv_nsec;
	if (age < 0 || age >= (s64)(now - time))
		return file;
	close(file.fd);
	return (struct mapped_file){ .fd = -1 };
}

/* The copy that stands for @file already, or for the lack of it. */
static struct copy *match(const struct copies *copies, const struct record_mmap2 *map,
			  const struct mapped_file *file)
{
	struct copy *copy = newest_of(copies, map->path);

	if (file->fd < 0 && mapping_build_id(map).size)
		return copies_find(copies, map);
	if (file->fd < 0)
		return copy && !copy->opened && !copy->origin.id.size ? copy : NULL;
	while (copy && !is_same_file(copy, file))
		copy = copy->older;
	return copy;
}

bool copies_see(struct copies *copies, struct record_mmap2 *map, u64 now)
{
	struct copy *copy = recognize(copies, map);
	struct mapped_file file;

	if (!copy && !mapping_is_file(map) && !mapping_is_vdso(map))
		return true;
	if (!copy) {
		file = open_unchanged(map, now);
		copy = match(copies, map, &file);
		if (!copy)
			copy = add_file(copies, map, file);
		else if (file.fd >= 0)
			close(file.fd);
		if (!copy)
			return false;
		copy->low = map->start <= UINT32_MAX;
	}
	point_at(map, copy);
	return true;
}

void copies_add_kernel(struct copies *copies, struct embed_origin origin, struct buffer *content)
{
	struct copy *copy =
		content->failed ? NULL : new_copy(origin, (struct mapped_file){ .fd = -1 });
	bool added = false;

	if (copy && content->nr) {
		copy->content = *content;
		*content = (struct buffer){};
		copies_prepare(copies, copy);
		pthread_mutex_lock(&copies->lock);
		copy->kernel_serial = ++copies->kernel_serial;
		added = array_push(&copies->kernel, copy);
		pthread_mutex_unlock(&copies->lock);
	}
	if (!copy)
		copies->notice("some kernel code is not in the recording: out of memory");
	else if (!added)
		copy_put(copy);
	buffer_free(content);
}

void copies_end_kernel(struct copies *copies, u64 address, u64 time)
{
	pthread_mutex_lock(&copies->lock);
	for (size_t i = 0; i < copies->kernel.nr; i++) {
		struct copy *copy = copies->kernel.at[i];

		if (copy->origin.address == address && copy->origin.time &&
		    copy->origin.time < time)
			copy->until = MIN(copy->until, time);
	}
	pthread_mutex_unlock(&copies->lock);
}

bool copies_have_grown(const struct copies *copies)
{
	return copies->made + copies->kernel_serial >= MAX(copies->collect_at, MIN_COLLECT);
}

/* Returns the newest that is left of a path's copies, and counts those. */
static struct copy *drop_unmarked(struct copy *newest, size_t *left)
{
	for (struct copy **link = &newest, *copy; (copy = *link);) {
		if (copy->marked || copy->references > 1) {
			copy->marked = false;
			link = &copy->older;
			++*left;
		} else {
			*link = copy->older;
			copy_put(copy);
		}
	}
	return newest;
}

void copies_collect(struct copies *copies, const struct buffer *records, u64 horizon)
{
	size_t kept = 0, left = 0;

	for (size_t at = 0; at < records->nr; at += record_at(records, at)->size) {
		const struct perf_event_header *record = record_at(records, at);
		struct copy *copy = record->type == PERF_RECORD_MMAP2 ?
					    copies_find(copies, (void *)record) :
					    NULL;

		if (copy)
			copy->marked = true;
	}
	for (size_t i = 0; i < copies->files.nr; i++) {
		copies->files.at[kept] = drop_unmarked(copies->files.at[i], &left);
		kept += !!copies->files.at[kept];
	}
	copies->files.nr = kept;

	pthread_mutex_lock(&copies->lock);
	kept = 0;
	for (size_t i = 0; i < copies->kernel.nr; i++) {
		if (copies->kernel.at[i]->until < horizon)
			copy_put(copies->kernel.at[i]);
		else
			copies->kernel.at[kept++] = copies->kernel.at[i];
	}
	copies->kernel.nr = kept;
	pthread_mutex_unlock(&copies->lock);
	copies->collect_at = copies->made + copies->kernel_serial + MAX(left + kept, MIN_COLLECT);
}

void copies_free(struct copies *copies)
{
	copies_collect(copies, &(struct buffer){}, 0);
	for (size_t i = 0; i < copies->kernel.nr; i++)
		copy_put(copies->kernel.at[i]);
	free(copies->kernel.at);
	free(copies->files.at);
}
