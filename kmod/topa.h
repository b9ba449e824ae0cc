/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tables of Physical Addresses: the circular list of regions that the CPU writes to, and the
 * arithmetic between its registers and offsets in the ring. Pure: the caller allocates, and the
 * unit tests build it in user space. The CPU caches entries, so change none while it traces.
 */
#ifndef PTCAP_TOPA_H
#define PTCAP_TOPA_H

#define PTCAP_PAGE_SIZE 4096ULL
/* A table is a page: so many regions, then the link to the next table. */
#define PTCAP_TABLE_REGIONS 511U

struct ptcap_table {
	u64 *entries;
	u64 phys;
};

struct ptcap_topa {
	struct ptcap_table *tables;
	u32 *first_page; /* of each region, then the ring's length in pages */
	u32 nr_tables, nr_regions;
	u32 stop_region, int_region; /* where the marks are, if anywhere */
};

/* IA32_RTIT_OUTPUT_BASE and IA32_RTIT_OUTPUT_MASK_PTRS. */
struct ptcap_cursor {
	u64 base, mask_ptrs;
};

/* The order of the next region to try, for a ring of @pages that still lacks @missing. */
unsigned int ptcap_topa_region_order(u64 pages, u64 missing);

/* Building. The tables are a closed loop after each region. */
bool ptcap_topa_needs_table(const struct ptcap_topa *topa);
void ptcap_topa_add_table(struct ptcap_topa *topa, u64 *entries, u64 phys);
void ptcap_topa_add_region(struct ptcap_topa *topa, u64 phys, unsigned int order);

/* The registers that make the CPU write at position @pos next. */
struct ptcap_cursor ptcap_topa_seek(const struct ptcap_topa *topa, u64 pos);
/*
 * The reverse, as an offset below the ring's size; -ERANGE if the registers are not of these
 * tables. @filled tells that the CPU rests at the end of a region, as it does after a STOP.
 */
int ptcap_topa_tell(const struct ptcap_topa *topa, struct ptcap_cursor cursor, u64 *offset,
		    bool *filled);

/*
 * Moves the STOP mark so that output from @head ends by @bound, at most a lap ahead, and returns
 * where it will end: @head if there is no room. With @interrupt, the CPU raises a PMI there and
 * about halfway.
 */
u64 ptcap_topa_limit(struct ptcap_topa *topa, u64 head, u64 bound, bool interrupt);

#endif
