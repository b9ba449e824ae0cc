/* SPDX-License-Identifier: MIT */
/* Whole files in memory. Calls return 0 or a negative errno. */
#ifndef PTCAP_BASE_MAPPED_H
#define PTCAP_BASE_MAPPED_H

#include <stdio.h>
#include <sys/stat.h>

#include "base/reader.h"

/* A regular file; others give -EINVAL. The mapping is private, so libraries may write to it. */
int map_fd(int fd, struct bytes *bytes);

/* Never blocks on a FIFO, nor opens a device. @info may be NULL. */
int map_path(const char *path, struct bytes *bytes, struct stat *info);

/* @head, then the rest of @stream. */
int map_stream(FILE *stream, struct bytes head, struct bytes *bytes);

/* Zeros that take no memory until they are written. NULL if there is no room. */
u8 *map_zeros(size_t size);

void unmap(struct bytes *bytes);

#endif
