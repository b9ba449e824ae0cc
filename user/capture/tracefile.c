// SPDX-License-Identifier: MIT
#include "capture/tracefile.h"

struct tracefile *tracefile_open(const char *path, struct error *err)
{
	struct tracefile *file = calloc(1, sizeof(*file));
	struct error ignored;

	if (!file) {
		(void)no_memory(err);
		return NULL;
	}
	file->fresh = true;
	if (!output_open(&file->output, path, err))
		return file;
	tracefile_close(file, false, &ignored);
	return NULL;
}

int tracefile_begin(struct tracefile *file, const struct preamble *preamble, struct error *err)
{
	return preamble_write(preamble, &file->writer, file->output.fd, file->output.path,
			      file->output.pipe, err);
}

int tracefile_sideband(struct tracefile *file, const struct buffer *records, struct error *err)
{
	if (records->failed)
		return no_memory(err);
	for (size_t at = 0; at < records->nr; at += record_at(records, at)->size) {
		u64 time = record_time(record_at(records, at));

		file->first_time = file->first_time ?: time;
		file->last_time = MAX(file->last_time, time);
	}
	file->fresh = false;
	return writer_records(&file->writer, records->at, records->nr, err);
}

int tracefile_trace(struct tracefile *file, struct record_auxtrace record,
		    const struct iovec pieces[2], struct error *err)
{
	return writer_trace(&file->writer, record, pieces, 2, err);
}

int tracefile_end_round(struct tracefile *file, struct error *err)
{
	struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };

	return writer_records(&file->writer, &round, sizeof(round), err);
}

int tracefile_finish(struct tracefile *file, struct rotation *rotation, struct error *err)
{
	int ret;

	buffer_u64(&file->writer.features[FEATURE_SAMPLE_TIME], file->first_time);
	buffer_u64(&file->writer.features[FEATURE_SAMPLE_TIME], file->last_time);
	ret = writer_finish(&file->writer, err);
	if (rotation)
		ret = output_publish_rotated(&file->output, rotation, err) ?: ret;
	return ret;
}

int tracefile_close(struct tracefile *file, bool keep, struct error *err)
{
	int ret = output_close(&file->output, keep, err);

	writer_free(&file->writer);
	free(file);
	return ret;
}
