// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>

#include "decode/crash_rings.h"
#include "support/random.h"

#include <cmocka.h>

#define RING 8192
#define PSB_PERIOD 1000
#define MTC_PERIOD 40

/* PSB+ and MTC at fixed distances, with short TNT between. */
static struct buffer write_stream(struct random *random, size_t size)
{
	struct buffer stream = {};

	for (u64 step = 0; stream.nr < size; step++) {
		if (step % PSB_PERIOD == 0) {
			for (int i = 0; i < 8; i++)
				buffer_add(&stream, "\x02\x82", 2);
			buffer_u64(&stream, (step + 1) << 8 | 0x19);
			buffer_add(&stream, "\x02\x23", 2);
		}
		if (step % MTC_PERIOD == 0)
			buffer_add(&stream, (u8[]){ 0x59, step / MTC_PERIOD }, 2);
		buffer_add(&stream, &(u8){ 4 + 2 * random_below(random, 40) }, 1);
	}
	stream.nr = size;
	return stream;
}

static void only_new_trace_is_recovered_and_nearly_all(void **state __maybe_unused)
{
	struct random random = random_seeded(1);

	for (int round = 0; round < 500; round++) {
		size_t size = 200 + random_below(&random, 4 * RING), kept = MIN(size, RING);
		struct buffer stream = write_stream(&random, size);
		u8 doubled[2 * RING] = {};
		struct bytes trace;
		const u8 *found;

		for (size_t i = 0; i < size; i++)
			doubled[i % RING] = doubled[RING + i % RING] = stream.at[i];
		trace = crash_recover_trace((struct bytes){ doubled, sizeof(doubled) },
					    size > RING);
		found = memmem(stream.at, size, trace.data, trace.size);
		assert_non_null(found);
		assert_memory_equal(found, "\x02\x82", 2);
		assert_in_range(found - stream.at, size - kept, size - kept + PSB_PERIOD * 11 / 10);
		assert_in_range(found + trace.size - stream.at, size - 3 * MTC_PERIOD, size);
		buffer_free(&stream);
	}
}

static void a_ring_without_a_psb_gives_nothing(void **state __maybe_unused)
{
	u8 doubled[2 * RING] = {};

	assert_int_equal(crash_recover_trace((struct bytes){ doubled, sizeof(doubled) }, true).size,
			 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_new_trace_is_recovered_and_nearly_all),
		cmocka_unit_test(a_ring_without_a_psb_gives_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
