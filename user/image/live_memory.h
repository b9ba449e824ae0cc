/* SPDX-License-Identifier: MIT */
/* The running kernel's memory, through /proc/kcore, which cannot be mapped. */
#ifndef PTCAP_IMAGE_LIVE_MEMORY_H
#define PTCAP_IMAGE_LIVE_MEMORY_H

#include "base/buffer.h"

struct live_segment {
	u64 address, size, offset;
};

struct live_memory {
	int fd; /* -1 if it cannot be read */
	ARRAY(struct live_segment) segments;
};

/* False, with errno set, unless the caller may read it. Close it either way. */
bool live_memory_open(struct live_memory *memory);
void live_memory_close(struct live_memory *memory);

/* Appends all of these bytes to @out, or none. Any thread may call. */
bool live_memory_read(const struct live_memory *memory, u64 address, u64 size, struct buffer *out);

#endif
