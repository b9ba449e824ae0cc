// SPDX-License-Identifier: GPL-2.0
#include <linux/errno.h>
#include <linux/types.h>

#include "topa.h"

#define ENTRY_END (1ULL << 0)
#define ENTRY_INT (1ULL << 2)
#define ENTRY_STOP (1ULL << 4)
#define ENTRY_ORDER_SHIFT 6

#define MASK_PTRS_ONES 0x7fULL
#define MASK_PTRS_INDEX_SHIFT 7
#define MASK_PTRS_OFFSET_SHIFT 32

/* Large regions spare the CPU table walks; many let STOP use nearly all the free space. */
#define MAX_REGION_ORDER 9
#define WANTED_REGIONS 32

unsigned int ptcap_topa_region_order(u64 pages, u64 missing)
{
	unsigned int order = MAX_REGION_ORDER;

	while (order && (pages >> order < WANTED_REGIONS || !(missing >> order)))
		order--;
	return order;
}

static u64 *entry_of(const struct ptcap_topa *topa, u32 region)
{
	return &topa->tables[region / PTCAP_TABLE_REGIONS].entries[region % PTCAP_TABLE_REGIONS];
}

static u64 start_of(const struct ptcap_topa *topa, u32 region)
{
	return topa->first_page[region] * PTCAP_PAGE_SIZE;
}

static u64 ring_size(const struct ptcap_topa *topa)
{
	return start_of(topa, topa->nr_regions);
}

bool ptcap_topa_needs_table(const struct ptcap_topa *topa)
{
	return topa->nr_regions == topa->nr_tables * PTCAP_TABLE_REGIONS;
}

void ptcap_topa_add_table(struct ptcap_topa *topa, u64 *entries, u64 phys)
{
	if (topa->nr_tables)
		topa->tables[topa->nr_tables - 1].entries[PTCAP_TABLE_REGIONS] = phys | ENTRY_END;
	topa->tables[topa->nr_tables].entries = entries;
	topa->tables[topa->nr_tables].phys = phys;
	topa->nr_tables++;
}

void ptcap_topa_add_region(struct ptcap_topa *topa, u64 phys, unsigned int order)
{
	u32 region = topa->nr_regions++;
	u64 *entry = entry_of(topa, region);

	entry[0] = phys | order << ENTRY_ORDER_SHIFT;
	entry[1] = topa->tables[0].phys | ENTRY_END;
	topa->first_page[region + 1] = topa->first_page[region] + (1U << order);
}

static u32 region_at(const struct ptcap_topa *topa, u64 offset)
{
	u32 low = 0, high = topa->nr_regions;

	while (high - low > 1) {
		u32 middle = low + (high - low) / 2;

		if (start_of(topa, middle) <= offset)
			low = middle;
		else
			high = middle;
	}
	return low;
}

struct ptcap_cursor ptcap_topa_seek(const struct ptcap_topa *topa, u64 pos)
{
	u64 offset = pos % ring_size(topa);
	u32 region = region_at(topa, offset);

	return (struct ptcap_cursor){
		.base = topa->tables[region / PTCAP_TABLE_REGIONS].phys,
		.mask_ptrs = MASK_PTRS_ONES |
			     (region % PTCAP_TABLE_REGIONS) << MASK_PTRS_INDEX_SHIFT |
			     (offset - start_of(topa, region)) << MASK_PTRS_OFFSET_SHIFT,
	};
}

int ptcap_topa_tell(const struct ptcap_topa *topa, struct ptcap_cursor cursor, u64 *offset,
		    bool *filled)
{
	u32 index = (u32)cursor.mask_ptrs >> MASK_PTRS_INDEX_SHIFT;
	u64 within = cursor.mask_ptrs >> MASK_PTRS_OFFSET_SHIFT;
	u32 table = 0, region;
	u64 length = 0;

	while (table < topa->nr_tables && topa->tables[table].phys != cursor.base)
		table++;
	region = table * PTCAP_TABLE_REGIONS + index;
	if (table == topa->nr_tables || index > PTCAP_TABLE_REGIONS || region > topa->nr_regions)
		return -ERANGE;

	/* Otherwise the CPU is on a link, which is a region of no length. */
	if (index < PTCAP_TABLE_REGIONS && region < topa->nr_regions)
		length = start_of(topa, region + 1) - start_of(topa, region);
	if (within > length)
		return -ERANGE;

	*offset = (start_of(topa, region) + within) % ring_size(topa);
	*filled = within == length;
	return 0;
}

/*
 *              head             halfway           limit   bound
 *               v                  v                v       v
 *	|  region  |  region  |  region  |  region   |  region  |
 *	                          INT     INT + STOP
 */
u64 ptcap_topa_limit(struct ptcap_topa *topa, u64 head, u64 bound, bool interrupt)
{
	u64 size = ring_size(topa), offset = bound % size;
	u32 beyond = region_at(topa, offset);
	u64 slack = offset - start_of(topa, beyond), limit = bound - slack;

	if (bound - head <= slack)
		return head;

	*entry_of(topa, topa->int_region) &= ~ENTRY_INT;
	*entry_of(topa, topa->stop_region) &= ~(ENTRY_INT | ENTRY_STOP);
	topa->stop_region = (beyond ? beyond : topa->nr_regions) - 1;
	*entry_of(topa, topa->stop_region) |= ENTRY_STOP;
	if (interrupt) {
		topa->int_region = region_at(topa, (head + (limit - head - 1) / 2) % size);
		*entry_of(topa, topa->int_region) |= ENTRY_INT;
		*entry_of(topa, topa->stop_region) |= ENTRY_INT;
	}
	return limit;
}
