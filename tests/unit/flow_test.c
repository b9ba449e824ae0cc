// SPDX-License-Identifier: MIT
/* Made-up runs, decoded by the memo, by the plain walker and by libipt, against what really ran. */
#include <setjmp.h>
#include <stdarg.h>

#include "support/arrays.h"
#include "support/flows.h"
#include "support/libipt.h"

#include <cmocka.h>

#define LENGTH 8000
#define SMALL_MEMO (64 << 10)
#define LARGE_MEMO (4 << 20)

static u32 nr_seeds = 300;

static struct run make_run(u32 seed, bool for_libipt)
{
	return run_make((struct run_options){ .seed = seed,
					      .length = LENGTH,
					      .kernel = true,
					      .filters = true,
					      .for_libipt = for_libipt });
}

static struct flow decode_own(const struct run *run, struct flow_options options)
{
	return flow_decode(run, run->tracer.bytes.at, run->tracer.bytes.nr, options);
}

static const char *departs_from_run(const struct flow *flow, const struct run *run)
{
	size_t done = 0, branches = 0;

	if (flow->errors || flow->overflows != run->overflows)
		return "errors";
	for (const struct flow_edge *e = flow->edges.at; e < flow->edges.at + flow->edges.nr; e++) {
		bool from_ran = e->instructions && !(e->flags & (PT_ASYNC | PT_TX_ABORT));
		const u64 *ran = run->instructions.at + done;

		done += e->instructions;
		if (done > run->instructions.nr || (e->instructions && ran[0] != e->first) ||
		    (from_ran && ran[e->instructions - 1] != e->from))
			return "instructions";
		if ((e->flags & (PT_BRANCH | PT_TRACE_BEGIN | PT_TRACE_END)) != PT_BRANCH)
			continue;
		if (branches == run->branches.nr || run->branches.at[branches].from != e->from ||
		    run->branches.at[branches].to != e->to)
			return "branches";
		branches++;
	}
	if (done != run->instructions.nr || done != flow->instructions ||
	    branches != run->branches.nr)
		return "totals";
	return NULL;
}

static struct flow_options varied(u32 seed, size_t memo)
{
	static const u32 periods[] = { 1, 2, 5, UINT32_MAX };

	return (struct flow_options){ .memo = memo,
				      .periods = periods[seed % 4],
				      .timed = seed % 3,
				      .edges = UINT16_MAX,
				      .instruction_times = seed % 5 == 0 };
}

static void libipt_finds_what_ran(void **state __maybe_unused)
{
	for (u32 seed = 0; seed < nr_seeds; seed++) {
		struct run run = make_run(seed, true);
		libipt_addresses theirs = libipt_decode(&run);
		struct flow ours = decode_own(&run, varied(seed, LARGE_MEMO));
		const char *fault = departs_from_run(&ours, &run);

		if (fault || !arrays_equal(&theirs, &run.instructions))
			fail_msg("seed %u: %s", seed, fault ? fault : "libipt");
		flow_free(&ours);
		free(theirs.at);
		run_free(&run);
	}
}

static void walker_finds_what_ran(void **state __maybe_unused)
{
	for (u32 seed = 0; seed < nr_seeds; seed++) {
		struct run run = make_run(nr_seeds + seed, false);
		struct flow flow = decode_own(&run, varied(seed, 0));
		const char *fault = departs_from_run(&flow, &run);

		if (fault)
			fail_msg("seed %u: %s", seed, fault);
		flow_free(&flow);
		run_free(&run);
	}
}

static void expect_memo_changes_nothing(const struct run *run, u32 seed)
{
	static const u16 masks[] = { UINT16_MAX, PT_BRANCH, PT_CALL | PT_RETURN, 0, UINT16_MAX,
				     PT_CALL,	 PT_BRANCH };
	struct flow_options options = varied(seed, 0);
	struct flow plain, fast;

	options.edges = options.instruction_times ? UINT16_MAX : masks[seed % ARRAY_SIZE(masks)];
	plain = decode_own(run, options);
	options.memo = seed % 11 < 4 ? SMALL_MEMO : LARGE_MEMO;
	fast = decode_own(run, options);
	if (flows_differ(&plain, &fast))
		fail_msg("seed %u: %s", seed, flows_differ(&plain, &fast));
	flow_free(&plain);
	flow_free(&fast);
}

static void memo_agrees_with_the_walker(void **state __maybe_unused)
{
	for (u32 seed = 0; seed < nr_seeds; seed++) {
		struct run run = make_run(seed, false);

		expect_memo_changes_nothing(&run, seed);
		run_free(&run);
	}
}

static void damage(struct run *run, u32 seed)
{
	struct random random = random_seeded(~seed);
	byte_array *trace = &run->tracer.bytes;

	for (int i = 0; i < 4; i++)
		trace->at[random_below(&random, trace->nr)] ^= 1 << random_below(&random, 8);
}

static void memo_agrees_on_damaged_traces(void **state __maybe_unused)
{
	for (u32 seed = 0; seed < nr_seeds; seed++) {
		struct run run = make_run(seed, false);

		damage(&run, seed);
		expect_memo_changes_nothing(&run, seed);
		run_free(&run);
	}
}

/* What an output asks for must not change the errors. */
static void errors_do_not_depend_on_the_job(void **state __maybe_unused)
{
	u64 errors = 0;

	for (u32 seed = 0; seed < nr_seeds; seed++) {
		struct run run = make_run(seed, false);
		struct flow least, most;

		damage(&run, seed);
		least = decode_own(
			&run, (struct flow_options){ .memo = LARGE_MEMO, .periods = 1 + seed % 4 });
		most = decode_own(&run, (struct flow_options){ .memo = LARGE_MEMO,
							       .periods = 1 + seed % 4,
							       .timed = true,
							       .edges = UINT16_MAX,
							       .instruction_times = true });
		for (size_t i = 0; i < most.events.nr; i++)
			most.events.at[i].tsc = 0;
		if (!arrays_equal(&least.events, &most.events) ||
		    least.instructions != most.instructions || least.branches != most.branches)
			fail_msg("seed %u", seed);
		errors += least.errors;
		flow_free(&least);
		flow_free(&most);
		run_free(&run);
	}
	assert_true(errors > nr_seeds);
}

/* An argument sets the number of seeds, for a longer search. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libipt_finds_what_ran),
		cmocka_unit_test(walker_finds_what_ran),
		cmocka_unit_test(memo_agrees_with_the_walker),
		cmocka_unit_test(memo_agrees_on_damaged_traces),
		cmocka_unit_test(errors_do_not_depend_on_the_job),
	};

	if (argc > 1)
		nr_seeds = strtoul(argv[1], NULL, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
