// SPDX-License-Identifier: MIT
#include "capture/mapped_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "capture/system.h"
#include "image/search.h"

#define MAX_VDSO (64 * KIB)

bool mapping_is_vdso(const struct record_mmap2 *map)
{
	return !strcmp(map->path, "[vdso]");
}

bool mapping_is_file(const struct record_mmap2 *map)
{
	return map->path[0] == '/' && map->path[1] != '/';
}

struct build_id mapping_build_id(const struct record_mmap2 *map)
{
	return build_id_of(map->build_id, map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID ?
						  map->build_id_size :
						  0);
}

void mapping_set_build_id(struct record_mmap2 *map, const struct build_id *id)
{
	map->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	map->build_id_size = id->size;
	memset(map->reserved, 0, sizeof(map->reserved));
	memcpy(map->build_id, id->bytes, sizeof(map->build_id));
}

/* By reading: a mapping of a file that is being rewritten can fault. */
static void identify(struct mapped_file *file)
{
	const void *id = NULL;
	ssize_t size = 0;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(file->fd, ELF_C_READ, NULL);
	file->is_elf = elf_kind(elf) == ELF_K_ELF;
	if (file->is_elf)
		size = dwelf_elf_gnu_build_id(elf, &id);
	file->id = build_id_of(id, MAX(size, 0));
	elf_end(elf);
	fstat(file->fd, &file->status);
}

static bool try_path(const struct record_mmap2 *map, const char *path, struct mapped_file *file)
{
	struct build_id wanted = mapping_build_id(map);
	int handle = open(path, O_PATH | O_CLOEXEC);

	/* The name may lead anywhere by now, and opening a device is not harmless. */
	if (handle >= 0 && !fstat(handle, &file->status) && S_ISREG(file->status.st_mode))
		file->fd = open(path_printf("/proc/self/fd/%d", handle).text, O_RDONLY | O_CLOEXEC);
	if (handle >= 0)
		close(handle);
	if (file->fd < 0)
		return false;
	identify(file);
	if (wanted.size ? build_id_equal(&wanted, &file->id) : file->status.st_ino == map->inode)
		return true;
	close(file->fd);
	*file = (struct mapped_file){ .fd = -1 };
	return false;
}

/* 32-bit processes have another vDSO than ours, and only they can show it. */
static int open_vdso(const struct record_mmap2 *map)
{
	struct bytes bytes = own_vdso();
	u8 theirs[MAX_VDSO];
	int fd;

	if (map->start <= UINT32_MAX) {
		fd = open(path_printf("/proc/%u/mem", map->tid).text, O_RDONLY | O_CLOEXEC);
		bytes = (struct bytes){ theirs, MIN(map->length, sizeof(theirs)) };
		if (fd < 0 ||
		    pread(fd, theirs, bytes.size, (off_t)map->start) != (ssize_t)bytes.size)
			bytes.size = 0;
		if (fd >= 0)
			close(fd);
	}
	fd = bytes.size ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	if (fd < 0 || write(fd, bytes.data, bytes.size) == (ssize_t)bytes.size)
		return fd;
	close(fd);
	return -1;
}

struct mapped_file mapped_file_open(const struct record_mmap2 *map)
{
	struct mapped_file file = { .fd = -1 };

	if (mapping_is_vdso(map)) {
		file.fd = open_vdso(map);
		if (file.fd >= 0)
			identify(&file);
		return file;
	}
	/* The first needs root. The last is all there is once the process has gone. */
	if (!try_path(map,
		      path_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, map->pid, map->start,
				  map->start + map->length)
			      .text,
		      &file) &&
	    !try_path(map, path_printf("/proc/%u/root%s", map->pid, map->path).text, &file) &&
	    !try_path(map, path_printf("/proc/%u/exe", map->pid).text, &file))
		try_path(map, map->path, &file);
	return file;
}

int file_freeze(int fd, u64 size)
{
	int copy = memfd_create("code", MFD_CLOEXEC);
	off_t done = 0;

	while (copy >= 0 && (u64)done < size) {
		if (sendfile(copy, fd, &done, size - done) <= 0) {
			close(copy);
			return -1;
		}
	}
	return copy;
}
