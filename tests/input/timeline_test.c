// SPDX-License-Identifier: MIT
/* Tasks and their mappings over time, JIT code included. */
#include "input/checks.h"

#define BASE 0x400000
#define SPAN 256
#define STEPS 60
#define PROCESSES 4

static const char *const paths[] = { "/none/a.so", "/none/a path with spaces.so", "//anon" };

/* Both ways round, and a region never serves a byte that its space has from elsewhere. */
static void check_address(const struct view *view, u64 address, const int *expected)
{
	struct location at = view_locate(view, address);
	size_t size = 0;
	const u8 *code = at.region ? at.region->code(at.region, at.offset, &size) : NULL;

	assert_int_equal(space_address(&view->space, at), address);
	assert_int_equal(code ? *code : NO_CODE, *expected);
	for (size_t i = 0; code && i < size; i++)
		assert_int_equal(code[i], expected[i]);
}

static void map_randomly(struct sketch *sketch, struct random *random, u8 files[][SPAN], int *model)
{
	u32 unit = random_percent(random, 50) ? 32 : 1,
	    file = random_below(random, ARRAY_SIZE(paths));
	u32 start = random_below(random, SPAN / 2 / unit) * unit;
	u32 offset = random_below(random, 2) * unit,
	    length = (1 + random_below(random, 64 / unit)) * unit;

	sketch_mmap(sketch, BASE + start, length, offset, paths[file], NULL);
	for (u32 i = 0; i < length; i++)
		model[start + i] = file < 2 ? files[file][offset + i] : NO_CODE;
}

static void mappings_follow_a_model(void **state __maybe_unused)
{
	static int model[STEPS][PROCESSES][SPAN];

	for (u32 seed = 0; seed < 20; seed++) {
		struct sketch *sketch = sketch_start((struct sketch_options){ .pipe = seed & 2 });
		struct random random = random_seeded(seed);
		u8 files[2][SPAN];

		fill_randomly(&random, (u8 *)files, sizeof(files));
		for (int i = 0; i < 2; i++)
			sketch_embed(sketch, file_origin(paths[i]), files[i], SPAN);
		memset(model[0], NO_CODE, sizeof(model[0]));
		for (u32 i = 0; i < PROCESSES; i++)
			sketch_task(sketch, PERF_RECORD_FORK, 200 + i, 200 + i);
		for (int step = 1; step < STEPS; step++) {
			u32 who = random_below(&random, PROCESSES),
			    child = random_below(&random, PROCESSES);

			memcpy(model[step], model[step - 1], sizeof(model[0]));
			sketch->now.time = step;
			sketch->now.pid = sketch->now.tid = 200 + who;
			if (child != who && random_percent(&random, 20)) {
				sketch_task(sketch, PERF_RECORD_FORK, 200 + child, 200 + child);
				memcpy(model[step][child], model[step][who], sizeof(model[0][0]));
			} else {
				map_randomly(sketch, &random, files, model[step][who]);
			}
		}
		sketch_open(sketch, (struct recording_options){ .pinned = seed & 1 });
		for (int i = 0; i < STEPS * PROCESSES; i++)
			for (int at = 0; at < SPAN; at++)
				check_address(
					sketch_view(sketch, 200 + i % PROCESSES, i / PROCESSES),
					BASE + at, &model[i / PROCESSES][i % PROCESSES][at]);
		sketch_free(sketch);
	}
}

static void processes_share_regions_unless_pinned(void **state __maybe_unused)
{
	struct sketch *sketch = sketch_start((struct sketch_options){});
	struct location before, after;

	sketch_mmap(sketch, 0x10000, 0x1000, 0x2000, paths[0], NULL);
	sketch->now.time = 10;
	sketch_task(sketch, PERF_RECORD_FORK, 101, 101);
	sketch->now.pid = sketch->now.tid = 101;
	sketch_comm(sketch, "next", true);
	sketch_mmap(sketch, 0x70000, 0x1000, 0x2000, paths[0], NULL);

	sketch_open(sketch, DEFAULTS);
	before = view_locate(sketch_view(sketch, 100, 10), 0x10008);
	assert_true(location_equal(before, view_locate(sketch_view(sketch, 101, 10), 0x70008)));
	assert_int_equal(place_of(before).address, 0x2008);

	sketch_open(sketch, (struct recording_options){ .pinned = true });
	after = view_locate(sketch_view(sketch, 101, 10), 0x70008);
	assert_int_equal(after.offset, 0x70008);
	assert_int_equal(place_of(after).address, 0x2008);
	sketch_free(sketch);
}

static void a_cpu_follows_its_switches(void **state __maybe_unused)
{
	struct sketch *sketch = sketch_start((struct sketch_options){});
	const struct recording *recording;
	const struct stream *stream;
	const struct task *thread;
	u64 until;

	sketch_comm(sketch, "main", false);
	sketch->now.time = 30;
	sketch_mmap(sketch, BASE, SPAN, 0, paths[0], NULL);
	/* Another ring's records, which are older. */
	sketch->now.time = 10;
	sketch_task(sketch, PERF_RECORD_FORK, 100, 101);
	sketch->now.time = 20;
	sketch_switch(sketch, 100, 101);
	sketch->now.time = 40;
	sketch_comm(sketch, "worker", false);
	sketch->now.time = 50;
	sketch_switch(sketch, 0, 0);
	sketch_trace(sketch, 0, "x", 1);
	recording = sketch_open(sketch, DEFAULTS);
	stream = recording->streams.at[0];

	assert_int_equal(recording_current(recording, stream, 19, &until)->tid, -1);
	assert_int_equal(until, 20);
	assert_says(view_explain(stream_view(recording, stream, 19, NULL), BASE).text,
		    "which thread");
	thread = recording_current(recording, stream, 20, &until);
	assert_true(thread->pid == 100 && thread->tid == 101 && until == 50);
	assert_ptr_equal(recording->sideband.at[2].current, thread);
	assert_string_equal(dso_at(stream_view(recording, stream, 29, &until), BASE), "none");
	assert_int_equal(until, 30);
	assert_string_equal(dso_at(stream_view(recording, stream, 30, &until), BASE), paths[0]);
	assert_int_equal(until, 50);
	assert_ptr_equal(sketch_view(sketch, 100, 35), sketch_view(sketch, 101, 45));
	assert_string_equal(task_comm(thread, 39, &until), "main");
	assert_int_equal(until, 40);
	assert_string_equal(task_comm(thread, 40, NULL), "worker");
	assert_string_equal(task_comm(recording_current(recording, stream, 50, &until), 50, NULL),
			    "swapper");
	assert_int_equal(until, TSC_NEVER);
	sketch_free(sketch);
}

static void a_timeless_stream_is_placed_at_its_exit(void **state __maybe_unused)
{
	struct sketch *sketch =
		sketch_start((struct sketch_options){ .timeless = true, .per_thread = true });
	const struct recording *recording;

	sketch->now.cpu = UINT32_MAX;
	sketch_trace(sketch, 0, "x", 1);
	sketch_mmap(sketch, BASE, SPAN, 0, paths[0], NULL);
	sketch_task(sketch, PERF_RECORD_EXIT, 100, 100);
	sketch_mmap(sketch, BASE, SPAN, 0, paths[1], NULL);
	recording = sketch_open(sketch, DEFAULTS);
	assert_true(recording->timeless);
	assert_int_equal(recording->streams.at[0]->pieces.at[0].reference, 1);
	assert_string_equal(dso_at(stream_view(recording, recording->streams.at[0], 1, NULL), BASE),
			    paths[0]);
	sketch_free(sketch);
}

static void add_jit_record(struct buffer *dump, u64 type, u64 stamp, const u64 *fields, size_t nr,
			   const char *name, const char *code)
{
	buffer_u64(dump,
		   type | (24 + nr * sizeof(u64) + (name ? strlen(name) + 1 + strlen(code) : 0))
				   << 32);
	buffer_u64(dump, stamp);
	buffer_u64(dump, 100ULL << 32 | 100);
	buffer_add(dump, fields, nr * sizeof(u64));
	if (name) {
		buffer_string(dump, name);
		buffer_add(dump, code, strlen(code));
	}
}

/* Loads at 100 and 200, a move at 300, and a torn record. The stamps are @ahead of those times. */
static struct sketch *sketch_jit(bool tsc, u64 ahead)
{
	const u64 header[] = { 1ULL << 32 | 0x4a695444, 62ULL << 32 | 40, 100ULL << 32, 0, tsc };
	struct sketch *sketch = sketch_start((struct sketch_options){});
	struct buffer dump = {};

	buffer_add(&dump, header, sizeof(header));
	add_jit_record(&dump, 0, ahead + 100, (u64[]){ BASE, BASE, 4, 7 }, 4, "first", "abcd");
	add_jit_record(&dump, 0, ahead + 200, (u64[]){ BASE, BASE, 2, 8 }, 4, "second", "xy");
	add_jit_record(&dump, 1, ahead + 300, (u64[]){ 0, BASE, BASE + 16, 2, 8 }, 5, NULL, NULL);
	buffer_u32(&dump, 0);
	sketch_embed(sketch, file_origin("/none/jit-100.dump"), dump.at, dump.nr);
	buffer_free(&dump);

	sketch->now.time = 90;
	sketch_mmap(sketch, 0x1000, 0x1000, 0, "/none/jit-100.dump", NULL);
	sketch->now.time = 150;
	sketch_mmap(sketch, BASE, SPAN, 0, "//anon", NULL);
	return sketch;
}

static void check_jit(struct sketch *sketch, u64 early)
{
	assert_noticed(sketch_open(sketch, DEFAULTS), "cut short");
	assert_int_equal(byte_at(sketch_view(sketch, 100, 99 - early), BASE), NO_CODE);
	assert_int_equal(byte_at(sketch_view(sketch, 100, 100 - early), BASE), 'a');
	assert_string_equal(name_at(sketch_view(sketch, 100, 199 - early), BASE + 1), "first");
	assert_string_equal(name_at(sketch_view(sketch, 100, 200 - early), BASE + 1), "second");
	assert_int_equal(byte_at(sketch_view(sketch, 100, 200), BASE + 1), 'y');
	assert_int_equal(byte_at(sketch_view(sketch, 100, 200), BASE + 2), 'c');
	assert_int_equal(byte_at(sketch_view(sketch, 100, 300), BASE + 16), 'x');
	assert_string_equal(dso_at(sketch_view(sketch, 100, 300), BASE), "/none/jitted-100-8.so");
	assert_says(view_explain(sketch_view(sketch, 100, 300), BASE + 32).text,
		    "process's jitdump");
	sketch_free(sketch);
}

static void jit_code_follows_either_clock(void **state __maybe_unused)
{
	struct sketch *sketch = sketch_jit(false, 5000);
	const u64 pair[] = { 50, 5050 };

	sketch_embed(sketch, (struct embed_origin){ .kind = EMBEDDED_CLOCK }, pair, sizeof(pair));
	check_jit(sketch, 0);
	check_jit(sketch_jit(true, 0), 0);
	/* With nothing to tie the clocks, the first load is taken to be when the dump was mapped.
	 */
	check_jit(sketch_jit(false, 5000), 10);
}

static void a_perf_map_gives_names_and_an_explanation(void **state __maybe_unused)
{
	static const char map[] = "400000 10 JS:*fib a.js:1\r\n400010 8 other";
	struct sketch *sketch = sketch_start((struct sketch_options){});
	const struct view *view;

	sketch_embed(sketch, file_origin("/tmp/perf-100.map"), map, strlen(map));
	sketch_mmap(sketch, BASE, SPAN, 0, "//anon", NULL);
	sketch_open(sketch, DEFAULTS);
	view = sketch_view(sketch, 100, 0);
	assert_string_equal(name_at(view, BASE + 15), "JS:*fib a.js:1");
	assert_string_equal(name_at(view, BASE + 16), "other");
	assert_int_equal(byte_at(view, BASE), NO_CODE);
	assert_says(view_explain(view, BASE).text,
		    "/tmp/perf-100.map names JIT code but does not hold it");
	sketch_free(sketch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mappings_follow_a_model),
		cmocka_unit_test(processes_share_regions_unless_pinned),
		cmocka_unit_test(a_cpu_follows_its_switches),
		cmocka_unit_test(a_timeless_stream_is_placed_at_its_exit),
		cmocka_unit_test(jit_code_follows_either_clock),
		cmocka_unit_test(a_perf_map_gives_names_and_an_explanation),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
