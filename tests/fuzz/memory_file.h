/* SPDX-License-Identifier: MIT */
/* Gives a fuzzer's input a path. */
#ifndef PTCAP_TESTS_MEMORY_FILE_H
#define PTCAP_TESTS_MEMORY_FILE_H

#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/types.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

struct memory_file {
	int fd;
	char path[32];
};

/* With @piped it is a pipe, so it must fit in one. */
static inline struct memory_file memory_file(const u8 *data, size_t size, bool piped)
{
	int ends[2] = { -1, -1 };
	struct memory_file file;
	ssize_t written;

	if (!piped || pipe(ends))
		ends[0] = ends[1] = memfd_create("input", 0);
	written = write(ends[1], data, size);
	assert(written == (ssize_t)size);
	if (ends[1] != ends[0])
		close(ends[1]);
	file.fd = ends[0];
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

#endif
