// SPDX-License-Identifier: MIT
/* Recordings, as files and through a pipe: everything up to the packets. */
#include "decode/recording.h"
#include "fuzz/memory_file.h"
#include "perfdata/format.h"
#include "support/sketch.h"

#define PIPE_CAPACITY 65536
#define PROBED_RECORDS 48

static void probe_address(const struct view *view, u64 address)
{
	struct location at = view_locate(view, address);
	struct place place = place_of(at);
	u8 code[32];

	assert(space_address(&view->space, at) == address);
	assert(!place.symbol || place_name(&place));
	if (!space_read(&view->space, address, code, sizeof(code)))
		assert(view_explain(view, address).text[0]);
}

/* Addresses come first or second in the records that have one. */
static void probe_record(const struct recording *recording, const struct sideband *entry)
{
	const struct task *task = recording_task(recording, entry->tid, entry->tsc);
	const struct view *view = recording_task_view(recording, task, entry->tsc, NULL);

	assert(task_comm(task, entry->tsc, NULL));
	for (size_t at = sizeof(u64);
	     at <= 2 * sizeof(u64) && at + sizeof(u64) <= entry->record->size; at += sizeof(u64))
		probe_address(view, load64((const u8 *)entry->record + at));
}

static void consume(struct recording *recording)
{
	for (size_t i = 0; i < recording->streams.nr; i++) {
		struct stream *stream = recording->streams.at[i];

		for (size_t j = 0; j < stream->pieces.nr; j++) {
			const struct piece *piece = &stream->pieces.at[j];
			volatile u8 ends = piece->data[0] ^ piece->data[piece->size - 1];
			u64 until;

			probe_address(stream_view(recording, stream, piece->reference, &until),
				      ends);
			assert(until > piece->reference || until == TSC_NEVER);
		}
		stream_release_pieces(stream, stream->pieces.nr);
	}
	for (size_t i = 0; i < recording->sideband.nr; i++) {
		assert(!i || recording->sideband.at[i - 1].tsc <= recording->sideband.at[i].tsc);
		if (i < PROBED_RECORDS)
			probe_record(recording, &recording->sideband.at[i]);
	}
	recording_release_sideband(recording, recording->sideband.nr);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct memory_file file = memory_file(data, size, size < PIPE_CAPACITY && size & 8);
	/* Under this root, no path in the input names a file. */
	struct recording_options options = { .path = file.path,
					     .images.symfs = "/dev/null",
					     .pinned = size & 1 };
	struct recording *recording;
	struct error err;
	int ret = recording_open(&options, &recording, &err);

	for (; !ret; ret = recording_read(recording, &err)) {
		consume(recording);
		if (recording->ended)
			break;
	}
	assert(!ret || err.text[0]);
	recording_close(recording);
	close(file.fd);
	return 0;
}
