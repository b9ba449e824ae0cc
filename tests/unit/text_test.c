// SPDX-License-Identifier: MIT
/* The fast number formats against printf, and escaping. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "support/random.h"

#include <cmocka.h>

static void numbers_match_printf(void **state __maybe_unused)
{
	struct random random = random_seeded(1);
	struct buffer text = {};
	char expected[256];

	for (int i = 0; i < 100000; i++) {
		u64 value = random_bits(&random) >> i % 64;
		int width = i % 23;

		text.nr = 0;
		text_hex(&text, value, width);
		text_decimal(&text, value, width);
		text_signed(&text, (s64)-value, width);
		text_digits(&text, value, width);
		snprintf(expected, sizeof(expected),
			 "%*" PRIx64 "%*" PRIu64 "%*" PRId64 "%0*" PRIu64, width, value, width,
			 value, width, (s64)-value, width, value);
		assert_string_equal(text_terminated(&text), expected);
	}
	buffer_free(&text);
}

/* The halves are worked out apart, so each value of each half is enough. */
static void eight_digits_match_printf(void **state __maybe_unused)
{
	for (u32 half = 0; half < 10000; half++) {
		u32 value = half * 10000 + (9999 - half);
		u64 digits = eight_digits(value);
		char expected[16];

		snprintf(expected, sizeof(expected), "%08u", value);
		assert_memory_equal(&digits, expected, sizeof(digits));
	}
}

static void control_characters_are_escaped(void **state __maybe_unused)
{
	struct buffer text = {};

	text_escaped(&text, "a\033[2J\n\t\x7f\xc2\x9b na\xc3\xafve \xc2");
	text_escaped_line(&text, "\tx\ry", 3);
	assert_string_equal(text_terminated(&text),
			    "a\\x1b[2J\\x0a\\x09\\x7f\\xc2\\x9b na\xc3\xafve \xc2\tx\\x0d");
	buffer_free(&text);
}

static void long_formats_grow_the_text(void **state __maybe_unused)
{
	struct buffer text = {};

	text_printf(&text, "%5000d", 7);
	text_right(&text, 0, 6000);
	text_left(&text, 5999, 3);
	assert_int_equal(strspn(text_terminated(&text), " "), 5999);
	assert_string_equal(text.chars + 5999, "7  ");
	buffer_free(&text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_match_printf),
		cmocka_unit_test(eight_digits_match_printf),
		cmocka_unit_test(control_characters_are_escaped),
		cmocka_unit_test(long_formats_grow_the_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
