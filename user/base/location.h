/* SPDX-License-Identifier: MIT */
/*
 * Names code by where it came from, not by where it ran, so that every process that maps a file
 * shares the work done on it. All calls here may come from any thread.
 */
#ifndef PTCAP_BASE_LOCATION_H
#define PTCAP_BASE_LOCATION_H

#include "base/types.h"

/*
 * A range of code that never changes and is mapped in one piece. Equal mappings in different
 * processes share a region; no space holds a region twice.
 */
struct region {
	/*
	 * The code at @offset, and in @size how much follows. NULL where this region cannot say:
	 * outside it, where its file is missing, or at a hole that other regions fill over time.
	 */
	const u8 *(*code)(const struct region *region, u64 offset, size_t *size);
};

/* With no region, nothing is mapped there and the offset is the address. */
struct location {
	const struct region *region;
	u64 offset;
};

/* An address space, user and kernel, for a span of time in which it does not change. */
struct space {
	u32 id; /* unique, never 0 */
	struct location (*locate)(const struct space *space, u64 address);
	/* The address that offset 0 of a region of this space has. */
	u64 (*base)(const struct space *space, const struct region *region);
};

static inline bool location_equal(struct location a, struct location b)
{
	return a.region == b.region && a.offset == b.offset;
}

static inline u64 space_address(const struct space *space, struct location at)
{
	return at.offset + (at.region ? space->base(space, at.region) : 0);
}

/* Copies the code at @address, across regions. Returns how much of @size there was. */
static inline size_t space_read(const struct space *space, u64 address, u8 *code, size_t size)
{
	size_t done = 0;

	while (done < size) {
		struct location at = space->locate(space, address + done);
		size_t part = 0;
		const u8 *bytes = at.region ? at.region->code(at.region, at.offset, &part) : NULL;

		if (!bytes || !part)
			break;
		part = MIN(part, size - done);
		memcpy(code + done, bytes, part);
		done += part;
	}
	return done;
}

#endif
