// SPDX-License-Identifier: MIT
/* libptcap's decoder, on made-up runs whose every instruction is known. */
#include <dlfcn.h>
#include <errno.h>
#include <ptcap/ptcap.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/pairs.h"
#include "support/run.h"

#define SEEDS 40
#define LENGTH 60000
#define BITMAP_SIZE (1 << 16)

struct subject {
	struct run run;
	bool hidden;  /* no page can be read */
	bool filters; /* some runs may have one */
	u64 reads;
	ARRAY(struct ptcap_branch) branches;
	u8 bitmap[BITMAP_SIZE];
};

static int read_page(void *context, uint64_t address, uint8_t page[PTCAP_PAGE_BYTES])
{
	struct subject *subject = context;
	bool found = false;

	subject->reads++;
	for (int i = 0; i < PTCAP_PAGE_BYTES; i++) {
		page[i] = 0xcc;
		for (int p = 0; p < RUN_PROGRAMS; p++) {
			const struct program *program = &subject->run.programs[p];

			if (address + i - program->address < program->code.nr) {
				page[i] = program->code.at[address + i - program->address];
				found = true;
			}
		}
	}
	return !found || subject->hidden;
}

static void take_branches(void *context, const struct ptcap_branch *branches, size_t count)
{
	struct subject *subject = context;

	for (size_t i = 0; i < count; i++)
		assert_true(array_push(&subject->branches, branches[i]));
}

static struct ptcap_decoder *decoder_for(struct subject *subject, enum ptcap_output output,
					 size_t cache_size)
{
	struct ptcap_decoder_options options = {
		.output = output,
		.bitmap = subject->bitmap,
		.bitmap_size = BITMAP_SIZE,
		.take_branches = take_branches,
		.read_page = read_page,
		.context = subject,
		.family = 6,
		.cache_size = cache_size,
	};
	const struct program *first = &subject->run.programs[0];
	struct ptcap_decoder *decoder;

	if (subject->run.filtered)
		options.filters[0] =
			(struct ptcap_range){ first->address,
					      first->instructions.at[first->boundary].address -
						      first->address };
	assert_int_equal(ptcap_decoder_new(&options, &decoder, NULL), 0);
	return decoder;
}

static void load(struct subject *subject, u32 seed)
{
	run_free(&subject->run);
	subject->run = run_make((struct run_options){
		.seed = seed, .length = LENGTH, .filters = subject->filters, .hops = !(seed % 3) });
}

static int decode(struct ptcap_decoder *decoder, struct subject *subject,
		  struct ptcap_result *result)
{
	memset(subject->bitmap, 0, BITMAP_SIZE);
	subject->branches.nr = 0;
	return ptcap_decode(decoder, subject->run.tracer.bytes.at, subject->run.tracer.bytes.nr,
			    result, NULL);
}

/* An overflow hides an unknown number of instructions before it. */
static void load_whole(struct subject *subject, u32 *seed)
{
	do
		load(subject, ++*seed);
	while (subject->run.overflows);
}

static void expect_run(struct ptcap_decoder *decoder, struct subject *subject)
{
	struct ptcap_result result;

	assert_int_equal(decode(decoder, subject, &result), 0);
	assert_int_equal(result.instructions, subject->run.instructions.nr);
}

static void branches_are_those_that_ran(void **state)
{
	struct subject *subject = *state;

	for (u32 seed = 0; seed < SEEDS;) {
		struct ptcap_decoder *decoder = decoder_for(subject, PTCAP_BRANCHES, 0);
		size_t nr = 0;

		load_whole(subject, &seed);
		expect_run(decoder, subject);
		for (size_t i = 0; i < subject->branches.nr; i++) {
			const struct ptcap_branch *branch = &subject->branches.at[i];

			if (branch->flags & (PTCAP_BRANCH_BEGIN | PTCAP_BRANCH_END))
				continue;
			assert_true(nr < subject->run.branches.nr);
			assert_int_equal(branch->from, subject->run.branches.at[nr].from);
			assert_int_equal(branch->to, subject->run.branches.at[nr++].to);
		}
		assert_int_equal(nr, subject->run.branches.nr);
		ptcap_decoder_free(decoder);
	}
}

/* The branch instructions among those that ran, by address. */
static struct pairs branch_runs(const struct run *run)
{
	struct pairs all = {}, branches = {};

	for (size_t i = 0; i < run->instructions.nr; i++)
		pairs_add(&all, run->instructions.at[i], 0, 1);
	pairs_settle(&all);
	for (const struct program *p = run->programs; p < run->programs + RUN_PROGRAMS; p++) {
		for (size_t i = 0; i < p->instructions.nr; i++) {
			const struct instruction *insn = &p->instructions.at[i];
			u64 count = pairs_count(&all, insn->address, 0);

			if (count && insn->operation >= OP_CALL_NEXT)
				pairs_add(&branches, insn->address, 0, count);
		}
	}
	pairs_settle(&branches);
	free(all.at);
	return branches;
}

static void counts_are_exact_cold_and_warm(void **state)
{
	struct subject *subject = *state;

	subject->filters = true;
	for (u32 seed = 0; seed < 2 * SEEDS;) {
		struct ptcap_decoder *decoder;
		struct pairs expected;

		load_whole(subject, &seed);
		/* A tiny cache loses entries that hold counts. */
		decoder = decoder_for(subject, PTCAP_COUNTS, seed % 2);
		expected = branch_runs(&subject->run);
		for (int round = 0; round < 3; round++) {
			struct ptcap_result result;
			struct pairs sources = {};

			assert_int_equal(decode(decoder, subject, &result), 0);
			for (size_t i = 0; i < result.nr_edges; i++)
				pairs_add(&sources, result.edges[i].from, 0, result.edges[i].count);
			pairs_settle(&sources);
			assert_int_equal(sources.nr, expected.nr);
			assert_memory_equal(sources.at, expected.at,
					    sources.nr * sizeof(struct pair));
			free(sources.at);
		}
		free(expected.at);
		ptcap_decoder_free(decoder);
	}
}

/* Spins @rounds times in "dec ecx; jnz", and leaves by a system call. */
static void load_loop_at(struct subject *subject, int rounds, u64 address)
{
	byte_array *trace = &subject->run.tracer.bytes;

	run_free(&subject->run);
	subject->run = (struct run){ .programs[0].address = address };
	put_number(&subject->run.programs[0].code, 0x050ffc75c9ff, 6);
	put_psb(trace);
	put_mode_exec(trace, 64, true);
	put_extended(trace, HEADER_PSBEND, 0, 0);
	put_ip(trace, HEADER_PGE, 3, address);
	while (rounds--)
		put_tnt(trace, !!rounds, 1);
	put_ip(trace, HEADER_PGD, 0, 0);
}

static void load_loop(struct subject *subject, int rounds)
{
	load_loop_at(subject, rounds, 0x1000);
}

extern const char own_loop[];
asm(".pushsection .text; own_loop: dec %ecx; jnz own_loop; syscall; .popsection");

static void code_and_trace_come_from_files(void **state)
{
	struct subject *subject = *state;
	struct ptcap_decoder *decoder = decoder_for(subject, PTCAP_COUNTS, 0);
	const byte_array *trace = &subject->run.tracer.bytes;
	const u64 bias = 0x70000000;
	int fd = memfd_create("trace", 0);
	struct ptcap_result result;
	Dl_info program;
	char path[32];
	u64 loop;

	assert_true(dladdr(own_loop, &program));
	loop = bias + (own_loop - (const char *)program.dli_fbase);
	load_loop_at(subject, 10, loop);
	subject->hidden = true;
	assert_int_equal(write(fd, trace->at, trace->nr), trace->nr);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	assert_int_equal(ptcap_decode_file(decoder, path, NULL, NULL), PTCAP_MISSING_CODE);
	assert_int_equal(ptcap_decoder_add_elf(decoder, "/proc/self/exe", bias, NULL), 0);
	assert_int_equal(ptcap_decode_file(decoder, path, &result, NULL), 0);
	assert_int_equal(result.nr_edges, 3);
	assert_memory_equal(result.edges,
			    ((struct ptcap_edge[]){ { loop + 2, loop, 9 },
						    { loop + 2, loop + 4, 1 },
						    { loop + 4, 0, 1 } }),
			    3 * sizeof(struct ptcap_edge));
	close(fd);
	ptcap_decoder_free(decoder);
}

static void counters_add_up_and_saturate(void **state)
{
	struct subject *subject = *state;
	struct ptcap_decoder *decoder = decoder_for(subject, PTCAP_BITMAP, 0);

	for (int rounds = 3; rounds < 600; rounds += 21) {
		int places = 0, sum = 0;

		load_loop(subject, rounds);
		assert_int_equal(decode(decoder, subject, NULL), 0);
		for (int i = 0; i < BITMAP_SIZE; i++) {
			places += !!subject->bitmap[i];
			sum += subject->bitmap[i];
		}
		assert_int_equal(places, 2);
		assert_int_equal(sum, MIN(rounds - 1, 255) + 1);
	}
	assert_int_equal(subject->reads, 1);
	ptcap_decoder_free(decoder);
}

/* A run of megabytes is counted in another way than a short one. */
static void long_and_short_runs_take_turns(void **state)
{
	struct subject *subject = *state;
	byte_array *trace = &subject->run.tracer.bytes;
	struct ptcap_decoder *decoder;
	struct ptcap_result result;
	size_t size, copies;
	u64 branches = 0;
	u32 seed = 0;

	do
		load_whole(subject, &seed);
	while (!subject->run.compresses_returns);
	size = trace->nr;
	copies = (3 << 20) / size;
	assert_true(array_reserve(trace, copies * size));
	for (size_t i = 1; i < copies; i++)
		memcpy(trace->at + i * size, trace->at, size);

	decoder = decoder_for(subject, PTCAP_COUNTS, 0);
	for (int round = 0; round < 4; round++) {
		size_t times = round % 2 ? copies : 1;
		u64 sum = 0;

		assert_int_equal(ptcap_decode(decoder, trace->at, times * size, &result, NULL), 0);
		assert_int_equal(result.instructions, times * subject->run.instructions.nr);
		for (size_t i = 0; i < result.nr_edges; i++)
			sum += result.edges[i].count;
		branches = branches ?: sum;
		assert_int_equal(sum, times * branches);
	}
	ptcap_decoder_free(decoder);
}

static void invalidate_all(struct ptcap_decoder *decoder, const struct run *run)
{
	for (int i = 0; i < RUN_PROGRAMS; i++)
		ptcap_decoder_invalidate(decoder, run->programs[i].address,
					 run->programs[i].code.nr);
}

static void changed_code_is_read_again(void **state)
{
	struct subject *subject = *state;
	struct ptcap_decoder *kept = decoder_for(subject, PTCAP_BITMAP, 0);
	u8 warm[BITMAP_SIZE];

	for (u32 seed = 0; seed < 3 * SEEDS;) {
		struct ptcap_decoder *fresh = decoder_for(subject, PTCAP_BITMAP, 0);

		invalidate_all(kept, &subject->run);
		load_whole(subject, &seed);
		invalidate_all(kept, &subject->run);
		expect_run(kept, subject);
		memcpy(warm, subject->bitmap, BITMAP_SIZE);
		expect_run(fresh, subject);
		assert_memory_equal(warm, subject->bitmap, BITMAP_SIZE);
		ptcap_decoder_free(fresh);
	}
	ptcap_decoder_free(kept);
}

static void other_code_stays_cached(void **state)
{
	struct subject *subject = *state;
	struct ptcap_decoder *decoder = decoder_for(subject, PTCAP_BITMAP, 0);
	struct ptcap_result result;

	load_loop(subject, 10);
	decode(decoder, subject, NULL);
	ptcap_decoder_invalidate(decoder, 0x2000, UINT64_MAX);
	ptcap_decoder_invalidate(decoder, 0, 0x1000);
	assert_int_equal(decode(decoder, subject, &result), 0);
	assert_int_equal(result.instructions, 2 * 10 + 1);
	assert_int_equal(subject->reads, 1);

	/* Two NOPs in place of the DEC. */
	memset(subject->run.programs[0].code.at, 0x90, 2);
	ptcap_decoder_invalidate(decoder, 0x1001, 1);
	assert_int_equal(decode(decoder, subject, &result), 0);
	assert_int_equal(result.instructions, 3 * 10 + 1);
	ptcap_decoder_free(decoder);
}

static void missing_code_is_asked_for_again(void **state)
{
	struct subject *subject = *state;
	struct ptcap_decoder *decoder = decoder_for(subject, PTCAP_COUNTS, 0);
	struct ptcap_result result;
	u32 seed = 0;

	load_whole(subject, &seed);
	subject->hidden = true;
	assert_true(decode(decoder, subject, &result) & PTCAP_MISSING_CODE);
	assert_int_equal(result.missing_address, subject->run.instructions.at[0]);
	subject->hidden = false;
	expect_run(decoder, subject);
	ptcap_decoder_free(decoder);
}

static void overflow_is_a_status_and_a_gap(void **state)
{
	struct subject *subject = *state;
	u32 overflows = 0;

	for (u32 seed = 0; seed < SEEDS; seed++) {
		struct ptcap_decoder *decoder = decoder_for(subject, PTCAP_BRANCHES, 0);
		u32 gaps = 0;

		load(subject, seed);
		assert_int_equal(decode(decoder, subject, NULL),
				 subject->run.overflows ? PTCAP_OVERFLOW : 0);
		for (size_t i = 0; i < subject->branches.nr; i++)
			gaps += subject->branches.at[i].flags == PTCAP_BRANCH_GAP;
		assert_int_equal(gaps, subject->run.overflows);
		assert_true(subject->branches.nr > subject->run.branches.nr / 2);
		overflows += gaps;
		ptcap_decoder_free(decoder);
	}
	assert_true(overflows);
}

static void damage_leaves_the_decoder_sound(void **state)
{
	struct subject *subject = *state;
	struct ptcap_decoder *decoder = decoder_for(subject, PTCAP_BITMAP, 0);
	byte_array *trace = &subject->run.tracer.bytes;
	u8 before[BITMAP_SIZE], *copy;
	u32 seed = 0;
	int seen = 0;

	load_whole(subject, &seed);
	expect_run(decoder, subject);
	memcpy(before, subject->bitmap, BITMAP_SIZE);
	copy = malloc(trace->nr);
	for (size_t round = 1; round < 100; round++) {
		int status;

		memcpy(copy, trace->at, trace->nr);
		for (size_t i = round; i < trace->nr; i += 37 * round)
			copy[i] += i + round;
		status = ptcap_decode(decoder, copy, trace->nr - round, NULL, NULL);
		assert_in_range(status, 0, 15);
		seen |= status;
	}
	free(copy);
	assert_true(seen & PTCAP_DAMAGED);
	assert_int_equal(ptcap_decode(decoder, "no trace", 8, NULL, NULL), PTCAP_DAMAGED);
	assert_int_equal(ptcap_decode(decoder, NULL, 0, NULL, NULL), 0);
	expect_run(decoder, subject);
	assert_memory_equal(before, subject->bitmap, BITMAP_SIZE);
	ptcap_decoder_free(decoder);
}

static void bad_arguments_are_explained(void **state)
{
	struct ptcap_decoder_options odd = { .bitmap = (u8[3]){}, .bitmap_size = 3 };
	struct ptcap_decoder *decoder;
	struct ptcap_error error;

	assert_int_equal(ptcap_decoder_new(&odd, &decoder, &error), -EINVAL);
	assert_non_null(strstr(error.text, "power of two"));
	assert_null(decoder);
	decoder = decoder_for(*state, PTCAP_COUNTS, 0);
	assert_int_equal(ptcap_decoder_add_elf(decoder, "/no/file", 0, &error), -ENOENT);
	assert_non_null(strstr(error.text, "/no/file"));
	assert_int_equal(ptcap_decoder_add_elf(decoder, "/etc/passwd", 0, &error), -ENOEXEC);
	assert_int_equal(ptcap_decoder_add_elf(decoder, "/proc/self/exe", 1, &error), -EINVAL);
	assert_int_equal(ptcap_decoder_add_process(decoder, -5, &error), -ESRCH);
	assert_int_equal(ptcap_decode_file(decoder, "/no/file", NULL, &error), -ENOENT);
	ptcap_decoder_free(decoder);
}

static int set_up(void **state)
{
	*state = calloc(1, sizeof(struct subject));
	return !*state;
}

static int tear_down(void **state)
{
	struct subject *subject = *state;

	run_free(&subject->run);
	free(subject->branches.at);
	free(subject);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(branches_are_those_that_ran),    TEST(counts_are_exact_cold_and_warm),
		TEST(counters_add_up_and_saturate),   TEST(changed_code_is_read_again),
		TEST(other_code_stays_cached),	      TEST(missing_code_is_asked_for_again),
		TEST(overflow_is_a_status_and_a_gap), TEST(damage_leaves_the_decoder_sound),
		TEST(bad_arguments_are_explained),    TEST(code_and_trace_come_from_files),
		TEST(long_and_short_runs_take_turns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
