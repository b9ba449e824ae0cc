// SPDX-License-Identifier: MIT
#include "capture/tracefile.h"

#include <unistd.h>

/* So much may wait in memory while a pipe's code is compressed. */
#define MAX_HELD (64 * MIB)

struct tracefile *tracefile_open(const char *path, struct copies *copies, struct error *err)
{
	struct tracefile *file = calloc(1, sizeof(*file));
	struct error ignored;

	if (!file) {
		(void)no_memory(err);
		return NULL;
	}
	file->fresh = true;
	cargo_start(&file->cargo, copies);
	if (!output_open(&file->output, path, err))
		return file;
	tracefile_close(file, false, &ignored);
	return NULL;
}

/* Whether @size more bytes of code fit. Without it the trace is still good where the code is. */
static bool has_room_for_code(struct tracefile *file, u64 size)
{
	if (output_room(&file->output, file->writer.size, size, true) == size)
		return true;
	if (!file->lacks_code)
		file->cargo.copies->notice("some code is not in %s: there is no room for it",
					   file->output.path);
	file->lacks_code = true;
	return false;
}

/* Writes @entries among the records, ahead of anything that is held, and empties it. */
static int write_entries(struct tracefile *file, struct buffer *entries, struct error *err)
{
	bool holding = file->writer.holding;
	struct buffer records = {};
	int ret = 0;

	if (!entries->failed)
		embed_in_records(&records, (struct bytes){ entries->at, entries->nr });
	file->writer.holding = false;
	if (entries->failed || records.failed)
		ret = no_memory(err);
	else if (records.nr && has_room_for_code(file, records.nr))
		ret = writer_records(&file->writer, records.at, records.nr, err);
	file->writer.holding = holding;
	buffer_free(&records);
	buffer_free(entries);
	return ret;
}

/* Once at each end of the file, to place a jitdump that is not stamped by the TSC. */
static int write_clock(struct tracefile *file, struct error *err)
{
	struct buffer clock = {};

	return embed_clock(&clock, err) ?: write_entries(file, &clock, err);
}

int tracefile_begin(struct tracefile *file, const struct preamble *preamble, struct error *err)
{
	int ret = preamble_write(preamble, &file->writer, file->output.fd, file->output.path,
				 file->output.pipe, err);

	return ret ?: write_clock(file, err);
}

int tracefile_write_code(struct tracefile *file, struct error *err)
{
	struct cargo *cargo = &file->cargo;
	struct buffer entries = {};
	int ret;

	cargo_add_kernel(cargo);
	if (file->writer.held.nr > MAX_HELD)
		worker_wait(cargo->copies->worker);
	cargo_take_ready(cargo, &entries);
	ret = cargo->failed ? no_memory(err) : write_entries(file, &entries, err);
	buffer_free(&entries);
	if (ret || !file->output.pipe)
		return ret;
	/* The reader of a pipe must have the code before the trace that runs it. */
	if (!cargo->waiting)
		return writer_release(&file->writer, err);
	file->writer.holding = true;
	return 0;
}

int tracefile_sideband(struct tracefile *file, const struct buffer *records, bool live,
		       struct error *err)
{
	if (records->failed)
		return no_memory(err);
	for (size_t at = 0; at < records->nr; at += record_at(records, at)->size) {
		const struct perf_event_header *record = record_at(records, at);
		u64 time = record_time(record);

		if (record->type == PERF_RECORD_MMAP2)
			cargo_add_mapping(&file->cargo, (const void *)record, live && time);
		file->first_time = file->first_time ?: time;
		file->last_time = MAX(file->last_time, time);
	}
	file->fresh = false;
	return tracefile_write_code(file, err) ?:
		       writer_records(&file->writer, records->at, records->nr, err);
}

/* A pipe cannot be read back, so its trace is searched on the way. */
static int search_pieces(struct tracefile *file, u32 stream, const struct iovec pieces[2],
			 struct error *err)
{
	struct visited *visited = &file->cargo.visited;
	struct buffer whole = {};

	buffer_add(&whole, pieces[0].iov_base, pieces[0].iov_len);
	buffer_add(&whole, pieces[1].iov_base, pieces[1].iov_len);
	visited->failed |= whole.failed;
	visited_scan(visited, stream, whole.at, whole.nr);
	buffer_free(&whole);
	cargo_decide(&file->cargo, true);
	return tracefile_write_code(file, err);
}

int tracefile_trace(struct tracefile *file, struct record_auxtrace record,
		    const struct iovec pieces[2], struct error *err)
{
	int ret = 0;

	if (file->output.pipe && file->cargo.undecided.nr)
		ret = search_pieces(file, record.index, pieces, err);
	return ret ?: writer_trace(&file->writer, record, pieces, 2, err);
}

int tracefile_end_round(struct tracefile *file, struct error *err)
{
	struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };

	return writer_records(&file->writer, &round, sizeof(round), err);
}

static bool search_chunk(struct tracefile *file, u64 offset, struct buffer *trace)
{
	struct record_auxtrace record;

	if (pread(file->output.fd, &record, sizeof(record), (off_t)offset) != sizeof(record) ||
	    !array_reserve(trace, record.size) ||
	    pread(file->output.fd, trace->at, record.size, (off_t)(offset + sizeof(record))) !=
		    (ssize_t)record.size)
		return false;
	visited_scan(&file->cargo.visited, record.index, trace->at, record.size);
	return true;
}

/* Left to the end, where it takes no time from the rings. */
static void search_file(struct tracefile *file)
{
	struct visited *visited = &file->cargo.visited;
	struct buffer trace = {};

	for (size_t i = 0; file->cargo.undecided.nr && i < file->writer.index.nr; i++)
		visited->failed |= !search_chunk(file, file->writer.index.at[i].offset, &trace);
	buffer_free(&trace);
	cargo_decide(&file->cargo, false);
}

static int write_remaining_code(struct tracefile *file, struct error *err)
{
	struct buffer *section = &file->writer.features[FEATURE_PTCAP], entries = {};
	size_t cursor = 0;
	int ret = 0;

	search_file(file);
	embed_in_section(section, (struct bytes){});
	while (!ret && cargo_take_next(&file->cargo, &cursor, &entries)) {
		if (file->output.pipe)
			ret = write_entries(file, &entries, err);
		else if (entries.failed)
			ret = no_memory(err);
		else if (has_room_for_code(file, section->nr + entries.nr))
			embed_in_section(section, (struct bytes){ entries.at, entries.nr });
		buffer_free(&entries);
	}
	return ret;
}

int tracefile_finish(struct tracefile *file, struct rotation *rotation, struct error *err)
{
	struct buffer *features = file->writer.features;
	int ret = write_clock(file, err) ?: write_remaining_code(file, err);

	cargo_list_build_ids(&file->cargo, &features[FEATURE_BUILD_ID]);
	buffer_u64(&features[FEATURE_SAMPLE_TIME], file->first_time);
	buffer_u64(&features[FEATURE_SAMPLE_TIME], file->last_time);
	ret = writer_finish(&file->writer, err) ?: ret;
	if (rotation)
		ret = output_publish_rotated(&file->output, rotation, !ret, err) ?: ret;
	return ret;
}

int tracefile_close(struct tracefile *file, bool keep, struct error *err)
{
	int ret = output_close(&file->output, keep, err);

	writer_free(&file->writer);
	cargo_free(&file->cargo);
	free(file);
	return ret;
}
