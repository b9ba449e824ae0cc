/* SPDX-License-Identifier: MIT */
/* Opens the very file that a process has mapped, even if its name is gone or means another here. */
#ifndef PTCAP_CAPTURE_MAPPED_FILE_H
#define PTCAP_CAPTURE_MAPPED_FILE_H

#include <sys/stat.h>

#include "image/binary.h"
#include "perfdata/format.h"

struct mapped_file {
	int fd; /* -1 if it cannot be had */
	struct stat status;
	struct build_id id;
	bool is_elf;
};

/* A vDSO comes as a file in memory. */
struct mapped_file mapped_file_open(const struct record_mmap2 *map);

bool mapping_is_vdso(const struct record_mmap2 *map);
bool mapping_is_file(const struct record_mmap2 *map);
struct build_id mapping_build_id(const struct record_mmap2 *map);
void mapping_set_build_id(struct record_mmap2 *map, const struct build_id *id);

/* A copy in memory that nobody can change or cut short, or -1. */
int file_freeze(int fd, u64 size);

#endif
