/* SPDX-License-Identifier: MIT */
/*
 * The traced code, as one region whose offsets are addresses. Pages are copied at first use, from
 * files or a callback, so a file that shrinks later cannot fault the caller.
 */
#ifndef PTCAP_LIB_MEMORY_H
#define PTCAP_LIB_MEMORY_H

#include <ptcap/ptcap.h>

#include "base/error.h"
#include "base/location.h"
#include "base/trie.h"

struct code_source {
	u64 start, size, offset; /* in whole pages */
	int fd;			 /* or -1 */
	const u8 *bytes;
};

/* A zeroed one needs memory_init(). */
struct memory {
	struct space space;
	struct region region;
	int (*read_page)(void *context, uint64_t address, uint8_t page[PTCAP_PAGE_BYTES]);
	void *context;
	/* Told of each range whose code is no longer what was handed out. */
	void (*changed)(struct memory *memory, u64 first, u64 last);

	ARRAY(struct code_source) sources; /* later ones cover earlier ones */
	struct arena arena;
	const struct trie *pages;
	struct code_page *recent[1024];	  /* by the low bits of the page's number */
	ARRAY(struct code_page *) wanted; /* those that the callback has refused */
	size_t nr_absent;
	bool failed; /* memory ran out */
};

void memory_init(struct memory *memory);
void memory_free(struct memory *memory);

int memory_add_elf(struct memory *memory, const char *path, u64 bias, struct error *err);
int memory_add_process(struct memory *memory, pid_t pid, struct error *err);

void memory_invalidate(struct memory *memory, u64 first, u64 last);
/* Asks again for the pages that the callback has refused. */
void memory_retry(struct memory *memory);
/* Drops every page. Nothing may point into them. */
void memory_clear(struct memory *memory);

#endif
