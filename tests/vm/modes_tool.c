// SPDX-License-Identifier: MIT
/* The three modes, byte for byte. Usage: modes_tool [TEST] */
#include <poll.h>

#include "support/random.h"
#include "support/session.h"

#define RING (64 * KIB)
#define LAP (RING / NUMBER_BYTES)

static void assert_numbers(struct numbers numbers, u64 first, u64 count)
{
	assert_int_equal(numbers.first, first);
	assert_int_equal(numbers.count, count);
}

static void assert_whole_stream(const struct session *session, struct buffer *trace, u64 count)
{
	session_do(session, PTCAP_IOC_STOP);
	session_drain(session, trace);
	assert_int_equal(session->status->gap_count, 0);
	assert_numbers(read_numbers(trace->at, trace->nr), 0, count);
	buffer_free(trace);
	session_close(session);
}

static void streams_lap_rings_of_any_size(void **state __maybe_unused)
{
	static const u64 sizes[] = { 32 * KIB, 36 * KIB, 260 * KIB, 1536 * KIB, 4100 * KIB };
	struct random random = random_seeded(1);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct session session = session_start(PTCAP_MODE_STREAM, sizes[i], i % 2);
		struct buffer trace = {};
		u64 count = 0;

		while (trace.nr < MAX(2 * sizes[i] + 1, MIB)) {
			u64 more = random_below(&random, sizes[i] / NUMBER_BYTES / 4);

			write_numbers(count, more);
			count += more;
			session_do(&session, PTCAP_IOC_FLUSH);
			session_drain(&session, &trace);
		}
		assert_whole_stream(&session, &trace, count);
	}
}

static void a_ring_filled_exactly_gives_every_byte_and_a_gap(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_STREAM, RING, 0);
	u64 before = __builtin_ia32_rdtsc();
	struct buffer trace = {};
	struct numbers numbers;

	write_numbers(0, 2 * LAP);
	session_do(&session, PTCAP_IOC_FLUSH);
	assert_int_equal(session.status->head, RING);
	assert_int_equal(session.status->gap_count, 1);
	assert_int_equal(session.status->gaps[0].pos, RING);
	assert_int_equal(session.status->gaps[0].reason, PTCAP_REASON_FULL);
	assert_in_range(session.status->gaps[0].tsc, before, __builtin_ia32_rdtsc());
	numbers = read_numbers(session.data, RING);
	assert_true(numbers.first == 0 && numbers.count > LAP / 2);

	/* It stays stalled until half is free, and then starts afresh. */
	*session.tail = RING / 2 - 1;
	session_do(&session, PTCAP_IOC_FLUSH);
	write_numbers(0, 10);
	session_do(&session, PTCAP_IOC_FLUSH);
	assert_int_equal(session.status->head, RING);
	assert_int_equal(session_events(&session), POLLIN);
	*session.tail = RING;
	session_do(&session, PTCAP_IOC_FLUSH);
	write_numbers(77, 10);
	session_do(&session, PTCAP_IOC_STOP);
	session_drain(&session, &trace);
	assert_numbers(read_numbers(trace.at, trace.nr), 77, 10);
	assert_int_equal(session.status->gap_count, 1);
	buffer_free(&trace);
	session_close(&session);
}

static void poll_waits_for_a_quarter(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_STREAM, RING, 0);

	write_numbers(0, LAP / 16);
	session_do(&session, PTCAP_IOC_FLUSH);
	assert_int_equal(session_events(&session), 0);
	write_numbers(0, LAP / 4);
	session_do(&session, PTCAP_IOC_FLUSH);
	assert_int_equal(session_events(&session), POLLIN);
	*session.tail = session.status->head;
	assert_int_equal(session_events(&session), 0);
	session_close(&session);
}

/* Makes no system call, so only the tick or the PMI can move the head. */
static void a_stream_advances_unasked(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_STREAM, 256 * KIB, 1);
	struct buffer trace = {};
	u64 count = 0;

	while (trace.nr < 4 * session.size) {
		u64 head = session.status->head, more = session.size / NUMBER_BYTES * 9 / 16;

		/* Past the PMI's mark, but short of a full ring even so. */
		for (; more >= 16 && session.status->head == head; more -= 16, count += 16)
			write_numbers(count, 16);
		while (session.status->head == head)
			;
		session_drain(&session, &trace);
		session_do(&session, PTCAP_IOC_FLUSH);
		session_drain(&session, &trace);
	}
	assert_whole_stream(&session, &trace, count);
}

static void a_wild_tail_harms_only_its_writer(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_STREAM, RING, 0);
	struct random random = random_seeded(2);

	for (int i = 0; i < 300; i++) {
		u64 head = session.status->head;

		*session.tail =
			i % 2 ? random_bits(&random) : head - random_below(&random, 2 * RING);
		write_numbers(0, random_below(&random, LAP));
		session_do(&session, PTCAP_IOC_FLUSH);
		assert_true(session.status->head >= head);
	}
	assert_int_equal(session.status->ended, 0);
	assert_true(session.status->head > 20 * RING);
	session_close(&session);
}

static void ring_mode_keeps_the_newest(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_RING, RING, 1);

	for (u64 count = LAP / 8; count < 4 * LAP; count += LAP / 8) {
		struct numbers numbers;

		write_numbers(5, count);
		session_do(&session, PTCAP_IOC_STOP);
		numbers = session_numbers(&session);
		assert_int_equal(numbers.first + numbers.count, 5 + count);
		assert_true(numbers.count >= MIN(count, LAP / 2));
		if (count < LAP / 2)
			assert_true(session.status->head < RING);
		assert_int_equal(session.status->gap_count, 0);
		session_do(&session, PTCAP_IOC_START);
	}
	session_close(&session);
}

static void each_linear_run_starts_afresh(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_LINEAR, RING, 0);

	for (u64 run = 1; run < 200; run++) {
		bool overflows = run % 50 == 0;

		write_numbers(run, overflows ? 2 * LAP : run);
		session_do(&session, PTCAP_IOC_STOP);
		assert_int_equal(session.status->gap_count, overflows);
		assert_int_equal(session_numbers(&session).first, run);
		if (overflows)
			assert_int_equal(session.status->head, RING);
		else
			assert_int_equal(session_numbers(&session).count, run);
		write_numbers(0, 3);
		session_do(&session, PTCAP_IOC_START);
	}
	session_close(&session);
}

static void only_an_open_gate_traces(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_LINEAR, RING, 0);

	write_numbers(0, 5);
	ioctl(session.gate, PERF_EVENT_IOC_DISABLE, 0);
	write_numbers(100, 5);
	ioctl(session.gate, PERF_EVENT_IOC_ENABLE, 0);
	pin_to(1);
	write_numbers(200, 5);
	pin_to(0);
	write_numbers(5, 5);
	session_do(&session, PTCAP_IOC_STOP);
	assert_numbers(session_numbers(&session), 0, 10);
	session_close(&session);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(streams_lap_rings_of_any_size),
		cmocka_unit_test(a_ring_filled_exactly_gives_every_byte_and_a_gap),
		cmocka_unit_test(poll_waits_for_a_quarter),
		cmocka_unit_test(a_stream_advances_unasked),
		cmocka_unit_test(a_wild_tail_harms_only_its_writer),
		cmocka_unit_test(ring_mode_keeps_the_newest),
		cmocka_unit_test(each_linear_run_starts_afresh),
		cmocka_unit_test(only_an_open_gate_traces),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
