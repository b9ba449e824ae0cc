// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>

#include "pt/errata.h"
#include "pt/sync.h"
#include "support/run.h"

#include <cmocka.h>

static bool psb_at(const byte_array *bytes, size_t at)
{
	static const u8 run[] = "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202";
	size_t left = bytes->nr - at;

	return left >= 16 && !memcmp(bytes->at + at, run, 16) &&
	       (left < 18 || memcmp(bytes->at + at, run, 18) != 0);
}

static void searches_agree_with_a_plain_one(void **state __maybe_unused)
{
	for (u32 seed = 0; seed < 2000; seed++) {
		struct random random = random_seeded(seed);
		byte_array bytes = { 0 };
		size_t expected;

		do {
			for (u32 pairs = random_below(&random, 14); pairs--;)
				put_number(&bytes, 0x8202, 2);
			put_number(&bytes, random_bits(&random) & 0x8282828282828282,
				   1 + random_below(&random, 7));
		} while (random_percent(&random, 80));
		bytes.nr -= random_below(&random, 2);
		expected = bytes.nr;
		for (size_t from = bytes.nr + 1; from--;) {
			expected = psb_at(&bytes, from) ? from : expected;
			assert_int_equal(pt_next_psb(bytes.at, bytes.nr, from), expected);
		}
		expected = bytes.nr;
		for (size_t before = 0; before <= bytes.nr; before++) {
			assert_int_equal(pt_previous_psb(bytes.at, bytes.nr, before), expected);
			expected = psb_at(&bytes, before) ? before : expected;
		}
		free(bytes.at);
	}
}

static void status_is_read_to_its_end(void **state __maybe_unused)
{
	byte_array bytes = { 0 };
	struct pt_psb psb;

	put_number(&bytes, 0xffffff, 3);
	put_psb(&bytes);
	put_tsc(&bytes, 0x11223344556677);
	put_number(&bytes, 0, 5);
	put_ip(&bytes, HEADER_FUP, 3, 0x800000001000);
	put_extended(&bytes, HEADER_PSBEND, 0, 0);
	put_tsc(&bytes, 1);
	psb = pt_read_psb(bytes.at, bytes.nr, 3);
	assert_true(psb.complete && psb.has_tsc && psb.has_ip);
	assert_int_equal(psb.end, bytes.nr - 8);
	assert_int_equal(psb.tsc, 0x11223344556677);
	assert_int_equal(psb.ip, 0xffff800000001000);

	psb = pt_read_psb(bytes.at, 3 + 16 + 7, 3);
	assert_false(psb.complete || psb.has_tsc || psb.has_ip);
	bytes.at[3 + 16 + 8] = 0x06; /* a TNT */
	psb = pt_read_psb(bytes.at, bytes.nr, 3);
	assert_false(psb.complete);
	assert_int_equal(psb.end, 3 + 16 + 8);
	free(bytes.at);
}

static void top_byte_comes_from_the_nearest_time(void **state __maybe_unused)
{
	const u64 wrap = 1ULL << 56;

	assert_int_equal(pt_full_tsc(5, 3 * wrap + 100), 3 * wrap + 5);
	assert_int_equal(pt_full_tsc(5, 3 * wrap - 100), 3 * wrap + 5);
	assert_int_equal(pt_full_tsc(wrap - 5, 3 * wrap + 100), 3 * wrap - 5);
	assert_int_equal(pt_full_tsc(wrap - 5, 0), wrap - 5);
}

/* Two windows on one trace: what is kept of them must be that trace, with no byte twice. */
static void snapshots_join_where_they_overlap(void **state __maybe_unused)
{
	u32 joins = 0, gaps = 0;

	for (u32 seed = 0; seed < 300; seed++) {
		struct run run = run_make((struct run_options){ .seed = seed, .length = 8000 });
		struct random random = random_seeded(seed);
		const u8 *trace = run.tracer.bytes.at;
		size_t size = run.tracer.bytes.nr, end = 1 + random_below(&random, size);
		size_t start = random_below(&random, size), first = pt_next_psb(trace, size, start);
		size_t kept = roundup(end, 8), fresh;
		u8 *earlier = calloc(kept, 1);
		bool joined;

		memcpy(earlier, trace, end);
		fresh = start +
			pt_snapshot_overlap(earlier, &kept, trace + start, size - start, &joined);
		if (first >= end) {
			/* Without time, a loop's PSB periods cannot be told apart. */
			assert_true(!run.tracer.tsc || (!joined && fresh == first));
			gaps += !joined;
		} else if (first + 64 <= end) {
			assert_true(joined);
			assert_true(kept >= end && !memcmp(earlier, trace, kept));
			assert_true(!run.tracer.tsc || fresh == kept);
			joins += fresh == kept;
		}
		free(earlier);
		run_free(&run);
	}
	assert_true(joins > 50 && gaps > 50);
}

static void errata_depend_on_the_model(void **state __maybe_unused)
{
	assert_int_equal(pt_errata((struct pt_cpu){ 6, 0x3d, 4 }), PT_BDM70 | PT_BDM64);
	assert_true(pt_errata((struct pt_cpu){ 6, 0x5e, 3 }) & PT_SKD007);
	assert_int_equal(pt_errata((struct pt_cpu){ 6, 0, 0 }), 0);
	assert_int_equal(pt_errata((struct pt_cpu){ 21, 0x5e, 0 }), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(searches_agree_with_a_plain_one),
		cmocka_unit_test(status_is_read_to_its_end),
		cmocka_unit_test(top_byte_comes_from_the_nearest_time),
		cmocka_unit_test(snapshots_join_where_they_overlap),
		cmocka_unit_test(errata_depend_on_the_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
