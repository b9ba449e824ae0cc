// SPDX-License-Identifier: MIT
/* Cutting the trace in a ring, wherever the ring happens to wrap. */
#include <setjmp.h>
#include <stdarg.h>

#include "capture/ring.h"
#include "support/encode.h"
#include "support/random.h"

#include <cmocka.h>

#define IP 0x7f0012345678

struct stream {
	byte_array bytes;
	ARRAY(size_t) psbs, cuts; /* where PSBs start, and where nothing is left open */
	ARRAY(size_t) proofs;	  /* for each cut, how much must be read to know that */
};

static void put_status(byte_array *bytes, bool with_fup)
{
	put_psb(bytes);
	put_mode_exec(bytes, 64, false);
	if (with_fup)
		put_ip(bytes, HEADER_FUP, 3, IP);
	put_extended(bytes, HEADER_CBR, 20, 2);
	put_extended(bytes, HEADER_PSBEND, 0, 0);
}

static struct stream make_stream(struct random *random)
{
	struct stream stream = {};
	bool after_tnt = false;

	while (stream.bytes.nr < 20000) {
		u32 kind = random_below(random, 1500);
		bool tnt = kind % 3;

		if (!after_tnt || tnt || !kind) {
			size_t packet = kind ? 1 : PT_PSB_SIZE;

			assert_true(array_push(&stream.cuts, stream.bytes.nr));
			assert_true(
				array_push(&stream.proofs, stream.bytes.nr + after_tnt * packet));
		}
		after_tnt = tnt || (after_tnt && kind && kind % 2 == 0);
		if (!kind) {
			assert_true(array_push(&stream.psbs, stream.bytes.nr));
			put_status(&stream.bytes, true);
		} else if (tnt) {
			put_tnt(&stream.bytes, random_below(random, 32), 5);
		} else {
			if (kind % 2)
				put_ip(&stream.bytes, HEADER_FUP, 2, random_bits(random));
			/* This address ends in the pattern of a PSB. */
			put_ip(&stream.bytes, HEADER_TIP, 3, 0x820282020000 + kind);
		}
	}
	return stream;
}

/* The stream then starts at position @start. */
static struct ring make_ring(const byte_array *bytes, u64 start)
{
	u8 *data = malloc(bytes->nr);

	assert_non_null(data);
	for (size_t i = 0; i < bytes->nr; i++)
		data[(start + i) % bytes->nr] = bytes->at[i];
	return (struct ring){ .data = data, .size = bytes->nr };
}

static void check_range(const struct stream *stream, const struct ring *ring, u64 start,
			size_t from, size_t to, bool torn)
{
	size_t first = to, last = to, whole = from;

	for (size_t i = 0; i < stream->psbs.nr; i++) {
		if (stream->psbs.at[i] >= from && stream->psbs.at[i] + PT_PSB_SIZE <= to) {
			last = stream->psbs.at[i];
			first = MIN(first, last);
		}
	}
	for (size_t i = 0; i < stream->cuts.nr && stream->proofs.at[i] <= to; i++)
		whole = MAX(from, stream->cuts.at[i]);
	assert_int_equal(ring_whole_packets(ring, start + from, start + to), start + whole);
	if (torn)
		return;
	assert_int_equal(ring_first_psb(ring, start + from, start + to), start + first);
	assert_int_equal(ring_last_psb(ring, start + from, start + to), start + last);
}

static void cuts_match_the_encoder(void **state __maybe_unused)
{
	for (u32 seed = 0; seed < 100; seed++) {
		struct random random = random_seeded(seed);
		struct stream stream = make_stream(&random);
		u64 start = random_bits(&random) >> 20;
		struct ring ring = make_ring(&stream.bytes, start);

		for (int i = 0; i < 10; i++) {
			size_t a = stream.cuts.at[random_below(&random, stream.cuts.nr)];
			size_t b = stream.cuts.at[random_below(&random, stream.cuts.nr)];

			check_range(&stream, &ring, start, MIN(a, b), MAX(a, b), false);
			check_range(&stream, &ring, start, MIN(a, b), MAX(a, b) + 1, true);
		}
		for (size_t cut = 0; stream.psbs.nr && cut < 32; cut++)
			check_range(&stream, &ring, start, 0, stream.psbs.at[0] + cut, true);
		free((void *)ring.data);
		free(stream.bytes.at);
		free(stream.psbs.at);
		free(stream.cuts.at);
		free(stream.proofs.at);
	}
}

static void a_restart_begins_the_trace(void **state __maybe_unused)
{
	byte_array running = {}, expected = {};
	u8 out[RING_PSB_ROOM];
	struct ring ring;

	put_status(&running, true);
	put_tnt(&running, 1, 1);
	put_status(&expected, false);
	put_ip(&expected, HEADER_PGE, 3, IP);

	ring = make_ring(&running, 20);
	assert_int_equal(ring_restart_psb(&ring, 20, 20 + ring.size, out), expected.nr);
	assert_memory_equal(out, expected.at, expected.nr);
	free((void *)ring.data);

	ring = make_ring(&expected, 0);
	assert_int_equal(ring_restart_psb(&ring, 0, ring.size, out), 0);
	free((void *)ring.data);
	free(running.at);
	free(expected.at);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cuts_match_the_encoder),
		cmocka_unit_test(a_restart_begins_the_trace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
