// SPDX-License-Identifier: MIT
/* Two like events on one thread, as an attach can leave them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capture/sideband.h"
#include "perfdata/writer.h"

static void add_fork(struct buffer *records, u32 child, u64 id)
{
	struct record_trailer trailer = { .pid = 1, .tid = 1, .time = records->nr, .id = id };
	struct record_task record = { .header.type = PERF_RECORD_FORK,
				      .tid = child,
				      .time = trailer.time };

	record_add(records, &record, sizeof(record), NULL, &trailer);
}

static void add_sample(struct buffer *records, u64 data, u64 id)
{
	struct {
		struct record_sample start;
		u64 rest[3];
	} record = { { .header.type = PERF_RECORD_SAMPLE, .id = id, .time = records->nr },
		     { 0, 1, data } };

	record_add(records, &record, sizeof(record), NULL, NULL);
}

static void only_another_events_repeat_is_dropped(void **state __maybe_unused)
{
	struct buffer records = {};
	u64 times[6];
	size_t at = 0;

	for (int i = 0; i < 3; i++) {
		times[i] = records.nr;
		add_fork(&records, 5 + i / 2, 1 + i / 2);
		add_fork(&records, 5 + i / 2, 3);
	}
	for (int i = 0; i < 3; i++) {
		times[3 + i] = records.nr;
		add_sample(&records, i / 2, 1 + i / 2);
		add_sample(&records, i / 2, 3);
	}
	records_drop_echoes(&records);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++, at += record_at(&records, at)->size)
		assert_int_equal(record_time(record_at(&records, at)), times[i]);
	assert_int_equal(at, records.nr);
	buffer_free(&records);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		only_another_events_repeat_is_dropped) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
