// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>

#include "capture/terms.h"

#include <cmocka.h>

/* CPUID leaf 0x14. */
static const struct pt_leaf skylake = { { { 1, 0xf, 7, 0 }, { 0x02490002, 0x003f3fff, 0, 0 } } };
static const struct pt_leaf broadwell = { { { 0, 1, 1, 0 } } };

static int resolve(const char *text, const struct pt_leaf *leaf, u64 *config, struct error *err)
{
	struct record_options options = {};
	int ret = terms_parse(text, &options, err) ?:
						     terms_resolve(&options.event, leaf, config, err);

	free(options.event.name);
	return ret;
}

static void terms_change_the_defaults(void **state __maybe_unused)
{
	static const struct {
		const char *text;
		const struct pt_leaf *leaf;
		u64 config;
	} cases[] = {
		{ "intel_pt//u", &skylake, 0x300e601 },
		{ "intel_pt", &broadwell, 0x2401 },
		{ "intel_pt/cyc,cyc_thresh=1,mtc_period=0/u", &skylake, 0x3082603 },
		{ " intel_pt/ noretcomp = 1, tsc=0 ,/uk ", &skylake, 0x300ea01 },
		{ "intel_pt/config=0x2401,noretcomp/", &skylake, 0x2c01 },
		{ "intel_pt/pt=0/", &broadwell, 0x400 },
	};
	struct error err;
	u64 config = 0;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(resolve(cases[i].text, cases[i].leaf, &config, &err), 0);
		assert_int_equal(config, cases[i].config);
	}
}

static void refusals_name_the_cause(void **state __maybe_unused)
{
	static const char *const cases[][2] = {
		{ "intel_pt/psb_period=6/",
		  "Invalid psb_period for intel_pt. Valid values are: 0-5" },
		{ "intel_pt/mtc_period=1/", "Valid values are: 0,3,6,9" },
		{ "intel_pt/mtc_period=16/", "mtc_period: '16' is more than 15" },
		{ "intel_pt/ptw/", "has no ptw" },
		{ "intel_pt/config=0x4/", "0x4" },
		{ "intel_pt/cycle/", "no term 'cycle'" },
		{ "intel_pt//x", "'x' is not u" },
		{ "intel_pt/u", "closing /" },
		{ "intel_pt//u,intel_pt//k", "only one" },
		{ "cycles", "'cycles' is neither" },
		{ "sched:sched_switch/max=1/", "nr=COUNT" },
	};
	struct error err;
	u64 config;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(resolve(cases[i][0], &skylake, &config, &err) < 0);
		if (!strstr(err.text, cases[i][1]))
			fail_msg("%s gave: %s", cases[i][0], err.text);
	}
}

static void lists_mix_events(void **state __maybe_unused)
{
	struct record_options options = {};
	struct error err;

	assert_int_equal(terms_parse("sched:*/nr=9/,intel_pt:k, irq:softirq_entry", &options, &err),
			 0);
	assert_true(options.event.kernel && !options.event.user);
	assert_int_equal(options.tracepoints.nr, 2);
	assert_string_equal(options.tracepoints.at[0].glob, "sched:*");
	assert_int_equal(options.tracepoints.at[0].limit, 9);
	assert_string_equal(options.tracepoints.at[1].glob, "irq:softirq_entry");
	assert_int_equal(options.tracepoints.at[1].limit, NEVER);
	free(options.tracepoints.at[0].glob);
	free(options.tracepoints.at[1].glob);
	free(options.tracepoints.at);
	free(options.event.name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(terms_change_the_defaults),
		cmocka_unit_test(refusals_name_the_cause),
		cmocka_unit_test(lists_mix_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
