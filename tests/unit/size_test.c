// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>

#include "base/size.h"

#include <cmocka.h>

struct spelling {
	const char *text;
	u64 value;
};

static void sizes_as_typed(void **state __maybe_unused)
{
	static const struct spelling cases[] = {
		{ "2048K", 2097152 }, { "1536k", 1572864 },   { "3M", 3145728 },
		{ "2MiB", 2097152 },  { " 2 mb\n", 2097152 }, { "1G", 1073741824 },
		{ "65536B", 65536 },  { "16", 65536 },	      { "1.5M", 1572864 },
		{ ".5k", 512 },	      { "0.001k", 2 },
	};
	static const char *const wrong[] = {
		"",	 "K",	 "-1K",	 "2X",	     "2K B",
		"1.2.3", "1e3K", "2,5M", "9999999T", "99999999999999999999"
	};
	struct error err;
	u64 bytes;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse_size(cases[i].text, 4096, &bytes, &err), 0);
		assert_int_equal(bytes, cases[i].value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		assert_true(parse_size(wrong[i], 1, &bytes, &err) < 0);
		assert_non_null(strstr(err.text, wrong[i]));
	}
	assert_int_equal(parse_size("16", 0, &bytes, &err), -EINVAL);
}

static void durations_as_typed(void **state __maybe_unused)
{
	static const struct spelling cases[] = {
		{ "250ns", 250 },      { "10us", 10000 },      { "10\u00b5s", 10000 },
		{ "0.1s", 100000000 }, { "2m", 120000000000 }, { "1d", 86400000000000 },
		{ "7", 7000000 },
	};
	struct error err;
	u64 ns;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse_duration(cases[i].text, NSEC_PER_MSEC, &ns, &err), 0);
		assert_int_equal(ns, cases[i].value);
	}
	assert_int_equal(parse_duration("5K", 1, &ns, &err), -EINVAL);
}

static void counts(void **state __maybe_unused)
{
	struct error err;
	u64 count;

	assert_int_equal(parse_count("010", 10, &count, &err), 0);
	assert_int_equal(count, 10);
	assert_int_equal(parse_count("0x1f ", 31, &count, &err), 0);
	assert_int_equal(count, 31);
	assert_int_equal(parse_count("32", 31, &count, &err), -ERANGE);
	assert_int_equal(parse_count("-1", UINT64_MAX, &count, &err), -EINVAL);
	assert_int_equal(parse_count("3x", 31, &count, &err), -EINVAL);
}

static void lists_are_merged(void **state __maybe_unused)
{
	struct error err;
	id_list list = {};

	assert_int_equal(parse_id_list("7, 2-3,0\n", &list, &err), 0);
	assert_int_equal(parse_id_list("3-5 7", &list, &err), 0);
	assert_int_equal(list.nr, 3);
	assert_int_equal(id_list_count(&list), 6);
	for (u32 id = 0; id < 10; id++)
		assert_int_equal(id_list_has(&list, id), (0xbd >> id) & 1);
	assert_int_equal(parse_id_list("", &list, &err), -EINVAL);
	assert_int_equal(parse_id_list("3-2", &list, &err), -EINVAL);
	assert_int_equal(parse_id_list("1,x", &list, &err), -EINVAL);
	assert_int_equal(parse_id_list("4294967297", &list, &err), -EINVAL);
	free(list.at);
}

static void quantities_for_people(void **state __maybe_unused)
{
	assert_string_equal(format_size(1023).text, "1023 B");
	assert_string_equal(format_size(1536 * KIB).text, "1.5 MiB");
	assert_string_equal(format_duration(1250000).text, "1.25 ms");
	assert_string_equal(format_duration(7200 * NSEC_PER_SEC).text, "7200.00 s");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_as_typed),
		cmocka_unit_test(durations_as_typed),
		cmocka_unit_test(counts),
		cmocka_unit_test(lists_are_merged),
		cmocka_unit_test(quantities_for_people),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
