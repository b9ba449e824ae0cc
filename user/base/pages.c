// SPDX-License-Identifier: MIT
#include "base/pages.h"

#include <sys/mman.h>

#define PAGE 4096
#define HUGE_PAGE (2UL << 20)

/* A small job stays in the small pages at the start, and never pays for clearing a huge one. */
#define SMALL_START (512UL << 10)

void *pages_reserve(size_t size)
{
	size_t whole = roundup(size, PAGE);
	u8 *map = mmap(NULL, whole + HUGE_PAGE, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	size_t small = whole > 4 * HUGE_PAGE ? SMALL_START : 0;
	size_t skip;

	if (map == MAP_FAILED)
		return NULL;
	skip = -((uintptr_t)map + small) % HUGE_PAGE;
	if (skip)
		munmap(map, skip);
	munmap(map + skip + whole, HUGE_PAGE - skip);
	madvise(map + skip + small, whole - small, MADV_HUGEPAGE);
	return map + skip;
}

void pages_release(void *pages, size_t size)
{
	if (pages)
		munmap(pages, size);
}
