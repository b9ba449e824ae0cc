// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>

#include "base/text.h"
#include "capture/history.h"
#include "perfdata/writer.h"

#include <cmocka.h>

static void add(struct history *history, u64 time, const void *fixed, size_t size, const char *name)
{
	struct buffer record = {};

	record_add(&record, fixed, size, name, &(struct record_trailer){ .time = time, .cpu = 1 });
	history_add(history, record_at(&record, 0));
	buffer_free(&record);
}

static void task(struct history *history, u64 time, u32 type, u32 pid, u32 tid, u32 parent)
{
	struct record_task record = { { type, 0, 0 }, pid, parent, tid, parent, time };

	add(history, time, &record, sizeof(record), NULL);
}

static void exec(struct history *history, u64 time, u32 pid, const char *name)
{
	struct record_comm record = { { PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0 },
				      pid,
				      pid };

	add(history, time, &record, sizeof(record), name);
}

static void map(struct history *history, u64 time, u32 pid, u64 start, const char *path)
{
	struct record_mmap2 record = { .header.type = PERF_RECORD_MMAP2,
				       .pid = pid,
				       .tid = pid,
				       .start = start,
				       .length = 0x1000 };

	add(history, time, &record, sizeof(record), path);
}

/* Names, mappings and running threads, each as WHAT:TID@TIME. */
static void expect(struct history *history, bool fresh, const char *expected)
{
	struct buffer records = {}, text = {};

	history_write(history, fresh, &records);
	text_printf(&text, "%s", "");
	for (size_t at = 0; at < records.nr; at += record_at(&records, at)->size) {
		const struct perf_event_header *record = record_at(&records, at);
		const char *what = "running";

		if (record->type == PERF_RECORD_COMM)
			what = ((const struct record_comm *)record)->comm;
		else if (record->type == PERF_RECORD_MMAP2)
			what = ((const struct record_mmap2 *)record)->path;
		else if (record->type != PERF_RECORD_ITRACE_START)
			continue;
		text_printf(&text, "%s:%u@%d ", what, ((const struct record_thread *)record)->tid,
			    (int)record_time(record));
	}
	assert_string_equal(text.at, expected);
	buffer_free(&records);
	buffer_free(&text);
}

static void old_records_become_state(void **state __maybe_unused)
{
	struct record_thread start = { { PERF_RECORD_ITRACE_START, 0, 0 }, 10, 11 };
	struct history history = {};

	exec(&history, 1, 10, "sh");
	map(&history, 2, 10, 0x1000, "/old");
	/* Rings are read one after another, so records come out of order. */
	map(&history, 4, 10, 0x1000, "/new");
	task(&history, 3, PERF_RECORD_FORK, 20, 20, 10);
	task(&history, 5, PERF_RECORD_FORK, 10, 11, 10);
	add(&history, 6, &start, sizeof(start), NULL);
	exec(&history, 7, 20, "ls");
	map(&history, 8, 20, 0x5000, "/ls");
	task(&history, 9, PERF_RECORD_EXIT, 10, 10, 1);

	history_forget(&history, 7);
	expect(&history, true,
	       "sh:10@0 sh:20@0 sh:11@0 /new:10@0 /old:20@0 running:11@0 ls:20@7 /ls:20@8 ");
	/* The process outlives its first thread. */
	history_forget(&history, 10);
	expect(&history, true, "ls:20@0 sh:11@0 /new:10@0 /ls:20@0 running:11@0 ");
	history_free(&history);
}

static void a_file_gets_nothing_twice(void **state __maybe_unused)
{
	struct history history = {};

	exec(&history, 1, 10, "sh");
	history_saved(&history, 2);
	map(&history, 3, 10, 0x1000, "/a");
	expect(&history, false, "/a:10@3 ");
	history_forget(&history, 6);
	expect(&history, false, "sh:10@5 /a:10@5 ");
	history_free(&history);
}

static void dead_processes_leave_nothing(void **state __maybe_unused)
{
	struct history history = {};

	exec(&history, 1, 10, "sh");
	for (u32 pid = 100; pid < 10100; pid++) {
		task(&history, 4UL * pid, PERF_RECORD_FORK, pid, pid, 10);
		exec(&history, 4UL * pid + 1, pid, "true");
		map(&history, 4UL * pid + 2, pid, 0x1000, "/true");
		task(&history, 4UL * pid + 3, PERF_RECORD_EXIT, pid, pid, 10);
		history_forget(&history, 4UL * pid);
	}
	assert_in_range(history.log.room, 1, 4096);
	history_forget(&history, 1000000);
	expect(&history, true, "sh:10@0 ");
	history_free(&history);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(old_records_become_state),
		cmocka_unit_test(a_file_gets_nothing_twice),
		cmocka_unit_test(dead_processes_leave_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
