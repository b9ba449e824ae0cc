// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/types.h"

#include <cmocka.h>

#include "../../kmod/caps.c" /* NOLINT(bugprone-suspicious-include) */

#define MEMORY (8ULL << 30)
#define MTC_PERIOD(value) (PTCAP_CONFIG_MTC | (u64)(value) << PTCAP_CONFIG_MTC_PERIOD_SHIFT)

static struct ptcap_caps derived(struct ptcap_caps caps)
{
	assert_int_equal(ptcap_caps_derive(&caps, MEMORY), 0);
	return caps;
}

/* MTC periods 0, 3, 6 and 9; 14 thresholds; 6 PSB periods; two ranges. */
static const struct ptcap_caps skylake = {
	.family = 6,
	.model = 0x5e,
	.cpuid_14 = { { 1, 0xf, 0x7 }, { 0x02490002, 0x003f3fff } },
};

static const struct ptcap_caps broadwell = { .family = 6,
					     .model = 0x3d,
					     .cpuid_14 = { { 0, 0x1, 0x1 } } };

static int check(struct ptcap_caps caps, u32 mode, u64 size, u64 config, u64 *ctl)
{
	struct ptcap_setup setup = { .mode = mode, .ring_size = size, .config = config };

	caps = derived(caps);
	return ptcap_caps_check(&caps, &setup, ctl ?: &(u64){ 0 });
}

static int check_ring(struct ptcap_caps caps, u64 config, u64 *ctl)
{
	return check(caps, PTCAP_MODE_RING, 1 << 20, config, ctl);
}

static void control_register_follows_the_manual(void **state __maybe_unused)
{
	u64 ctl = 0;

	/* BranchEn is bit 13 and ToPA bit 8; TraceEn, OS and User are not the config's to set. */
	assert_int_equal(check_ring(skylake, 0, &ctl), 0);
	assert_int_equal(ctl, 0x2100);
	assert_int_equal(check_ring(skylake, PTCAP_CONFIG_PT | PTCAP_CONFIG_TSC, &ctl), 0);
	assert_int_equal(ctl, 0x500);
	assert_int_equal(check_ring(skylake, 0x300e601, &ctl), 0);
	assert_int_equal(ctl, 0x300e700);
}

static void every_bit_is_checked(void **state __maybe_unused)
{
	static const u64 defined = 0x800000ULL << 32 | 0x8f7bfe33;
	static const u64 accepted_alone = 0x07782e03;

	for (int bit = 0; bit < 64; bit++) {
		int expected = accepted_alone >> bit & 1 ? 0 : -EOPNOTSUPP;

		if (!(defined >> bit & 1) || 1ULL << bit == PTCAP_CONFIG_FUP_ON_PTW)
			expected = -EINVAL;
		assert_int_equal(check_ring(skylake, 1ULL << bit, NULL), expected);
	}
}

static void field_values_come_from_cpuid(void **state __maybe_unused)
{
	for (u64 value = 0; value < 16; value++) {
		assert_int_equal(!check_ring(skylake, MTC_PERIOD(value), NULL),
				 value % 3 == 0 && value <= 9);
		assert_int_equal(!check_ring(skylake, value << PTCAP_CONFIG_CYC_THRESH_SHIFT, NULL),
				 value < 14);
		assert_int_equal(!check_ring(skylake, value << PTCAP_CONFIG_PSB_PERIOD_SHIFT, NULL),
				 value < 6);
	}
}

static void sizes_and_modes(void **state __maybe_unused)
{
	assert_int_equal(check(skylake, PTCAP_MODE_STREAM, 1536 << 10, 0, NULL), 0);
	assert_int_equal(check(skylake, PTCAP_MODE_LINEAR, MEMORY / 2, 0, NULL), 0);
	assert_int_equal(check(skylake, PTCAP_MODE_RING, MEMORY / 2 + 4096, 0, NULL), -ERANGE);
	assert_int_equal(check(skylake, PTCAP_MODE_RING, 28 << 10, 0, NULL), -ERANGE);
	assert_int_equal(check(skylake, PTCAP_MODE_RING, 65537, 0, NULL), -EINVAL);
	assert_int_equal(check(skylake, 0, 65536, 0, NULL), -EINVAL);
	assert_int_equal(check(skylake, PTCAP_MODE_LINEAR + 1, 65536, 0, NULL), -EINVAL);
}

static void broadwell_has_one_region_and_needs_branches(void **state __maybe_unused)
{
	assert_true(derived(broadwell).flags & PTCAP_CAP_SINGLE_REGION);
	assert_int_equal(derived(broadwell).addr_ranges, 0);
	assert_int_equal(check_ring(broadwell, PTCAP_CONFIG_TSC, NULL), 0);
	assert_int_equal(check_ring(broadwell, PTCAP_CONFIG_PT, NULL), -EOPNOTSUPP);
	assert_int_equal(check_ring(broadwell, PTCAP_CONFIG_MTC, NULL), -EOPNOTSUPP);
	assert_int_equal(check(broadwell, PTCAP_MODE_STREAM, 1 << 20, 0, NULL), -EOPNOTSUPP);
	assert_int_equal(check(broadwell, PTCAP_MODE_RING, 1536 << 10, 0, NULL), -EOPNOTSUPP);
	assert_int_equal(check(broadwell, PTCAP_MODE_RING, 8 << 20, 0, NULL), -ERANGE);
}

static void topa_is_required(void **state __maybe_unused)
{
	struct ptcap_caps single_range_only = { .cpuid_14 = { { 0, 0, 0x4 } } };

	assert_int_equal(ptcap_caps_derive(&single_range_only, MEMORY), -ENODEV);
}

static void hybrid_cpus_offer_what_all_can_do(void **state __maybe_unused)
{
	const struct ptcap_caps other = { .cpuid_14 = { { 2, 0x1f, 0x7 },
							{ 0x00090004, 0xffff } } };
	struct ptcap_caps both = skylake;

	ptcap_caps_intersect(&both, &skylake);
	assert_false(both.flags & PTCAP_CAP_HYBRID);
	ptcap_caps_intersect(&both, &other);
	assert_true(both.flags & PTCAP_CAP_HYBRID);
	/* Two ranges and four give two, where an AND of the counts gives none. */
	assert_int_equal(derived(both).addr_ranges, 2);
	assert_int_equal(both.cpuid_14[0][EAX], 1);
	assert_int_equal(check_ring(both, MTC_PERIOD(3), NULL), 0);
	assert_int_equal(check_ring(both, MTC_PERIOD(6), NULL), -EOPNOTSUPP);
	assert_int_equal(check_ring(both, PTCAP_CONFIG_PTW, NULL), -EOPNOTSUPP);
	assert_true(ptcap_caps_cover(&skylake, &both) && ptcap_caps_cover(&other, &both));
	assert_false(ptcap_caps_cover(&other, &skylake));
}

static void ranges_become_canonical(void **state __maybe_unused)
{
	static const u64 user_last = 0x7fffffffffff, kernel_first = 0xffff800000000000;
	const struct {
		u64 start, size, first, last;
	} cases[] = {
		{ 0x1000, 0x10, 0x1000, 0x100f },
		{ 0x1000, 0, 0, 0 },
		{ 0x1000, 1ULL << 60, 0x1000, user_last },
		{ 1ULL << 60, 0x10, 0, 0 },
		{ 1ULL << 60, UINT64_MAX, kernel_first, UINT64_MAX },
		{ UINT64_MAX, 2, UINT64_MAX, UINT64_MAX },
	};
	u64 range[2];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ptcap_canonical_range(cases[i].start, cases[i].size, 48, range);
		assert_int_equal(range[0], cases[i].first);
		assert_int_equal(range[1], cases[i].last);
	}
	ptcap_canonical_range(0x1000, 1ULL << 60, 57, range);
	assert_int_equal(range[1], (1ULL << 56) - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(control_register_follows_the_manual),
		cmocka_unit_test(every_bit_is_checked),
		cmocka_unit_test(field_values_come_from_cpuid),
		cmocka_unit_test(sizes_and_modes),
		cmocka_unit_test(broadwell_has_one_region_and_needs_branches),
		cmocka_unit_test(topa_is_required),
		cmocka_unit_test(hybrid_cpus_offer_what_all_can_do),
		cmocka_unit_test(ranges_become_canonical),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
