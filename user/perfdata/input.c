// SPDX-License-Identifier: MIT
#include "perfdata/input.h"

#include <byteswap.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/mapped.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define MAX_RECORD (UINT16_MAX + 1)
#define UNPACKED_ROOM (4 * MAX_RECORD)
#define PIPE_SIZE (1 << 20)

static int open_stream(struct input *input, const char *path, bool raw, struct stat *info,
		       struct error *err)
{
	bool standard = !strcmp(path, "-");
	char inner[PATH_MAX];

	input->name = standard ? "standard input" : path;
	input->directory = !raw && !standard && !stat(path, info) && S_ISDIR(info->st_mode);
	if (input->directory) {
		snprintf(inner, sizeof(inner), "%s/data", path);
		path = inner;
	}
	input->stream = standard ? stdin : fopen(path, "re");
	if (!input->stream || fstat(fileno(input->stream), info))
		return failure(err, errno, "cannot open %s: %m", path);
	if (isatty(fileno(input->stream)))
		return failure(err, EINVAL, "%s is a terminal, not a trace", input->name);
	return 0;
}

static int check_magic(struct input *input, struct bytes head, struct error *err)
{
	u64 magic = head.size >= sizeof(u64) ? load64(head.data) : 0;

	if (!head.size)
		return failure(err, EINVAL, "%s is empty", input->name);
	if (magic == bswap_64(PERFDATA_MAGIC))
		return failure(err, EINVAL,
			       "%s is from a big-endian machine, so it has no Intel PT",
			       input->name);
	if (magic != PERFDATA_MAGIC)
		return failure(err, EINVAL,
			       "%s is not a perf.data file; for bare PT packets use --raw",
			       input->name);
	input->file.pipe = head.size >= PERFDATA_PIPE_HEADER_SIZE &&
			   load64(head.data + sizeof(u64)) == PERFDATA_PIPE_HEADER_SIZE;
	return 0;
}

static int start_mapped(struct input *input, struct error *err)
{
	struct bytes data = bytes_from(input->map, PERFDATA_PIPE_HEADER_SIZE);
	int ret = 0;

	if (!input->file.pipe)
		ret = perfdata_parse(&input->file, input->name, input->map, &data, input->notices,
				     err);
	input->offset =
		input->file.pipe ? PERFDATA_PIPE_HEADER_SIZE : input->file.header.data.offset;
	input->rest = reader_of(data);
	return ret;
}

int input_open(struct input *input, const char *path, bool raw, struct notices *notices,
	       struct error *err)
{
	u8 first[PERFDATA_PIPE_HEADER_SIZE];
	struct bytes head = { .data = first };
	struct stat info;
	int ret;

	input->notices = notices;
	ret = open_stream(input, path, raw, &info, err);
	if (ret)
		return ret;
	head.size = fread(first, 1, sizeof(first), input->stream);
	if (ferror(input->stream))
		return failure(err, errno, "cannot read %s: %m", input->name);
	ret = raw ? 0 : check_magic(input, head, err);
	if (ret)
		return ret;

	input->offset = PERFDATA_PIPE_HEADER_SIZE;
	if (S_ISREG(info.st_mode)) {
		input->modified = info.st_mtime;
		ret = map_fd(fileno(input->stream), &input->map);
	} else if (input->file.pipe && !input->whole) {
		/* Lets the writer run on while a batch is decoded. Only speed depends on it. */
		fcntl(fileno(input->stream), F_SETPIPE_SZ, PIPE_SIZE);
		input->live = true;
	} else {
		ret = map_stream(input->stream, head, &input->map);
	}
	if (ret)
		return failure(err, -ret, "cannot read %s: %s", input->name, strerror(-ret));
	return raw || input->live ? 0 : start_mapped(input, err);
}

int input_reopen(struct input *input, const struct input *first, struct error *err)
{
	input->name = first->name;
	input->map = first->map;
	input->notices = first->notices;
	input->file.pipe = first->file.pipe;
	return start_mapped(input, err);
}

void input_close(struct input *input)
{
	if (input->stream && input->stream != stdin)
		fclose(input->stream);
	if (input->stream)
		unmap(&input->map);
	perfdata_free(&input->file);
	ZSTD_freeDCtx(input->zstd);
	free(input->payload);
	free(input->packed_copy);
	free(input->unpacked);
}

bool input_ready(const struct input *input)
{
	struct pollfd wanted = { .fd = fileno(input->stream), .events = POLLIN };

	return poll(&wanted, 1, 0) > 0;
}

void *input_take_payload(struct input *input)
{
	void *payload = input->payload;

	input->payload = NULL;
	return payload;
}

static u16 size_in_header(const u8 *header)
{
	return load16(header + offsetof(struct perf_event_header, size));
}

static u64 payload_size(struct bytes record)
{
	struct reader reader = reader_of(bytes_from(record, HEADER_SIZE));

	switch (load32(record.data)) {
	case RECORD_AUXTRACE:
		return read_u64(&reader);
	case RECORD_TRACING_DATA:
		return roundup((u64)read_u32(&reader), sizeof(u64));
	default:
		return 0;
	}
}

/* Makes a record of bytes anywhere, copying them unless they are aligned. */
static void set_record(struct input *input, struct input_record *record, struct bytes bytes)
{
	if ((uintptr_t)bytes.data % sizeof(u64))
		bytes.data = memcpy(input->record, bytes.data, bytes.size);
	*record = (struct input_record){ .header = (const void *)bytes.data,
					 .bytes = bytes,
					 .offset = input->offset };
}

/* No data unless @reader has a whole record next. */
static struct bytes peek_record(const struct reader *reader)
{
	if (reader->left < HEADER_SIZE || size_in_header(reader->at) < HEADER_SIZE)
		return (struct bytes){};
	return bytes_part((struct bytes){ reader->at, reader->left }, 0,
			  size_in_header(reader->at));
}

static void report_cut(struct input *input)
{
	notice_damage(input->notices, "%s ends within the record at offset %#" PRIx64, input->name,
		      input->offset);
}

/* Recorders end each round with a record that is always the same: a place to start again. */
static bool skip_damage(struct input *input, size_t from)
{
	const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, HEADER_SIZE };
	struct reader *rest = &input->rest;
	const u8 *next = memmem(rest->at + from, rest->left - from, &round, sizeof(round));

	if (!next)
		return false;
	notice_damage(input->notices,
		      "%s is damaged at offset %#" PRIx64 ": %td bytes were skipped", input->name,
		      input->offset, next - rest->at);
	input->offset += read_bytes(rest, next - rest->at).size;
	return true;
}

static int next_mapped(struct input *input, struct input_record *record)
{
	struct reader *rest = &input->rest;

	while (rest->left) {
		struct bytes bytes = peek_record(rest);
		bool typed = bytes.data && load32(bytes.data) - 1 < UINT8_MAX;
		u64 payload = typed ? payload_size(bytes) : 0;

		if (!typed || payload > rest->left - bytes.size) {
			if (skip_damage(input, 1))
				continue;
			report_cut(input);
			if (!typed)
				break;
			payload = rest->left - bytes.size;
		}
		set_record(input, record, read_bytes(rest, bytes.size));
		record->payload = read_bytes(rest, payload);
		input->offset += bytes.size + payload;
		return 1;
	}
	return 0;
}

/* Grows with what arrives, so that a damaged size takes no memory. */
static int read_payload(struct input *input, u64 size, struct bytes *payload, struct error *err)
{
	size_t room = 0, got = 0;

	while (got == room && got < size) {
		u8 *grown;

		room = MIN(size, MAX(2 * room, 4 * (size_t)PIPE_SIZE));
		grown = realloc(input->payload, room);
		if (!grown)
			return no_memory(err);
		input->payload = grown;
		got += fread(grown + got, 1, room - got, input->stream);
	}
	*payload = (struct bytes){ input->payload, got };
	if (got < size)
		report_cut(input);
	return 0;
}

static int next_live(struct input *input, struct input_record *record, struct error *err)
{
	u8 *at = (u8 *)input->record;
	size_t got = fread(at, 1, HEADER_SIZE, input->stream);
	struct bytes bytes = { at, got == HEADER_SIZE ? size_in_header(at) : HEADER_SIZE };
	int ret;

	free(input_take_payload(input));
	if (bytes.size > HEADER_SIZE)
		got += fread(at + got, 1, bytes.size - got, input->stream);
	if (ferror(input->stream))
		return failure(err, errno, "cannot read %s: %m", input->name);
	if (got < bytes.size) {
		if (got)
			report_cut(input);
		return 0;
	}
	if (bytes.size < HEADER_SIZE || payload_size(bytes) > INPUT_MAX_PAYLOAD) {
		notice_damage(input->notices,
			      "%s is damaged at offset %#" PRIx64 ", and read up to there",
			      input->name, input->offset);
		return 0;
	}
	set_record(input, record, bytes);
	ret = read_payload(input, payload_size(bytes), &record->payload, err);
	input->offset += bytes.size + record->payload.size;
	return ret ?: 1;
}

static int start_unpacking(struct input *input, const struct input_record *record,
			   struct error *err)
{
	struct reader reader = reader_of(bytes_from(record->bytes, HEADER_SIZE));
	u64 size = record->header->type == RECORD_COMPRESSED2 ? read_u64(&reader) : reader.left;
	struct bytes packed = read_bytes(&reader, size);

	if (!input->zstd) {
		input->zstd = ZSTD_createDCtx();
		input->allowance = INPUT_EXPANSION_ALLOWANCE;
		input->packed_copy = malloc(MAX_RECORD);
		input->unpacked = malloc(UNPACKED_ROOM);
	}
	if (!input->zstd || !input->packed_copy || !input->unpacked)
		return no_memory(err);
	if (packed.size)
		memcpy(input->packed_copy, packed.data, packed.size);
	input->packed = (ZSTD_inBuffer){ input->packed_copy, packed.size, 0 };
	input->allowance += packed.size * INPUT_MAX_EXPANSION;
	return 0;
}

static void drop_packed(struct input *input, const char *why)
{
	notice_damage(input->notices, "%s: the compressed records before offset %#" PRIx64 " %s",
		      input->name, input->offset, why);
	ZSTD_DCtx_reset(input->zstd, ZSTD_reset_session_only);
	input->packed.pos = input->packed.size;
	input->unpacked_rest.left = 0;
}

/* All compressed records form one zstd stream, and the records in it straddle them. */
static bool next_unpacked(struct input *input, struct input_record *record)
{
	struct reader *rest = &input->unpacked_rest;

	while (!peek_record(rest).data) {
		ZSTD_outBuffer out = { input->unpacked, UNPACKED_ROOM, rest->left };
		size_t status, fresh, before = input->packed.pos;

		if (rest->left)
			memmove(input->unpacked, rest->at, rest->left);
		status = ZSTD_decompressStream(input->zstd, &out, &input->packed);
		fresh = out.pos - rest->left;
		*rest = reader_of((struct bytes){ input->unpacked, out.pos });
		if (ZSTD_isError(status) ||
		    (rest->left >= HEADER_SIZE && size_in_header(rest->at) < HEADER_SIZE)) {
			drop_packed(input, "are damaged");
			return false;
		}
		if (fresh > input->allowance) {
			drop_packed(input, "grow past the limit, and are left out");
			return false;
		}
		input->allowance -= fresh;
		if (!fresh && input->packed.pos == before)
			return false;
	}
	set_record(input, record, read_bytes(rest, peek_record(rest).size));
	return true;
}

int input_next(struct input *input, struct input_record *record, struct error *err)
{
	struct error cause;
	int ret;

	while (!input->packed.src || !next_unpacked(input, record)) {
		input->packed.src = NULL;
		ret = input->live ? next_live(input, record, err) : next_mapped(input, record);
		if (ret <= 0)
			return ret;
		if (record->header->type != RECORD_COMPRESSED &&
		    record->header->type != RECORD_COMPRESSED2)
			break;
		ret = start_unpacking(input, record, err);
		if (ret)
			return ret;
	}
	if (record->header->type < RECORD_USER_FIRST) {
		perfdata_sort_ids(&input->file);
		return 1;
	}
	ret = perfdata_describe(&input->file, record->bytes, record->payload, input->notices,
				&cause);
	if (ret == -EINVAL)
		notice_damage(input->notices, "%s, offset %#" PRIx64 ": %s", input->name,
			      record->offset, cause.text);
	else if (ret < 0)
		return failure(err, -ret, "%s, offset %#" PRIx64 ": %s", input->name,
			       record->offset, cause.text);
	return 1;
}
