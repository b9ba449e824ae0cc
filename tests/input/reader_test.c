// SPDX-License-Identifier: MIT
/* Files that are cut, damaged, compressed or from another perf; and pipes. */
#include <sys/wait.h>
#include <unistd.h>
#include <zstd.h>

#include "base/size.h"
#include "input/checks.h"

#define ROUNDS 5
#define PIECE 64

static const u8 trace[PIECE] = { 1 };

/* Notes where each round ends. */
static struct sketch *sketch_rounds(bool pipe, u64 *ends)
{
	struct sketch *sketch = sketch_start((struct sketch_options){ .pipe = pipe });

	for (u64 i = 0; i < ROUNDS; i++) {
		sketch->now.time = 10 + i;
		sketch_comm(sketch, "name", false);
		sketch_trace(sketch, i * PIECE, trace, PIECE);
		sketch_round(sketch);
		ends[i] = sketch->writer.size;
	}
	return sketch;
}

static size_t trace_size(const struct recording *recording)
{
	size_t size = 0;

	for (size_t i = 0; i < recording->streams.nr; i++)
		for (size_t j = 0; j < recording->streams.at[i]->pieces.nr; j++)
			size += recording->streams.at[i]->pieces.at[j].size;
	return size;
}

static void check_cut(const char *path, u64 size, const u64 *ends, bool pipe)
{
	struct recording *recording;
	size_t expected = 0;
	struct error err;

	for (int i = 0; i < ROUNDS; i++) {
		u64 start = ends[i] - sizeof(struct perf_event_header) - PIECE;

		expected += size > start ? MIN(size - start, PIECE) : 0;
	}
	if (recording_open(&(struct recording_options){ .path = path }, &recording, &err)) {
		assert_int_equal(expected, 0);
		assert_says(err.text, path);
		return;
	}
	assert_int_equal(trace_size(recording), expected);
	assert_true(recording->notices->damaged || (pipe && size % sizeof(u64) == 0));
	recording_close(recording);
}

static void a_file_cut_anywhere_gives_all_its_trace(void **state __maybe_unused)
{
	enum {
		FINISHED,
		UNFINISHED,
		PIPE
	};

	for (int kind = FINISHED; kind <= PIPE; kind++) {
		u64 ends[ROUNDS];
		struct sketch *sketch = sketch_rounds(kind == PIPE, ends);

		if (kind != UNFINISHED)
			sketch_finish(sketch);
		for (u64 size = sketch->writer.size; size--;) {
			assert_int_equal(ftruncate(sketch->writer.fd, size), 0);
			check_cut(sketch->path, size, ends, kind == PIPE);
		}
		sketch_free(sketch);
	}
}

static void reading_resumes_after_damage(void **state __maybe_unused)
{
	u64 ends[ROUNDS], zeros = 0;
	struct sketch *sketch = sketch_rounds(false, ends);
	const struct recording *recording;
	char offset[32];

	assert_int_equal(pwrite(sketch->writer.fd, &zeros, sizeof(zeros), ends[1]), sizeof(zeros));
	recording = sketch_open(sketch, DEFAULTS);
	snprintf(offset, sizeof(offset), "damaged at offset %#zx", (size_t)ends[1]);
	assert_noticed(recording, offset);
	assert_int_equal(recording->sideband.nr, ROUNDS - 1);
	assert_int_equal(trace_size(recording), (ROUNDS - 1) * PIECE);
	assert_true(recording->streams.at[0]->pieces.at[1].continues);
	assert_false(recording->streams.at[0]->pieces.at[2].continues);
	sketch_free(sketch);
}

static void padding_goes_and_loss_breaks_a_stream(void **state __maybe_unused)
{
	const struct record_aux loss = {
		{ PERF_RECORD_AUX, 0, 0 }, 13, 8, PERF_AUX_FLAG_TRUNCATED
	};
	struct sketch *sketch = sketch_start((struct sketch_options){});
	const struct piece *pieces;

	sketch_trace(sketch, 0, trace, 13);
	sketch_record(sketch, &loss, sizeof(loss), NULL);
	sketch_trace(sketch, 13, trace, 8);
	sketch_trace(sketch, 21, trace, 8);
	pieces = sketch_open(sketch, DEFAULTS)->streams.at[0]->pieces.at;
	assert_int_equal(pieces[0].size, 13);
	assert_true(pieces[1].continues && !pieces[2].continues);
	assert_int_equal(pieces[1].offset, 16);
	sketch_free(sketch);
}

static void what_a_newer_perf_adds_is_skipped(void **state __maybe_unused)
{
	struct sketch *sketch = sketch_start((struct sketch_options){ .pipe = true });
	struct {
		struct perf_event_header header;
		u32 type, size;
		u8 rest[248];
		u64 id;
	} attr = { { RECORD_ATTR, 0, sizeof(attr) }, PERF_TYPE_SOFTWARE, 256, {}, 77 };
	const struct perf_event_header unknown[] = { { 40, 0, 8 }, { 200, 0, 8 } };
	const struct recording *recording;

	memcpy(attr.rest + offsetof(struct perf_event_attr, sample_type) - sizeof(u64),
	       &(u64){ PTCAP_SAMPLE_TYPE }, sizeof(u64));
	sketch_bytes(sketch, &attr, sizeof(attr));
	sketch_bytes(sketch, unknown, sizeof(unknown));
	sketch->now.id = attr.id;
	sketch_comm(sketch, "name", false);
	recording = sketch_open(sketch, DEFAULTS);
	assert_noticed(recording, "attributes have 256 bytes");
	assert_noticed(recording, "type 40");
	assert_noticed(recording, "type 200");
	assert_false(recording->notices->damaged);
	assert_int_equal(recording->sideband.nr, 1);
	assert_int_equal(recording->sideband.at[0].event->index, 2);
	sketch_free(sketch);
}

/* Moves what the sketch is holding into compressed records of @step bytes each. */
static void release_compressed(struct sketch *sketch, u32 type, size_t step)
{
	struct buffer *held = &sketch->writer.held;
	size_t room = ZSTD_compressBound(held->nr);
	u8 *packed = malloc(room);
	size_t size = ZSTD_compress(packed, room, held->at, held->nr, 1);

	buffer_free(held);
	sketch->writer.holding = false;
	for (u64 at = 0, part; at < size; at += part) {
		size_t extra = type == RECORD_COMPRESSED2 ? sizeof(part) : 0;
		struct perf_event_header header = { type, 0, 0 };

		part = MIN(step, size - at);
		header.size = sizeof(header) + part + 2 * extra;
		sketch_bytes(sketch, &header, sizeof(header));
		sketch_bytes(sketch, &part, extra);
		sketch_bytes(sketch, packed + at, part);
		sketch_bytes(sketch, &(u64){ 0 }, extra);
	}
	free(packed);
}

static void records_straddle_compressed_ones(void **state __maybe_unused)
{
	static const size_t steps[] = { 1, 77, 60000 };
	const u64 nr = 20000;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(steps); i++) {
		struct sketch *sketch = sketch_start((struct sketch_options){});
		const struct recording *recording;

		sketch->writer.holding = true;
		for (sketch->now.time = 1; sketch->now.time <= nr; sketch->now.time++)
			sketch_sample(sketch, 0x1000);
		release_compressed(sketch, i % 2 ? RECORD_COMPRESSED : RECORD_COMPRESSED2,
				   steps[i / 2]);
		sketch_comm(sketch, "unaligned", false);
		recording = sketch_open(sketch, DEFAULTS);
		assert_int_equal(recording->sideband.nr, nr + 1);
		for (u64 n = 0; n <= nr; n++)
			assert_int_equal(recording->sideband.at[n].time, n + 1);
		sketch_free(sketch);
	}
}

static void compressed_records_cannot_grow_without_end(void **state __maybe_unused)
{
	static const struct {
		struct perf_event_header header;
		u8 zeros[60000];
	} large = { .header = { RECORD_THREAD_MAP, 0, sizeof(large) } };
	struct sketch *sketch = sketch_start((struct sketch_options){});

	sketch->writer.holding = true;
	while (sketch->writer.held.nr < 80 * MIB)
		sketch_bytes(sketch, &large, sizeof(large));
	release_compressed(sketch, RECORD_COMPRESSED, 60000);
	sketch_trace(sketch, 0, trace, PIECE);
	assert_noticed(sketch_open(sketch, DEFAULTS), "past the limit");
	assert_int_equal(trace_size(sketch->recording), PIECE);
	sketch_free(sketch);
}

static void bad_embedded_code_is_never_used(void **state __maybe_unused)
{
	const size_t version = offsetof(struct embedded_preamble, version);
	struct random random = random_seeded(1);
	u8 code[100];

	fill_randomly(&random, code, sizeof(code));
	for (int newer = 0; newer < 2; newer++) {
		struct sketch *sketch = sketch_start((struct sketch_options){});
		struct buffer *section = &sketch->writer.features[FEATURE_PTCAP];

		sketch_embed(sketch, file_origin("/none/a"), code, sizeof(code));
		sketch_mmap(sketch, 0x1000, 0x1000, 0, "/none/a", NULL);
		section->at[newer ? version : section->nr - 50] ^= 2;
		sketch_open(sketch, DEFAULTS);
		assert_int_equal(byte_at(sketch_view(sketch, 100, 0), 0x1000), NO_CODE);
		if (newer)
			assert_noticed(sketch->recording, "in format 3");
		else
			assert_says(view_explain(sketch_view(sketch, 100, 0), 0x1000).text,
				    "copy of /none/a is damaged");
		sketch_free(sketch);
	}
}

#define LIVE_ROUNDS 2000
#define LIVE_PIECE (32 * KIB)
#define LIVE_POKE 1500

/* Stops halfway until the reader has got a horizon near there. */
static void write_live(int fd, int resume)
{
	struct sketch *sketch =
		sketch_start((struct sketch_options){ .fd = fd, .pipe = true, .kernel = true });
	const struct embed_origin text = { .kind = EMBEDDED_KERNEL_TEXT, .address = SKETCH_KERNEL };
	static u8 piece[LIVE_PIECE];
	char go;

	sketch_embed(sketch, text, "old", 3);
	for (u64 round = 1; round <= LIVE_ROUNDS; round++) {
		sketch->now.time = round;
		sketch_switch(sketch, 100 + round % 3, 100 + round % 3);
		if (round == LIVE_POKE)
			sketch_poke(sketch, SKETCH_KERNEL + 1, (struct bytes){ (const u8 *)"l", 1 },
				    (struct bytes){ (const u8 *)"d", 1 });
		memcpy(piece, &round, sizeof(round));
		sketch_trace(sketch, (round - 1) * LIVE_PIECE, piece, LIVE_PIECE);
		sketch_round(sketch);
		if (round == LIVE_ROUNDS / 2 && read(resume, &go, 1) != 1)
			break;
	}
	_exit(0);
}

static void consume(struct recording *recording, u64 *round)
{
	struct stream *stream = recording->streams.at[0];
	size_t used = 0;
	char code[4] = {};

	for (; used < stream->pieces.nr && *round < recording->horizon; used++, ++*round) {
		assert_int_equal(load64(stream->pieces.at[used].data), *round);
		assert_int_equal(stream->pieces.at[used].continues, *round > 1);
		assert_int_equal(recording_current(recording, stream, *round, NULL)->tid,
				 100 + *round % 3);
		space_read(&stream_view(recording, stream, *round, NULL)->space, SKETCH_KERNEL,
			   (u8 *)code, 3);
		assert_string_equal(code, *round < LIVE_POKE ? "old" : "odd");
	}
	stream_release_pieces(stream, used);
	recording_release_sideband(recording, recording->sideband.nr);
}

static void a_pipe_is_read_live_in_bounded_memory(void **state __maybe_unused)
{
	struct recording *recording;
	int data[2], resume[2], status;
	struct error err;
	u64 round = 1;
	char path[32];
	pid_t child;

	assert_int_equal(pipe(data) | pipe(resume), 0);
	child = fork();
	if (!child) {
		close(data[0]);
		close(resume[1]);
		write_live(data[1], resume[0]);
	}
	close(data[1]);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", data[0]);
	assert_int_equal(
		recording_open(&(struct recording_options){ .path = path }, &recording, &err), 0);
	for (bool resumed = false;; assert_int_equal(recording_read(recording, &err), 0)) {
		assert_in_range(trace_size(recording), 0, 9 * MIB);
		consume(recording, &round);
		if (recording->ended)
			break;
		if (!resumed && recording->horizon >= LIVE_ROUNDS / 2 - 1)
			resumed = write(resume[1], "x", 1) == 1;
	}
	assert_int_equal(round, LIVE_ROUNDS + 1);
	assert_int_equal(waitpid(child, &status, 0), child);
	recording_close(recording);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_cut_anywhere_gives_all_its_trace),
		cmocka_unit_test(reading_resumes_after_damage),
		cmocka_unit_test(padding_goes_and_loss_breaks_a_stream),
		cmocka_unit_test(what_a_newer_perf_adds_is_skipped),
		cmocka_unit_test(records_straddle_compressed_ones),
		cmocka_unit_test(compressed_records_cannot_grow_without_end),
		cmocka_unit_test(bad_embedded_code_is_never_used),
		cmocka_unit_test(a_pipe_is_read_live_in_bounded_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
