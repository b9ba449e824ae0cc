// SPDX-License-Identifier: MIT
/* The tables are checked by following them as the manual says that the CPU does. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/types.h"

#include <cmocka.h>

#include "../../kmod/topa.c" /* NOLINT(bugprone-suspicious-include) */
#include "support/random.h"

#define MAX_TABLES 8
#define MAX_PAGES (MAX_TABLES * 511)
/* Regions lie far apart, in order, so that an address tells the region. */
#define REGION_SHIFT 24

struct fixture {
	struct ptcap_topa topa;
	u64 size;
	struct ptcap_table tables[MAX_TABLES];
	u32 first_page[MAX_PAGES + 1];
	u64 entries[MAX_TABLES][512];
};

/* Tables are numbered downwards, so that nothing can rely on their order in memory. */
static u64 table_address(u32 table)
{
	return (u64)(MAX_TABLES - table) << 12;
}

static struct fixture *build(struct random *random, u64 pages, u32 fragmentation)
{
	struct fixture *f = calloc(1, sizeof(*f));

	f->size = pages << 12;
	f->topa = (struct ptcap_topa){ .tables = f->tables, .first_page = f->first_page };
	for (u64 done = 0; done < pages;) {
		unsigned int order = ptcap_topa_region_order(pages, pages - done);

		if (random_percent(random, fragmentation))
			order = 0;
		if (ptcap_topa_needs_table(&f->topa))
			ptcap_topa_add_table(&f->topa, f->entries[f->topa.nr_tables],
					     table_address(f->topa.nr_tables));
		ptcap_topa_add_region(&f->topa, (u64)f->topa.nr_regions << REGION_SHIFT, order);
		done += 1ULL << order;
	}
	return f;
}

struct run {
	u64 written, first_interrupt;
	bool stopped;
	struct ptcap_cursor cursor;
};

static struct run write_bytes(const struct fixture *f, struct ptcap_cursor from, u64 count)
{
	u64 base = from.base, index = (u32)from.mask_ptrs >> 7, offset = from.mask_ptrs >> 32;
	struct run run = {};

	assert_int_equal(from.mask_ptrs & 0x7f, 0x7f);
	while (run.written < count && !run.stopped) {
		u64 entry = f->entries[MAX_TABLES - (base >> 12)][index];
		u64 size = 4096ULL << (entry >> 6 & 15), step;

		if (entry & 1) {
			assert_true(index && !(entry & 0x14));
			base = entry & ~0xfffULL;
			index = 0;
			continue;
		}
		assert_true(offset < size);
		step = MIN(size - offset, count - run.written);
		run.written += step;
		offset += step;
		if (offset < size)
			break;
		if (entry & 4 && !run.first_interrupt)
			run.first_interrupt = run.written;
		run.stopped = entry & 0x10;
		if (!run.stopped) {
			index++;
			offset = 0;
		}
	}
	run.cursor = (struct ptcap_cursor){ base, 0x7f | index << 7 | offset << 32 };
	return run;
}

static u64 largest_region(const struct fixture *f)
{
	return 4096ULL << ptcap_topa_region_order(f->size >> 12, f->size >> 12);
}

static void step_stream(struct fixture *f, struct random *random, u64 *head)
{
	u64 room = random_percent(random, 20) ? f->size : random_below(random, f->size + 1);
	u64 limit = ptcap_topa_limit(&f->topa, *head, *head + room, true), offset;
	struct run run;
	bool filled;

	assert_true(limit >= *head && limit <= *head + room);
	assert_true(*head + room - limit < largest_region(f));
	if (limit == *head)
		return;

	run = write_bytes(f, ptcap_topa_seek(&f->topa, *head), 2 * f->size);
	assert_true(run.stopped);
	assert_int_equal(*head + run.written, limit);
	assert_in_range(run.first_interrupt, run.written / 2, run.written / 2 + largest_region(f));

	if (random_percent(random, 70))
		run = write_bytes(f, ptcap_topa_seek(&f->topa, *head),
				  random_below(random, run.written) &
					  (random_percent(random, 50) ? ~0xfffU : ~0U));
	*head += run.written;
	assert_int_equal(ptcap_topa_tell(&f->topa, run.cursor, &offset, &filled), 0);
	assert_int_equal(offset, *head % f->size);
	assert_int_equal(filled && offset == limit % f->size, run.stopped);
}

static void streams_stop_at_the_limit(void **state __maybe_unused)
{
	static const u64 edges[] = { 8, 9, 384, 510, 511, 512, 1022, 1023, MAX_PAGES };
	struct random random = random_seeded(1);

	for (size_t i = 0; i < 100; i++) {
		bool edge = i < ARRAY_SIZE(edges);
		struct fixture *f = edge ? build(&random, edges[i], 100) :
					   build(&random, 8 + random_below(&random, MAX_PAGES - 8),
						 random_below(&random, 100));
		u64 head = 0;

		for (int step = 0; step < 300; step++)
			step_stream(f, &random, &head);
		assert_true(head > 10 * f->size);
		free(f);
	}
}

static void unmarked_tables_loop_for_ever(void **state __maybe_unused)
{
	struct random random = random_seeded(2);
	struct fixture *f = build(&random, 1500, 100);
	struct run run = write_bytes(f, ptcap_topa_seek(&f->topa, 5), 3 * f->size + 7);
	bool filled;
	u64 offset;

	assert_false(run.stopped || run.first_interrupt);
	assert_int_equal(ptcap_topa_tell(&f->topa, run.cursor, &offset, &filled), 0);
	assert_int_equal(offset, 12);
	free(f);
}

static void foreign_registers_are_refused(void **state __maybe_unused)
{
	struct random random = random_seeded(3);
	struct fixture *f = build(&random, 600, 100);
	const struct ptcap_cursor foreign[] = {
		{ table_address(2), 0x7f },
		{ table_address(0), 0x7f | 512 << 7 },
		{ table_address(1), 0x7f | (600 - 511 + 1) << 7 },
		{ table_address(0), 0x7f | 4097ULL << 32 },
		{ table_address(0), 0x7f | 511 << 7 | 1ULL << 32 },
	};
	bool filled;
	u64 offset;

	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		assert_int_equal(ptcap_topa_tell(&f->topa, foreign[i], &offset, &filled), -ERANGE);
	free(f);
}

static void regions_are_large_but_many(void **state __maybe_unused)
{
	assert_int_equal(ptcap_topa_region_order(8, 8), 0);
	assert_int_equal(ptcap_topa_region_order(512, 512), 4);
	assert_int_equal(ptcap_topa_region_order(512, 5), 2);
	assert_int_equal(ptcap_topa_region_order(1 << 18, 1 << 18), 9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(streams_stop_at_the_limit),
		cmocka_unit_test(unmarked_tables_loop_for_ever),
		cmocka_unit_test(foreign_registers_are_refused),
		cmocka_unit_test(regions_are_large_but_many),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
