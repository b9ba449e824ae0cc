// SPDX-License-Identifier: MIT
/* The hopper counts what the plain walker does, or refuses the chunk. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "support/flows.h"

#define SEEDS 150
#define LENGTH 20000

static struct hops_verdict check(const struct run *run, u32 seed)
{
	/* The smaller memo fills up. */
	struct flow_options options = { .memo = seed % 2 ? 1 << 22 : 0, .periods = 1 + seed % 3 };
	struct hops_verdict verdict =
		hops_check(run, run->tracer.bytes.at, run->tracer.bytes.nr, options);

	if (!verdict.agree)
		fail_msg("seed %u", seed);
	return verdict;
}

static void random_runs_agree(void **state __maybe_unused)
{
	u32 taken[2] = { 0 };

	for (u32 seed = 0; seed < 2 * SEEDS; seed++) {
		bool hops = seed < SEEDS;
		struct run run = run_make((struct run_options){
			.seed = seed, .length = LENGTH, .filters = true, .hops = hops });

		taken[hops] += check(&run, seed).taken;
		run_free(&run);
	}
	assert_true(taken[false] > SEEDS && taken[true] > SEEDS);
}

static void damaged_runs_agree(void **state __maybe_unused)
{
	u32 taken = 0;

	for (u32 seed = 0; seed < SEEDS; seed++) {
		struct run run = run_make(
			(struct run_options){ .seed = seed, .length = LENGTH, .hops = true });
		struct random random = random_seeded(seed);
		byte_array *trace = &run.tracer.bytes;

		for (size_t i = 0; i < trace->nr / 300; i++)
			trace->at[random_below(&random, trace->nr)] ^= 1
								       << random_below(&random, 8);
		trace->nr -= random_below(&random, 16);
		taken += check(&run, seed).taken;
		run_free(&run);
	}
	assert_true(taken > SEEDS);
}

/* Any outcomes fit "a: jz b; jz a; b: jz a; jmp b". These repeat, in stretches of any period. */
static void loops_are_counted_in_full(void **state __maybe_unused)
{
	for (u32 seed = 0; seed < SEEDS; seed++) {
		struct run run = { .programs[0].address = 0x1000 };
		struct random random = random_seeded(seed);
		byte_array *trace = &run.tracer.bytes;

		put_number(&run.programs[0].code, 0xfcebfa74fc740274, 8);
		put_psb(trace);
		put_extended(trace, HEADER_PSBEND, 0, 0);
		put_ip(trace, HEADER_PGE, 3, 0x1000);
		for (int stretch = 0; stretch < 12; stretch++) {
			u32 period = 1 + random_below(&random, 9), pattern[9];

			for (u32 i = 0; i < period; i++)
				pattern[i] = random_below(&random, 64);
			for (u32 i = random_below(&random, 400); i--;)
				put_tnt(trace, pattern[i % period], 6);
			if (random_percent(&random, 50)) {
				put_ip(trace, HEADER_PGD, 0, 0);
				put_ip(trace, HEADER_PGE, 3, 0x1000);
			}
		}
		assert_int_equal(check(&run, seed | 1).refused, 0);
		run_free(&run);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_runs_agree),
		cmocka_unit_test(damaged_runs_agree),
		cmocka_unit_test(loops_are_counted_in_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
