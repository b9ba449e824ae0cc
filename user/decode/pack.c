// SPDX-License-Identifier: MIT
#include "decode/pack.h"

#include "base/size.h"
#include "decode/intake.h"
#include "perfdata/writer.h"

#define WRITE_SIZE (256 * KIB)
#define FEATURE_BRANCH_STACK 15 /* a flag, with no content */

static int start_file(struct writer *writer, const struct perfdata *file, int fd, const char *path,
		      struct error *err)
{
	struct writer_event *events = calloc(file->events.nr, sizeof(*events));
	bool named = true;
	int ret;

	if (!events)
		return no_memory(err);
	for (size_t i = 0; i < file->events.nr; i++) {
		const struct event *event = file->events.at[i];

		events[i] = (struct writer_event){ event->attr,
						   event->name ?: "",
						   { event->ids.at, event->ids.nr, 0 } };
		named &= event->name && event->ids.nr;
	}
	ret = writer_start(writer, fd, path, false, events, file->events.nr, err);
	if (!named)
		buffer_free(&writer->features[FEATURE_EVENT_DESC]);
	free(events);
	return ret;
}

static void copy_features(struct writer *writer, const struct perfdata *file)
{
	for (int bit = 1; bit < PERFDATA_FEATURE_BITS; bit++) {
		if (bit == FEATURE_EVENT_DESC || bit == FEATURE_AUXTRACE ||
		    bit == FEATURE_DIR_FORMAT || bit == FEATURE_COMPRESSED ||
		    bit == FEATURE_PTCAP || !file->features[bit].data)
			continue;
		buffer_add(&writer->features[bit], file->features[bit].data,
			   file->features[bit].size);
		if (bit == FEATURE_BRANCH_STACK)
			buffer_u64(&writer->features[bit], 0);
	}
}

/* Left out are those that the header and features now stand for, and those that would stop perf. */
static bool is_copied(const struct perfdata *file, const struct input_record *record)
{
	struct sample sample;

	switch (record->header->type) {
	case RECORD_ATTR:
	case RECORD_TRACING_DATA:
	case RECORD_FEATURE:
	case RECORD_BUILD_ID:
	case RECORD_AUXTRACE:
		return false;
	case RECORD_FINISHED_INIT:
		return record->bytes.size == sizeof(*record->header);
	case RECORD_AUXTRACE_INFO:
	case RECORD_FINISHED_ROUND:
	case RECORD_ID_INDEX:
		return true;
	default:
		if (record->header->type > RECORD_AUXTRACE)
			return record->header->type <= RECORD_TIME_CONV;
		return is_kernel_record(record->header) &&
		       sideband_parse(file, record->header, &sample);
	}
}

static int write_waiting(struct writer *writer, struct buffer *waiting, struct error *err)
{
	int ret = waiting->failed ? no_memory(err) :
				    writer_records(writer, waiting->at, waiting->nr, err);

	waiting->nr = 0;
	return ret;
}

static int copy_records(struct writer *writer, struct input *input, struct error *err)
{
	struct buffer waiting = {};
	struct input_record record;
	int ret;

	while ((ret = input_next(input, &record, err)) > 0) {
		const struct record_auxtrace *trace = (const void *)record.header;
		struct iovec payload = { (void *)record.payload.data, record.payload.size };
		bool is_trace = record.header->type == RECORD_AUXTRACE && payload.iov_len &&
				record.bytes.size >= sizeof(*trace);

		if (is_copied(&input->file, &record))
			buffer_add(&waiting, record.bytes.data, record.bytes.size);
		else if (record.header->type == RECORD_BUILD_ID)
			buffer_add(&writer->features[FEATURE_BUILD_ID], record.bytes.data,
				   record.bytes.size);
		ret = is_trace || waiting.nr > WRITE_SIZE ? write_waiting(writer, &waiting, err) :
							    0;
		if (!ret && is_trace)
			ret = writer_trace(writer, *trace, &payload, 1, err);
		if (ret)
			break;
	}
	ret = ret ?: write_waiting(writer, &waiting, err);
	buffer_free(&waiting);
	return ret;
}

int pack(struct recording *recording, const struct decode_options *options, int fd,
	 const char *path, struct packed *packed, struct error *err)
{
	struct input *again = calloc(1, sizeof(*again));
	struct writer writer = {};
	int ret;

	*packed = (struct packed){};
	if (!again)
		return no_memory(err);
	ret = start_file(&writer, recording->file, fd, path, err);
	copy_features(&writer, recording->file);
	ret = ret ?: input_reopen(again, &recording->intake->input, err);
	ret = ret ?: copy_records(&writer, again, err);
	ret = ret   ?:
		      pack_code(recording, options, &writer.features[FEATURE_PTCAP],
				&packed->incomplete, err);
	packed->embedded = writer.features[FEATURE_PTCAP].nr;
	ret = ret ?: writer_finish(&writer, err);
	packed->size = writer.size;
	writer_free(&writer);
	input_close(again);
	free(again);
	return ret;
}
