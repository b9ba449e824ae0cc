/* SPDX-License-Identifier: MIT */
/* The places where files are looked for, which are those that perf knows. */
#ifndef PTCAP_IMAGE_SEARCH_H
#define PTCAP_IMAGE_SEARCH_H

#include <limits.h>

#include "image/binary.h"
#include "image/options.h"

/* Use as path_printf(...).text. One that is too long is empty, and so names no file. */
struct path {
	char text[PATH_MAX];
};

struct path path_printf(const char *format, ...) __printf(1, 2);

/* A recorded path under --symfs, and without the kernel's " (deleted)". */
struct path search_root_path(const struct image_options *options, const char *path);

/* The build-id cache, and the @member ("elf", "debug", "vdso", "kallsyms") of an entry. */
struct path search_cache(const struct image_options *options);
struct path search_cache_path(const struct image_options *options, const struct build_id *id,
			      const char *member);

/* Opens @path if it has the build-id @id, or @id is empty. */
bool search_open(const char *path, const struct build_id *id, struct binary *binary);

/* Opens a split debug file that has @section, for the file at @path. @code may be closed. */
bool search_debug_file(const struct image_options *options, const char *path,
		       const struct build_id *id, const struct binary *code, const char *section,
		       struct binary *debug);

#endif
