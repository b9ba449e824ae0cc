// SPDX-License-Identifier: MIT
#include "perfdata/writer.h"

#include <poll.h>
#include <unistd.h>

#define PATIENCE_MS 3000

static size_t padding(size_t size)
{
	return -size % sizeof(u64);
}

static int write_failure(struct writer *writer, struct error *err)
{
	return failure(err, errno, "cannot write %s: %m", writer->path);
}

static int hold(struct writer *writer, const struct iovec *iov, int nr, struct error *err)
{
	for (int i = 0; i < nr; i++)
		buffer_add(&writer->held, iov[i].iov_base, iov[i].iov_len);
	return writer->held.failed ? no_memory(err) : 0;
}

static void await_reader(struct writer *writer)
{
	if (!poll(&(struct pollfd){ writer->fd, POLLOUT, 0 }, 1, PATIENCE_MS) && writer->gives_up)
		writer->given_up = writer->gives_up(writer->context);
}

/* All or nothing, where the file can be cut back. Uses up @iov. */
static int append(struct writer *writer, struct iovec *iov, int nr, struct error *err)
{
	u64 end = writer->size;

	if (writer->holding)
		return hold(writer, iov, nr, err);
	while (nr) {
		ssize_t done;

		if (writer->given_up)
			return failure(err, EINTR, "%s is cut short: its reader was not reading",
				       writer->path);
		done = writer->pipe ? writev(writer->fd, iov, nr) :
				      pwritev(writer->fd, iov, nr, (off_t)end);
		if (done < 0 && errno == EAGAIN) {
			await_reader(writer);
			continue;
		}
		if (done < 0 && errno == EINTR)
			continue;
		if (done < 0) {
			int ret = write_failure(writer, err);

			if (!writer->pipe && ftruncate(writer->fd, (off_t)writer->size))
				return write_failure(writer, err);
			return ret;
		}
		end += done;
		for (; nr && (size_t)done >= iov->iov_len; iov++, nr--)
			done -= (ssize_t)iov->iov_len;
		if (nr)
			*iov = (struct iovec){ (u8 *)iov->iov_base + done, iov->iov_len - done };
	}
	writer->size = end;
	return 0;
}

int writer_records(struct writer *writer, const void *records, size_t size, struct error *err)
{
	return size ? append(writer, &(struct iovec){ (void *)records, size }, 1, err) : 0;
}

static int append_and_free(struct writer *writer, struct buffer *buffer, struct error *err)
{
	int ret = buffer->failed ? no_memory(err) :
				   writer_records(writer, buffer->at, buffer->nr, err);

	buffer_free(buffer);
	return ret;
}

int writer_release(struct writer *writer, struct error *err)
{
	writer->holding = false;
	return append_and_free(writer, &writer->held, err);
}

void feature_add_string(struct buffer *feature, const char *text)
{
	size_t length = strlen(text), padded = roundup(length + 1, PERFDATA_STRING_ALIGN);

	buffer_u32(feature, padded);
	buffer_add(feature, text, length);
	buffer_zeros(feature, padded - length);
}

/* Sets the size of the record that began at @start and ends with the buffer. */
static void record_end(struct buffer *out, size_t start)
{
	u16 size = out->nr - start;

	if (out->nr - start > UINT16_MAX)
		out->failed = true;
	if (!out->failed)
		memcpy(out->at + start + offsetof(struct perf_event_header, size), &size,
		       sizeof(size));
}

void record_add(struct buffer *out, const void *fixed, size_t size, const char *name,
		const struct record_trailer *trailer)
{
	size_t start = out->nr;

	buffer_add(out, fixed, size);
	if (name)
		buffer_string(out, name);
	buffer_zeros(out, padding(out->nr - start));
	if (trailer)
		buffer_add(out, trailer, sizeof(*trailer));
	record_end(out, start);
}

static void add_attr(struct buffer *out, const struct writer_event *event)
{
	struct perf_event_attr attr = event->attr;

	_Static_assert(sizeof(attr) >= PERFDATA_ATTR_SIZE, "needs the headers of Linux 5.13");
	attr.size = PERFDATA_ATTR_SIZE;
	buffer_add(out, &attr, PERFDATA_ATTR_SIZE);
}

static void describe_events(struct buffer *out, const struct writer_event *events, size_t nr,
			    size_t max_ids)
{
	buffer_u32(out, nr);
	buffer_u32(out, PERFDATA_ATTR_SIZE);
	for (size_t i = 0; i < nr; i++) {
		size_t ids = MIN(events[i].ids.nr, max_ids);

		add_attr(out, &events[i]);
		buffer_u32(out, ids);
		feature_add_string(out, events[i].name);
		buffer_add(out, events[i].ids.at, ids * sizeof(u64));
	}
}

/* A record holds 64 KiB, so an event with more ids than fit is repeated. */
static void start_pipe(struct buffer *out, const struct writer_event *events, size_t nr)
{
	const size_t max_ids = 8000;

	buffer_u64(out, PERFDATA_MAGIC);
	buffer_u64(out, PERFDATA_PIPE_HEADER_SIZE);
	for (const struct writer_event *event = events; event < events + nr; event++) {
		for (size_t first = 0; first < event->ids.nr; first += max_ids) {
			struct perf_event_header header = { .type = RECORD_ATTR };
			size_t start = out->nr;

			buffer_add(out, &header, sizeof(header));
			add_attr(out, event);
			buffer_add(out, event->ids.at + first,
				   MIN(event->ids.nr - first, max_ids) * sizeof(u64));
			record_end(out, start);
		}
	}
}

static void start_file(struct buffer *out, struct file_header *header,
		       const struct writer_event *events, size_t nr)
{
	u64 offset = sizeof(*header);

	*header = (struct file_header){ .magic = PERFDATA_MAGIC,
					.size = sizeof(*header),
					.attr_size = sizeof(struct file_attr),
					.attrs = { offset, nr * sizeof(struct file_attr) } };
	for (size_t i = 0; i < nr; i++)
		header->attrs.offset += events[i].ids.nr * sizeof(u64);
	header->data.offset = header->attrs.offset + header->attrs.size;

	buffer_add(out, header, sizeof(*header));
	for (size_t i = 0; i < nr; i++)
		buffer_add(out, events[i].ids.at, events[i].ids.nr * sizeof(u64));
	for (size_t i = 0; i < nr; i++) {
		add_attr(out, &events[i]);
		buffer_u64(out, offset);
		buffer_u64(out, events[i].ids.nr * sizeof(u64));
		offset += events[i].ids.nr * sizeof(u64);
	}
}

int writer_start(struct writer *writer, int fd, const char *path, bool pipe,
		 const struct writer_event *events, size_t nr, struct error *err)
{
	struct buffer out = {};

	*writer = (struct writer){ .fd = fd, .path = path, .pipe = pipe };
	if (pipe)
		start_pipe(&out, events, nr);
	else
		start_file(&out, &writer->header, events, nr);
	/* Readers match a name to its event by the first id. */
	describe_events(&writer->features[FEATURE_EVENT_DESC], events, nr, 1);
	return append_and_free(writer, &out, err);
}

int writer_trace(struct writer *writer, struct record_auxtrace record, const struct iovec *pieces,
		 int nr, struct error *err)
{
	struct file_section entry = { writer->size, sizeof(record) };
	struct iovec iov[4] = { { &record, sizeof(record) } };
	size_t size = 0;
	u64 zeros = 0;
	int ret;

	for (int i = 0; i < nr; i++) {
		iov[1 + i] = pieces[i];
		size += pieces[i].iov_len;
	}
	iov[1 + nr] = (struct iovec){ &zeros, padding(size) };
	record.header = (struct perf_event_header){ RECORD_AUXTRACE, 0, sizeof(record) };
	record.size = size + padding(size);
	if (!array_reserve(&writer->index, 1))
		return no_memory(err);
	ret = append(writer, iov, nr + 2, err);
	if (!ret && !writer->pipe)
		writer->index.at[writer->index.nr++] = entry;
	return ret;
}

int writer_announce(struct writer *writer, enum feature feature, struct error *err)
{
	const struct buffer *content = &writer->features[feature];
	struct buffer out = { .failed = content->failed };

	/* perf's versions disagree on where the formats start after their record in a file. */
	if (!content->nr || (feature == FEATURE_TRACING_DATA && !writer->pipe))
		return 0;
	if (feature == FEATURE_TRACING_DATA) {
		struct record_tracing_data record = { .header.type = RECORD_TRACING_DATA,
						      .size = content->nr + padding(content->nr) };

		record_add(&out, &record, sizeof(record), NULL, NULL);
	} else {
		struct record_feature record = { .header.type = RECORD_FEATURE,
						 .feature = feature };
		size_t size = sizeof(record) + content->nr + padding(content->nr);

		/* What no record can hold is only descriptive: a long command line, many names. */
		if (size > UINT16_MAX)
			return 0;
		record.header.size = size;
		buffer_add(&out, &record, sizeof(record));
	}
	buffer_add(&out, content->at, content->nr);
	buffer_zeros(&out, padding(content->nr));
	return append_and_free(writer, &out, err);
}

static int write_features(struct writer *writer, struct error *err)
{
	struct buffer *features = writer->features, table = {};
	u64 offset = writer->size;
	int ret;

	for (int bit = 0; bit < PERFDATA_FEATURE_BITS; bit++) {
		table.failed |= features[bit].failed;
		offset += features[bit].nr ? sizeof(struct file_section) : 0;
	}
	for (int bit = 0; bit < PERFDATA_FEATURE_BITS; bit++) {
		if (!features[bit].nr)
			continue;
		writer->header.features[bit / 64] |= 1ULL << bit % 64;
		buffer_u64(&table, offset);
		buffer_u64(&table, features[bit].nr);
		offset += features[bit].nr;
	}
	ret = append_and_free(writer, &table, err);
	for (int bit = 0; !ret && bit < PERFDATA_FEATURE_BITS; bit++)
		ret = append_and_free(writer, &features[bit], err);
	return ret;
}

int writer_finish(struct writer *writer, struct error *err)
{
	struct buffer *index = &writer->features[FEATURE_AUXTRACE];
	u64 data_end = writer->size;
	int ret;

	if (writer->pipe)
		return writer_release(writer, err);
	buffer_u64(index, writer->index.nr);
	buffer_add(index, writer->index.at, writer->index.nr * sizeof(*writer->index.at));
	ret = write_features(writer, err);
	/* Without its features the data is still worth a header. */
	if (ret) {
		memset(writer->header.features, 0, sizeof(writer->header.features));
		if (ftruncate(writer->fd, (off_t)data_end))
			return ret;
	}
	writer->header.data.size = data_end - writer->header.data.offset;
	if (pwrite(writer->fd, &writer->header, sizeof(writer->header), 0) < 0)
		return write_failure(writer, err);
	return ret;
}

void writer_free(struct writer *writer)
{
	for (int bit = 0; bit < PERFDATA_FEATURE_BITS; bit++)
		buffer_free(&writer->features[bit]);
	buffer_free(&writer->held);
	free(writer->index.at);
	writer->index.at = NULL;
}

void record_add_pt_info(struct buffer *out, u64 fields[PT_INFO_FIELDS], const char *filter,
			bool event_trace)
{
	struct record_auxtrace_info info = { .header.type = RECORD_AUXTRACE_INFO,
					     .type = AUXTRACE_INTEL_PT };
	struct buffer body = {};

	fields[PT_INFO_TSC_MASK] = PT_CONFIG_TSC;
	fields[PT_INFO_NORETCOMP_MASK] = PT_CONFIG_NORETCOMP;
	fields[PT_INFO_MTC_MASK] = PT_CONFIG_MTC;
	fields[PT_INFO_MTC_PERIOD_MASK] = PT_CONFIG_MTC_PERIOD;
	fields[PT_INFO_CYC_MASK] = PT_CONFIG_CYC;
	fields[PT_INFO_PER_CPU] = true;
	fields[PT_INFO_FILTER_LENGTH] = filter ? strlen(filter) : 0;

	buffer_add(&body, &info, sizeof(info));
	buffer_add(&body, fields, PT_INFO_FIELDS * sizeof(*fields));
	if (fields[PT_INFO_FILTER_LENGTH]) {
		buffer_string(&body, filter);
		buffer_zeros(&body, -body.nr % sizeof(u64));
	}
	buffer_u64(&body, event_trace);
	out->failed |= body.failed;
	record_add(out, body.at, body.nr, NULL, NULL);
	buffer_free(&body);
}
