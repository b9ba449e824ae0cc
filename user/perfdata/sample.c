// SPDX-License-Identifier: MIT
#include "perfdata/sample.h"

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define FIELDS_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define BRANCH_COUNTERS (1ULL << 19) /* PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8 */

static size_t words(u64 mask)
{
	return __builtin_popcountll(mask) * sizeof(u64);
}

static struct bytes content_of(const struct perf_event_header *record)
{
	return (struct bytes){ (const u8 *)(record + 1), record->size - sizeof(*record) };
}

static u64 read_if(struct reader *reader, u64 present, u64 otherwise)
{
	return present ? read_u64(reader) : otherwise;
}

/* From TID to CPU, samples and trailers differ only in that trailers have no ADDR. */
static void read_identity(struct reader *reader, u64 type, struct sample *sample)
{
	u64 thread = read_if(reader, type & PERF_SAMPLE_TID, UINT64_MAX);

	sample->pid = (s32)thread;
	sample->tid = (s32)(thread >> 32);
	sample->time = read_if(reader, type & PERF_SAMPLE_TIME, 0);
	sample->addr = read_if(reader, type & PERF_SAMPLE_ADDR, 0);
	sample->id = read_if(reader, type & PERF_SAMPLE_ID, sample->id);
	read_if(reader, type & PERF_SAMPLE_STREAM_ID, 0);
	sample->cpu = (s32)read_if(reader, type & PERF_SAMPLE_CPU, UINT64_MAX);
}

static void skip_counters(struct reader *reader, u64 format)
{
	u64 nr = read_if(reader, format & PERF_FORMAT_GROUP, 1);

	read_bytes(reader, words(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
					   PERF_FORMAT_TOTAL_TIME_RUNNING)));
	read_array(reader, nr, sizeof(u64) + words(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

static struct bytes read_branches(struct reader *reader, u64 format)
{
	u64 nr = read_u64(reader);
	struct bytes branches;

	read_if(reader, format & PERF_SAMPLE_BRANCH_HW_INDEX, 0);
	branches = read_array(reader, nr, sizeof(struct perf_branch_entry));
	if (format & BRANCH_COUNTERS)
		read_array(reader, nr, sizeof(u64));
	return branches;
}

static void skip_registers(struct reader *reader, u64 present, u64 mask)
{
	if (read_if(reader, present, PERF_SAMPLE_REGS_ABI_NONE) != PERF_SAMPLE_REGS_ABI_NONE)
		read_bytes(reader, words(mask));
}

static void read_sample(struct reader *reader, const struct perf_event_attr *attr,
			struct sample *sample)
{
	u64 type = attr->sample_type;

	sample->id = read_if(reader, type & PERF_SAMPLE_IDENTIFIER, 0);
	sample->ip = read_if(reader, type & PERF_SAMPLE_IP, 0);
	read_identity(reader, type, sample);
	sample->period = read_if(reader, type & PERF_SAMPLE_PERIOD, sample->period);
	if (type & PERF_SAMPLE_READ)
		skip_counters(reader, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		sample->callchain = read_array(reader, read_u64(reader), sizeof(u64));
	if (type & PERF_SAMPLE_RAW)
		sample->raw = read_bytes(reader, read_u32(reader));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		sample->branches = read_branches(reader, attr->branch_sample_type);
	skip_registers(reader, type & PERF_SAMPLE_REGS_USER, attr->sample_regs_user);
	if (type & PERF_SAMPLE_STACK_USER && read_bytes(reader, read_u64(reader)).size)
		read_u64(reader);
	sample->weight = read_if(reader, type & PERF_SAMPLE_WEIGHT_TYPE, 0);
	read_bytes(reader, words(type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)));
	skip_registers(reader, type & PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr);
	sample->physical_address = read_if(reader, type & PERF_SAMPLE_PHYS_ADDR, 0);
	read_bytes(reader, words(type & (PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
					 PERF_SAMPLE_CODE_PAGE_SIZE)));
	if (type & PERF_SAMPLE_AUX)
		sample->aux = read_bytes(reader, read_u64(reader));
}

bool sample_parse(const struct event *event, const struct perf_event_header *record,
		  struct sample *sample)
{
	u64 trailer = event->attr.sample_id_all ? event->attr.sample_type & TRAILER_FIELDS : 0;
	struct reader reader = reader_of(content_of(record));

	*sample = (struct sample){ .period = event->attr.sample_period };
	if (record->type == PERF_RECORD_SAMPLE) {
		read_sample(&reader, &event->attr, sample);
	} else {
		sample->body = read_bytes(&reader, reader.left - words(trailer));
		read_identity(&reader, trailer, sample);
		sample->id = read_if(&reader, trailer & PERF_SAMPLE_IDENTIFIER, sample->id);
	}
	if (sample->time == UINT64_MAX)
		sample->time = 0;
	return !reader.overrun;
}

/* The events of one file all keep the id in the same place. */
const struct event *sample_event(const struct perfdata *file,
				 const struct perf_event_header *record)
{
	const struct event *first = file->events.nr ? file->events.at[0] : NULL;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	struct bytes content = content_of(record), id;
	const struct event_id *found;
	u64 type, offset;

	if (file->events.nr < 2 || (!is_sample && !first->attr.sample_id_all))
		return first;
	type = first->attr.sample_type;
	if (type & PERF_SAMPLE_IDENTIFIER)
		offset = is_sample ? 0 : content.size - sizeof(u64);
	else if (type & PERF_SAMPLE_ID)
		offset = is_sample ? words(type & FIELDS_BEFORE_ID) :
				     content.size - sizeof(u64) - words(type & FIELDS_AFTER_ID);
	else
		return first;

	id = bytes_part(content, offset, sizeof(u64));
	/* Records that the recorder made up have no id. */
	if (!id.data || !load64(id.data))
		return first;
	found = perfdata_find_id(file, load64(id.data));
	if (found)
		return found->event;
	return is_sample ? NULL : first;
}
