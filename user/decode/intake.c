// SPDX-License-Identifier: MIT
#include "decode/intake.h"

#include <inttypes.h>

#include "base/size.h"
#include "image/jitdump.h"

#define LIVE_BATCH (8 * MIB)
/* How far into a pipe trace that lags is expected, after the sideband of its time. */
#define MAX_LAG (32 * MIB)

static void list_build_id(struct images *images, struct bytes bytes)
{
	struct reader reader = reader_of(bytes);
	struct record_build_id record;
	const char *path;
	int mode;

	read_into(&reader, &record, sizeof(record));
	path = read_string(&reader);
	mode = record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (!path || (mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER))
		return;
	if (!(record.header.misc & RECORD_MISC_BUILD_ID_SIZE))
		record.build_id_size = BUILD_ID_MAX;
	images_list_id(images, path, build_id_of(record.build_id, record.build_id_size));
	/* The kernel is listed under its own name, or that of the vmlinux that perf found. */
	if (mode == PERF_RECORD_MISC_KERNEL &&
	    (!strcmp(path, KERNEL_NAME) || !strncmp(basename(path), "vmlinux", strlen("vmlinux"))))
		images->kernel->image->id = images_listed_id(images, path);
}

static void take_features(struct intake *intake)
{
	const struct perfdata *file = &intake->input.file;
	struct images *images = intake->recording->images;
	struct reader ids = reader_of(file->features[FEATURE_BUILD_ID]);

	while (ids.left >= sizeof(struct record_build_id)) {
		u16 size = load16(ids.at + offsetof(struct perf_event_header, size));

		list_build_id(images, read_bytes(&ids, MAX(size, sizeof(struct record_build_id))));
	}
	embedded_add_section(&images->embedded, file->features[FEATURE_PTCAP], &intake->notices);
	images->release = perfdata_string(file, FEATURE_OSRELEASE);
}

static int configure(struct intake *intake, struct error *err)
{
	if (intake->configured)
		return 0;
	intake->configured = true;
	return intake_configure(intake, err);
}

static int skip_damaged(struct intake *intake, const struct input_record *record)
{
	notice_damage(&intake->notices,
		      "%s: the record of type %u at offset %#" PRIx64 " is damaged",
		      intake->input.name, record->header->type, record->offset);
	return 0;
}

static int take_trace(struct intake *intake, const struct input_record *record, struct error *err)
{
	const struct record_auxtrace *trace = (const void *)record->header;
	const struct recording *recording = intake->recording;
	int ret = configure(intake, err);

	if (ret)
		return ret;
	if (record->bytes.size < sizeof(*trace) ||
	    (trace->cpu >= PERFDATA_MAX_CPUS && trace->cpu != UINT32_MAX))
		return skip_damaged(intake, record);
	if (trace->reference && intake->input.live)
		intake->latest = MAX(intake->latest, recording_time(recording, trace->reference));
	return streams_add(&intake->streams,
			   (struct ring_id){ trace->index, (s32)trace->cpu, (s32)trace->tid },
			   (struct piece){ .data = record->payload.data,
					   .size = record->payload.size,
					   .offset = trace->offset,
					   .reference = trace->reference,
					   .memory = input_take_payload(&intake->input) },
			   err);
}

static int count_losses(struct intake *intake, const struct sideband *entry, struct error *err)
{
	const struct record_aux *aux = (const void *)entry->record;
	struct recording *recording = intake->recording;

	if (entry->record->type == PERF_RECORD_LOST)
		recording->records_lost += ((const struct record_lost *)entry->record)->lost;
	if (entry->record->type != PERF_RECORD_AUX || !(aux->flags & PERF_AUX_FLAG_TRUNCATED))
		return 0;
	if (configure(intake, err))
		return -EINVAL;
	streams_note_loss(&intake->streams, entry->cpu, entry->tid, aux->offset + aux->size);
	return 0;
}

static void release_record(const struct intake *intake, const struct sideband *entry)
{
	if (!input_maps(&intake->input, entry->record))
		free((void *)entry->record);
}

const struct event *sideband_parse(const struct perfdata *file,
				   const struct perf_event_header *record, struct sample *sample)
{
	const struct event *event = sample_event(file, record);

	return event && sample_parse(event, record, sample) && record_is_sound(record) ? event :
											 NULL;
}

static int take_sideband(struct intake *intake, const struct input_record *record,
			 struct error *err)
{
	struct waiting waiting = { .order = intake->nr_records++ };
	struct sample sample;
	const struct event *event = sideband_parse(&intake->input.file, record->header, &sample);
	const char *path;
	void *copy;

	if (!event)
		return skip_damaged(intake, record);
	if (!array_reserve(&intake->waiting, 1))
		return no_memory(err);
	waiting.entry = (struct sideband){ .record = record->header,
					   .event = event,
					   .time = sample.time,
					   .cpu = sample.cpu,
					   .pid = sample.pid,
					   .tid = sample.tid };
	if (!input_maps(&intake->input, record->header)) {
		copy = malloc(record->bytes.size);
		if (!copy)
			return no_memory(err);
		waiting.entry.record = memcpy(copy, record->bytes.data, record->bytes.size);
	}
	/* perf delivers a record with no time at once, ahead of those that still wait. */
	waiting.key = sample.time ?: intake->complete;
	intake->latest = MAX(intake->latest, sample.time);
	intake->waiting.at[intake->waiting.nr++] = waiting;

	/* A compiler's buffer reaches its jitdump at no set time. */
	path = record_mapped_path(record->header);
	intake->needs_all |= path && is_jitdump_path(path);
	return count_losses(intake, &waiting.entry, err);
}

static int take_record(struct intake *intake, const struct input_record *record, struct error *err)
{
	struct images *images = intake->recording->images;
	u32 type = record->header->type;

	if (is_kernel_record(record->header))
		return take_sideband(intake, record, err);
	if (type == RECORD_AUXTRACE)
		return take_trace(intake, record, err);
	if (type == RECORD_FINISHED_ROUND) {
		intake->complete = intake->latest_last_round;
		intake->latest_last_round = intake->latest;
	} else if (type == RECORD_BUILD_ID) {
		list_build_id(images, record->bytes);
	} else if (type == RECORD_FINISHED_INIT) {
		embedded_add_record(&images->embedded,
				    bytes_from(record->bytes, sizeof(*record->header)),
				    &intake->notices);
	} else if (type < RECORD_USER_FIRST || type > RECORD_COMPRESSED2) {
		notice(&intake->notices,
		       "records of type %u, perhaps from a newer perf, were skipped", type);
	}
	return 0;
}

static int take_aux_sample(struct intake *intake, const struct sideband *entry, struct error *err)
{
	struct recording *recording = intake->recording;
	struct ring_id ring = { entry->cpu, entry->cpu, -1 };
	const struct event_id *id;
	struct sample sample;
	struct piece piece;

	sample_parse(entry->event, entry->record, &sample);
	if (!sample.aux.size)
		return 0;
	id = perfdata_find_id(recording->file, sample.id);
	if (id && id->queue >= 0)
		ring = (struct ring_id){ id->queue, id->cpu, id->tid };
	piece = (struct piece){
		.data = sample.aux.data,
		.size = sample.aux.size,
		.reference = entry->tsc - recording->timeless,
		.task = &timeline_thread(recording->timeline, entry->pid, entry->tid)->task,
		.time = entry->time,
	};
	if (!input_maps(&intake->input, piece.data)) {
		piece.memory = malloc(piece.size);
		if (!piece.memory)
			return no_memory(err);
		piece.data = memcpy(piece.memory, piece.data, piece.size);
	}
	return streams_add(&intake->streams, ring, piece, err);
}

/* Time never runs backwards here, even for what a pipe brings too late. */
static u64 advance(struct intake *intake, u64 time)
{
	if (time && !intake->recording->timeless)
		intake->tsc = MAX(intake->tsc,
				  MIN(recording_tsc(intake->recording, time), TSC_NEVER - 1));
	return intake->tsc;
}

static void apply_changes(struct intake *intake, u64 time)
{
	const struct change *change;

	while ((change = changes_take(&intake->changes, time)))
		change_apply(&intake->changes, change, advance(intake, change->time));
}

static int deliver(struct intake *intake, struct sideband *entry, struct error *err)
{
	struct recording *recording = intake->recording;

	if (entry->time)
		apply_changes(intake, entry->time - 1);
	intake->tsc += recording->timeless;
	entry->tsc = advance(intake, entry->time);
	timeline_apply(recording->timeline, entry);
	if (recording->aux_samples && entry->record->type == PERF_RECORD_SAMPLE)
		return take_aux_sample(intake, entry, err);
	return 0;
}

static int compare_waiting(const void *a, const void *b)
{
	const struct waiting *left = a, *right = b;

	if (left->key != right->key)
		return left->key < right->key ? -1 : 1;
	return COMPARE(left->order, right->order);
}

/* Delivers what waits, up to @time. */
static int flush(struct intake *intake, u64 time, struct error *err)
{
	struct recording *recording = intake->recording;
	struct waiting *waiting = intake->waiting.at;
	size_t due = 0, first = recording->sideband.nr;
	int ret = 0;

	if (intake->waiting.nr)
		qsort(waiting, intake->waiting.nr, sizeof(*waiting), compare_waiting);
	while (due < intake->waiting.nr && waiting[due].key <= time)
		due++;
	if (!array_reserve(&recording->sideband, due))
		return no_memory(err);
	for (size_t i = 0; i < due; i++) {
		recording->sideband.at[recording->sideband.nr++] = waiting[i].entry;
		if (intake->needs_all)
			changes_add_jitdump(&intake->changes, &waiting[i].entry);
	}
	intake->waiting.nr -= due;
	if (due)
		memmove(waiting, waiting + due, intake->waiting.nr * sizeof(*waiting));

	changes_update(&intake->changes);
	for (size_t i = first; !ret && i < recording->sideband.nr; i++)
		ret = deliver(intake, &recording->sideband.at[i], err);
	apply_changes(intake, time);
	for (size_t i = 0; i < recording->streams.nr; i++)
		timeline_thread(recording->timeline, -1, recording->streams.at[i]->tid);
	recording->timeline->kernel.batch++;
	if (!ret && (recording->images->arena.failed || recording->images->embedded.arena.failed))
		return no_memory(err);
	return ret;
}

/* With no time to go by, perf decodes a stream when its thread exits, or else at the very end. */
static void place_timeless(struct intake *intake, struct stream *stream)
{
	const struct thread *thread =
		thread_of(recording_task(intake->recording, stream->tid, TSC_NEVER));
	bool exits = stream->tid != -1 && thread->exited;

	for (size_t i = 0; i < stream->pieces.nr; i++) {
		struct piece *piece = &stream->pieces.at[i];

		if (piece->task)
			continue;
		piece->reference = exits ? thread->exited - 1 : intake->tsc;
		piece->time = exits ? thread->exit_time : 0;
	}
}

static int finish(struct intake *intake, struct error *err)
{
	struct recording *recording = intake->recording;
	int ret = configure(intake, err);

	if (!recording->horizon)
		take_features(intake);
	ret = ret ?: flush(intake, UINT64_MAX, err);
	if (!recording->horizon)
		streams_sort(&intake->streams);
	for (size_t i = 0; recording->timeless && i < recording->streams.nr; i++)
		place_timeless(intake, recording->streams.at[i]);
	if (!ret) {
		free(intake->waiting.at);
		intake->waiting.at = NULL;
	}
	recording->horizon = TSC_NEVER;
	recording->ended = true;
	return ret;
}

/*
 * Our module lets the recorder empty the trace rings in every round. The kernel's driver only hands
 * over a CPU's trace when the ring has filled somewhat, or the task has left the CPU.
 */
static bool trace_lags(const struct intake *intake)
{
	const char *version = perfdata_string(&intake->input.file, FEATURE_VERSION) ?: "";

	return strncmp(version, VERSION_PREFIX, strlen(VERSION_PREFIX)) != 0 ||
	       strstr(version, VERSION_KERNEL_DRIVER);
}

/* The time up to which a pipe is complete, or 0 for no news. */
static u64 complete_time(struct intake *intake)
{
	u64 time = intake->complete_at_mark;

	if (!intake->configured || intake->needs_all || intake->recording->timeless)
		return 0;
	if (!trace_lags(intake))
		return intake->complete;
	if (intake->input.offset - intake->mark_offset < MAX_LAG)
		return 0;
	intake->mark_offset = intake->input.offset;
	intake->complete_at_mark = intake->complete;
	return time;
}

int intake_read(struct intake *intake, struct error *err)
{
	struct recording *recording = intake->recording;
	u64 start = intake->input.offset, time = 0;
	struct input_record record;
	int ret;

	for (;;) {
		ret = input_next(&intake->input, &record, err);
		if (ret <= 0)
			return ret ?: finish(intake, err);
		ret = take_record(intake, &record, err);
		if (ret)
			return ret;
		if (!intake->input.live || record.header->type != RECORD_FINISHED_ROUND)
			continue;
		time = intake->needs_all ? 0 : complete_time(intake) ?: time;
		if (time && recording_tsc(recording, time) > recording->horizon &&
		    (intake->input.offset - start > LIVE_BATCH || !input_ready(&intake->input)))
			break;
	}
	if (!recording->horizon)
		take_features(intake);
	ret = flush(intake, time, err);
	recording->horizon = advance(intake, time);
	return ret;
}

void recording_release_sideband(struct recording *recording, size_t count)
{
	struct sideband *entries = recording->sideband.at;

	if (!count)
		return;
	/* Trace that comes later still than expected is out of order, but finds its task. */
	if (!trace_lags(recording->intake))
		timeline_forget(recording->timeline, entries[count - 1].tsc);
	for (size_t i = 0; i < count; i++)
		release_record(recording->intake, &entries[i]);
	recording->sideband.nr -= count;
	memmove(entries, entries + count, recording->sideband.nr * sizeof(*entries));
}

void intake_free(struct intake *intake)
{
	struct recording *recording = intake->recording;

	for (size_t i = 0; i < recording->sideband.nr; i++)
		release_record(intake, &recording->sideband.at[i]);
	for (size_t i = 0; i < intake->waiting.nr; i++)
		release_record(intake, &intake->waiting.at[i].entry);
	free(recording->sideband.at);
	free(intake->waiting.at);
	free(intake->changes.waiting.at);
	streams_free(&intake->streams);
	input_close(&intake->input);
	notices_free(&intake->notices);
}
