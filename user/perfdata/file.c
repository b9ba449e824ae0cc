// SPDX-License-Identifier: MIT
#include "perfdata/file.h"

#include <inttypes.h>

#define EVENT_UPDATE_NAME 2

const char *read_feature_string(struct reader *reader)
{
	return bytes_string(read_bytes(reader, read_u32(reader)));
}

const char *perfdata_string(const struct perfdata *file, enum feature feature)
{
	struct reader reader = reader_of(file->features[feature]);

	return read_feature_string(&reader);
}

static int compare_ids(const void *a, const void *b)
{
	const struct event_id *left = a, *right = b;

	return COMPARE(left->id, right->id);
}

void perfdata_sort_ids(struct perfdata *file)
{
	if (!file->ids_sorted && file->ids.nr)
		qsort(file->ids.at, file->ids.nr, sizeof(*file->ids.at), compare_ids);
	file->ids_sorted = true;
}

static struct event_id *find_id(const struct perfdata *file, u64 id)
{
	struct event_id key = { .id = id };

	return file->ids.nr ? bsearch(&key, file->ids.at, file->ids.nr, sizeof(key), compare_ids) :
			      NULL;
}

const struct event_id *perfdata_find_id(const struct perfdata *file, u64 id)
{
	return find_id(file, id);
}

static int add_event(struct perfdata *file, struct bytes attr, struct bytes ids,
		     struct notices *notices, struct error *err)
{
	size_t nr = ids.size / sizeof(u64);
	struct event *event;

	if (file->events.nr == PERFDATA_MAX_EVENTS || nr > PERFDATA_MAX_IDS - file->ids.nr)
		return failure(err, E2BIG, "over the limit of %d events or %d event ids",
			       PERFDATA_MAX_EVENTS, PERFDATA_MAX_IDS);
	event = arena_new(&file->copies, (struct event){ .index = file->events.nr });
	if (!event || !array_push(&file->events, event) || !array_reserve(&event->ids, nr) ||
	    !array_reserve(&file->ids, nr))
		return no_memory(err);

	memcpy(&event->attr, attr.data, MIN(attr.size, sizeof(event->attr)));
	if (attr.size > sizeof(event->attr))
		notice(notices,
		       "event attributes have %zu bytes, from a newer perf; those past %zu are ignored",
		       attr.size, sizeof(event->attr));
	for (size_t i = 0; i < nr; i++) {
		u64 id = load64(ids.data + i * sizeof(u64));

		event->ids.at[event->ids.nr++] = id;
		file->ids.at[file->ids.nr++] = (struct event_id){ id, event, -1, -1, -1 };
	}
	file->ids_sorted = false;
	return 0;
}

static void name_event(struct perfdata *file, u64 id, u32 index, const char *name)
{
	const struct event_id *found;

	perfdata_sort_ids(file);
	found = find_id(file, id);
	if (found)
		index = found->event->index;
	if (name && index < file->events.nr)
		file->events.at[index]->name = arena_printf(&file->copies, "%s", name);
}

static void name_events(struct perfdata *file)
{
	struct reader reader = reader_of(file->features[FEATURE_EVENT_DESC]);
	u32 nr = read_u32(&reader), attr_size = read_u32(&reader);

	for (u32 i = 0; i < nr && !reader.overrun; i++) {
		struct reader ids;
		const char *name;
		u32 nr_ids;

		read_bytes(&reader, attr_size);
		nr_ids = read_u32(&reader);
		name = read_feature_string(&reader);
		ids = reader_of(read_array(&reader, nr_ids, sizeof(u64)));
		name_event(file, read_u64(&ids), i, name);
	}
}

static int parse_events(struct perfdata *file, struct bytes bytes, struct notices *notices,
			struct error *err)
{
	const struct file_header *header = &file->header;
	struct reader reader =
		reader_of(bytes_part(bytes, header->attrs.offset, header->attrs.size));
	int ret = 0;

	if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
	    reader.left < header->attr_size)
		return failure(err, EINVAL, "the events at offset %#" PRIx64 " are cut or damaged",
			       header->attrs.offset);
	while (!ret && reader.left >= header->attr_size) {
		struct bytes attr =
			read_bytes(&reader, header->attr_size - sizeof(struct file_section));
		struct file_section ids;

		read_into(&reader, &ids, sizeof(ids));
		ret = add_event(file, attr, bytes_part(bytes, ids.offset, ids.size), notices, err);
	}
	return ret;
}

/* Returns whether all were there. */
static bool parse_features(struct perfdata *file, struct bytes bytes, u64 table)
{
	struct reader reader = reader_of(bytes_from(bytes, table));
	bool whole = true;

	for (int bit = 0; bit < PERFDATA_FEATURE_BITS; bit++) {
		struct file_section section;

		if (!(file->header.features[bit / 64] >> bit % 64 & 1))
			continue;
		if (!read_into(&reader, &section, sizeof(section)))
			return false;
		file->features[bit] = bytes_part(bytes, section.offset, section.size);
		if (file->features[bit].data)
			continue;
		whole = false;
		/* Ours is a list, of use as far as it goes. */
		if (bit == FEATURE_PTCAP)
			file->features[bit] = bytes_from(bytes, section.offset);
	}
	return whole;
}

int perfdata_parse(struct perfdata *file, const char *name, struct bytes bytes, struct bytes *data,
		   struct notices *notices, struct error *err)
{
	const struct file_section *section = &file->header.data;
	struct reader reader = reader_of(bytes);
	struct error cause;

	if (!read_into(&reader, &file->header, sizeof(file->header)))
		return failure(err, EINVAL, "%s is cut short at offset %#zx, within its header",
			       name, bytes.size);
	if (parse_events(file, bytes, notices, &cause))
		return failure(err, EINVAL, "%s: %s", name, cause.text);

	*data = bytes_part(bytes, section->offset, section->size);
	if (!section->size) {
		notice_damage(notices, "%s was never finished, so it is read as far as it goes",
			      name);
	} else if (!data->data) {
		notice_damage(notices, "%s is cut short at offset %#zx, and is read up to there",
			      name, bytes.size);
	} else {
		if (!parse_features(file, bytes, section->offset + section->size))
			notice_damage(
				notices,
				"%s is cut or damaged after its records, which end at offset %#" PRIx64
				": build-ids and embedded code may be missing",
				name, section->offset + section->size);
		name_events(file);
		return 0;
	}
	*data = bytes_from(bytes, section->offset);
	return 0;
}

static void take_id_index(struct perfdata *file, struct reader *reader)
{
	struct id_index_entry entry;

	perfdata_sort_ids(file);
	for (u64 nr = read_u64(reader); nr && read_into(reader, &entry, sizeof(entry)); nr--) {
		struct event_id *id = find_id(file, entry.id);

		if (id)
			*id = (struct event_id){ id->id, id->event, (s32)entry.index,
						 (s32)entry.cpu, (s32)entry.tid };
	}
}

static struct bytes keep(struct perfdata *file, struct bytes bytes)
{
	const u8 *copy = bytes.data ? arena_copy(&file->copies, bytes.data, bytes.size) : NULL;

	return (struct bytes){ copy, copy ? bytes.size : 0 };
}

static void take_feature(struct perfdata *file, u64 feature, struct bytes content)
{
	if (feature >= PERFDATA_FEATURE_BITS || file->features[feature].data)
		return;
	file->features[feature] = keep(file, content);
	if (feature == FEATURE_EVENT_DESC)
		name_events(file);
}

int perfdata_describe(struct perfdata *file, struct bytes record, struct bytes payload,
		      struct notices *notices, struct error *err)
{
	struct reader reader = reader_of(bytes_from(record, sizeof(struct perf_event_header)));
	struct bytes attr;
	u64 word;

	switch (load32(record.data)) {
	case RECORD_ATTR:
		word = reader.left >= PERF_ATTR_SIZE_VER0 ? load32(reader.at + sizeof(u32)) : 0;
		attr = read_bytes(&reader, MAX(word, PERF_ATTR_SIZE_VER0));
		if (!attr.data)
			return failure(err, EINVAL, "an event's attributes are damaged");
		return add_event(file, attr, read_bytes(&reader, reader.left), notices, err);
	case RECORD_TRACING_DATA:
		take_feature(file, FEATURE_TRACING_DATA, payload);
		break;
	case RECORD_FEATURE:
		word = read_u64(&reader);
		take_feature(file, word, read_bytes(&reader, reader.left));
		break;
	case RECORD_ID_INDEX:
		take_id_index(file, &reader);
		break;
	case RECORD_EVENT_UPDATE:
		if (read_u64(&reader) != EVENT_UPDATE_NAME)
			break;
		word = read_u64(&reader);
		name_event(file, word, UINT32_MAX, read_string(&reader));
		break;
	case RECORD_AUXTRACE_INFO:
		if (!file->pt_info.data && read_u32(&reader) == AUXTRACE_INTEL_PT)
			file->pt_info = keep(file, record);
		break;
	default:
		return 1;
	}
	return file->copies.failed ? no_memory(err) : 0;
}

void perfdata_free(struct perfdata *file)
{
	for (size_t i = 0; i < file->events.nr; i++)
		free(file->events.at[i]->ids.at);
	free(file->events.at);
	free(file->ids.at);
	arena_free(&file->copies);
}
