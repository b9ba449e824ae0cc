// SPDX-License-Identifier: MIT
#include "decode/merge.h"

#include "decode/troubles.h"

void merge_free(struct merge *merge)
{
	for (size_t i = 0; i < merge->tracks.nr; i++) {
		chunk_free(merge->tracks.at[i].chunk);
		chunk_free(merge->tracks.at[i].spent);
	}
	free(merge->tracks.at);
	free(merge->heap.at);
	pt_flow_free(&merge->scratch);
}

static bool follows_switches(const struct merge *merge)
{
	return merge->recording->switch_address;
}

static bool wanted(const struct merge *merge, enum pt_event_type type)
{
	return merge->wants->events & 1U << type;
}

static void raise_marks(struct pt_flow *flow, size_t first, u64 floor)
{
	for (size_t i = first; i < flow->marks.nr && flow->marks.at[i].tsc < floor; i++)
		flow->marks.at[i].tsc = floor;
}

/* Periods and cycles need the trace's clock even where it orders nothing. */
static void hide_times(struct chunk *chunk)
{
	for (size_t i = 0; i < chunk->pt.flow.marks.nr; i++)
		chunk->pt.flow.marks.at[i].tsc = chunk->pt.tsc;
}

static void place_psbs(struct chunk *chunk)
{
	for (size_t i = 0; i < chunk->pt.flow.events.nr; i++) {
		struct pt_event *event = &chunk->pt.flow.events.at[i];

		if (event->type == PT_EVENT_PSB)
			event->payload = chunk_offset(chunk, event->payload - chunk->pt.offset);
	}
}

static void add_totals(struct merge *merge, const struct chunk *chunk)
{
	const struct decode_options *options = merge->supply->options;
	struct totals *totals = merge->totals;

	totals->trace_bytes += chunk->pt.size;
	totals->skipped_bytes += chunk->pt.lost_bytes;
	totals->instructions += chunk->pt.instructions;
	totals->branches += chunk->pt.branches;
	if (options->progress)
		options->progress(options->context, totals->trace_bytes, merge->total_bytes);
}

/* A log among the results waits for those before it, which other threads may be writing. */
static int await_output(struct merge *merge, bool for_error)
{
	const struct log_options *log = &merge->supply->options->log;

	if (!log->shares_output || (log->errors_only && !for_error))
		return 0;
	return delivery_drain(merge->delivery);
}

/* Gives the track its next chunk, if there is one. */
static int load(struct merge *merge, struct track *track)
{
	int ret = supply_take(merge->supply, track->slice.stream->index, &track->chunk);
	struct chunk *chunk = track->chunk;
	struct sampler sampler = track->sampler;

	if (!chunk)
		return ret;
	if (merge->wants->period_unit && !merge->supply->code.rules->quick &&
	    !sampler_apply(&sampler, merge->wants, merge->supply->code.edges, &chunk->pt.flow,
			   chunk->pt.instructions, &merge->scratch))
		return -ENOMEM;
	if (!merge->recording->timeless)
		raise_marks(&chunk->pt.flow, 0, track->floor);
	else if (chunk->pt.timed)
		hide_times(chunk);
	if (chunk->seams.nr)
		place_psbs(chunk);
	track->slice.flow = &chunk->pt.flow;
	track->slice.stretch = chunk->stretch;
	track->slice.time = chunk->time;

	/* A chunk that was open comes again, longer, and goes on from the same place. */
	track->mark = MIN(track->mark, chunk->pt.flow.marks.nr - 2);
	track->edge = MIN(track->edge, chunk->pt.flow.edges.nr);
	if (chunk->pt.open)
		return 0;
	track->sampler = sampler;
	if (chunk->borrowed)
		return 0;
	add_totals(merge, chunk);
	if (!merge->log)
		return 0;
	return await_output(merge, false) ?: log_chunk(merge->log, chunk, merge->err);
}

static int unload(struct merge *merge, struct track *track)
{
	struct chunk *chunk = track->chunk;
	const struct pt_flow *flow = &chunk->pt.flow;

	track->floor = flow->marks.at[flow->marks.nr - 2].tsc;
	track->mark = track->event = track->edge = 0;
	track->chunk = NULL;
	if (merge->log) {
		struct chunk *older = track->spent;

		track->spent = chunk;
		chunk = older;
	}
	return chunk ? delivery_release(merge->delivery, chunk) : 0;
}

static int enqueue(struct merge *merge, struct track *track)
{
	u64 tsc = track->chunk->pt.flow.marks.at[track->mark].tsc;

	track->queued = true;
	return heap_push(&merge->heap, tsc, track - merge->tracks.at) ? 0 : -ENOMEM;
}

static int deliver_error(struct merge *merge, const struct track *track, struct slice *slice)
{
	int ret = troubles_add(merge->totals, merge->supply->options, slice);

	if (!ret && merge->log && !slice->repeated)
		ret = await_output(merge, true) ?:
			      log_error(merge->log, slice, track ? track->chunk : NULL,
					track ? track->spent : NULL, merge->err);
	if (!ret && wanted(merge, PT_EVENT_ERROR))
		ret = delivery_add(merge->delivery, slice);
	return ret;
}

static void enter_space(struct merge *merge, struct track *track, const struct pt_event *event)
{
	track->slice.view = view_of(event->space);
	if (track->chunk->task)
		track->slice.task = track->chunk->task;
	else if (!follows_switches(merge))
		track->slice.task =
			recording_current(merge->recording, track->slice.stream, event->ip, NULL);
}

static void pass_switch_point(struct track *track, const struct pt_event *event)
{
	switches_point(&track->switches, event->payload);
	track->slice.task = track->switches.current;
}

static int take_event(struct merge *merge, struct track *track, const struct pt_event *event)
{
	struct slice slice = track->slice;

	slice.type = SLICE_EVENT;
	slice.event = event;
	slice.mark = &slice.flow->marks.at[event->mark];
	slice.begin = slice.end = slice.mark->edge;

	switch (event->type) {
	case PT_EVENT_SPACE:
		enter_space(merge, track, event);
		return 0;
	case PT_EVENT_SWITCH:
		pass_switch_point(track, event);
		return 0;
	case PT_EVENT_CBR:
		/* Every chunk starts by reporting it. */
		if (track->ratio == (u8)event->payload)
			return 0;
		track->ratio = event->payload;
		break;
	case PT_EVENT_PSB:
		slice.opens =
			track->chunk->first && event->payload == chunk_offset(track->chunk, 0);
		break;
	case PT_EVENT_GUEST:
		merge->totals->guest_spans += !merge->muted;
		break;
	default:
		break;
	}
	if (merge->muted)
		return 0;
	if (event->type == PT_EVENT_ERROR)
		return deliver_error(merge, track, &slice);
	return wanted(merge, event->type) ? delivery_add(merge->delivery, &slice) : 0;
}

static int take_edges(struct merge *merge, struct track *track, u32 end)
{
	struct slice *slice = &track->slice;

	if (end <= track->edge)
		return 0;
	slice->begin = track->edge;
	slice->end = track->edge = end;
	slice->mark = &slice->flow->marks.at[track->mark];
	while (slice->mark[1].edge <= slice->begin)
		slice->mark++;
	return merge->muted ? 0 : delivery_add(merge->delivery, slice);
}

static const struct pt_event *next_event(const struct track *track)
{
	const struct pt_flow *flow = track->slice.flow;

	return track->event < flow->events.nr ? &flow->events.at[track->event] : NULL;
}

/* perf reports an error as soon as it meets it, whatever its time. */
static bool must_yield(const struct track *track, u64 limit)
{
	const struct pt_event *event = next_event(track);

	return track->slice.flow->marks.at[track->mark].tsc >= limit &&
	       (!event || event->mark != track->mark || event->type != PT_EVENT_ERROR ||
		track->chunk->pt.open);
}

/* A space from past the horizon may be another when the open chunk comes again. */
static bool is_premature(const struct merge *merge, const struct track *track,
			 const struct pt_event *event)
{
	return event->type == PT_EVENT_SPACE && track->chunk->pt.open &&
	       event->ip >= merge->recording->horizon;
}

/* Delivers what the track has before @limit, and queues it again unless it must wait. */
static int run(struct merge *merge, struct track *track, u64 limit)
{
	int ret = 0;

	do {
		const struct pt_flow *flow = track->slice.flow;
		const struct pt_event *event = next_event(track);
		u32 last = flow->marks.nr - 1, stop, mark = track->mark + 1;

		if (event && event->mark <= track->mark) {
			if (is_premature(merge, track, event))
				return 0;
			track->event++;
			ret = take_event(merge, track, event);
			if (ret || track->switches.state == SWITCH_AWAITS_RECORD)
				return ret;
			event = next_event(track);
		}
		stop = event ? event->mark : last;
		while (mark < stop && flow->marks.at[mark].tsc < limit)
			mark++;
		ret = take_edges(merge, track, flow->marks.at[mark].edge);
		if (mark == last && track->chunk->pt.open) {
			track->mark = mark - 1;
			return ret;
		}
		track->mark = mark;
		if (!ret && mark == last)
			ret = unload(merge, track) ?: load(merge, track);
		if (ret || !track->chunk)
			return ret;
	} while (!must_yield(track, limit));
	return enqueue(merge, track);
}

static int run_before(struct merge *merge, u64 tsc)
{
	struct heap *heap = &merge->heap;
	int ret = 0;

	while (!ret && heap->nr && (heap->at[0].key < tsc || tsc == TSC_NEVER)) {
		struct track *track = &merge->tracks.at[heap_pop(heap)];

		track->queued = false;
		ret = run(merge, track,
			  heap->nr && heap->at[0].key < tsc ? heap->at[0].key + 1 : tsc);
	}
	return ret;
}

static struct track *track_of(const struct merge *merge, const struct sideband *record)
{
	bool per_cpu = merge->recording->per_cpu;

	if (per_cpu && (size_t)record->cpu < merge->tracks.nr &&
	    merge->tracks.at[record->cpu].slice.stream->cpu == record->cpu)
		return &merge->tracks.at[record->cpu];
	for (size_t i = 0; i < merge->tracks.nr; i++) {
		const struct stream *stream = merge->tracks.at[i].slice.stream;

		if (per_cpu ? stream->cpu == record->cpu : stream->tid == record->tid)
			return &merge->tracks.at[i];
	}
	return NULL;
}

static int resume(struct merge *merge, struct track *track, u64 tsc)
{
	if (!track->chunk)
		return 0;
	raise_marks(&track->chunk->pt.flow, track->mark, tsc);
	return enqueue(merge, track);
}

static int note_switch(struct merge *merge, const struct sideband *record)
{
	struct track *track = track_of(merge, record);
	bool waited;

	if (!track)
		return 0;
	waited = track->switches.state == SWITCH_AWAITS_RECORD;
	switches_record(&track->switches, record);
	track->slice.task = track->switches.current;
	return waited ? resume(merge, track, record->tsc) : 0;
}

static bool reports_loss(const struct sideband *record)
{
	return record->record->type == PERF_RECORD_AUX &&
	       ((const struct record_aux *)record->record)->flags & PERF_AUX_FLAG_TRUNCATED;
}

static struct slice record_slice(const struct merge *merge, const struct sideband *record)
{
	struct slice slice = { .type = SLICE_RECORD, .record = record, .time = record->time };

	slice.task = recording_task(merge->recording, record->tid, record->tsc);
	slice.view = recording_task_view(merge->recording, slice.task, record->tsc, NULL);
	return slice;
}

static int deliver_loss(struct merge *merge, const struct sideband *record)
{
	static const struct pt_event lost = { .type = PT_EVENT_ERROR, .payload = PT_ERROR_LOST };
	static const struct pt_mark no_mark[2];
	const struct track *track = track_of(merge, record);
	struct slice slice = record_slice(merge, record);

	slice.type = SLICE_EVENT;
	slice.event = &lost;
	slice.mark = no_mark;
	if (track) {
		slice.stream = track->slice.stream;
		slice.stretch = track->slice.stretch;
	}
	return deliver_error(merge, track, &slice);
}

static int take_record(struct merge *merge, const struct sideband *record)
{
	int ret = 0;

	if (record->current && follows_switches(merge))
		ret = note_switch(merge, record);
	if (ret || merge->muted)
		return ret;
	if (reports_loss(record))
		ret = deliver_loss(merge, record);
	if (!ret && merge->log)
		ret = await_output(merge, false) ?: log_record(merge->log, record, merge->err);
	if (!ret && merge->wants->records) {
		struct slice slice = record_slice(merge, record);

		ret = delivery_add(merge->delivery, &slice);
	}
	return ret;
}

/* At the end, a stream that still waits for a switch record goes on without it. */
static int run_to_end(struct merge *merge)
{
	int ret = 0;

	do {
		ret = run_before(merge, TSC_NEVER);
		for (size_t i = 0; i < merge->tracks.nr && !ret; i++) {
			struct track *track = &merge->tracks.at[i];

			if (track->switches.state != SWITCH_AWAITS_RECORD)
				continue;
			track->switches.state = SWITCH_TRACING;
			ret = resume(merge, track, 0);
		}
	} while (!ret && merge->heap.nr);
	return ret;
}

int merge_until(struct merge *merge, u64 tsc)
{
	const struct recording *recording = merge->recording;

	for (; merge->record < recording->sideband.nr; merge->record++) {
		const struct sideband *record = &recording->sideband.at[merge->record];
		int ret;

		if (record->tsc > tsc)
			break;
		ret = run_before(merge, MIN(record->tsc, TSC_NEVER - 1)) ?:
									   take_record(merge, record);
		if (ret)
			return ret;
	}
	return tsc == TSC_NEVER ? run_to_end(merge) : run_before(merge, tsc);
}

static bool add_track(struct merge *merge, const struct stream *stream)
{
	const struct task *task = recording_first_task(merge->recording, stream);

	return array_push(&merge->tracks,
			  (struct track){
				  .slice = { .type = SLICE_EDGES, .stream = stream, .task = task },
				  .switches = { .state = SWITCH_UNKNOWN, .current = task },
			  });
}

int merge_refresh(struct merge *merge)
{
	const struct recording *recording = merge->recording;
	int ret = supply_refresh(merge->supply);

	for (size_t i = 0; i < recording->streams.nr && !ret; i++) {
		struct track *track;

		if (i == merge->tracks.nr && !add_track(merge, recording->streams.at[i]))
			return -ENOMEM;
		track = &merge->tracks.at[i];
		if (track->chunk)
			continue;
		ret = load(merge, track);
		if (!ret && track->chunk && track->switches.state != SWITCH_AWAITS_RECORD)
			ret = enqueue(merge, track);
	}
	return ret;
}

int merge_pause(struct merge *merge)
{
	int ret = delivery_drain(merge->delivery);

	supply_drain(merge->supply);
	merge->heap.nr = 0;
	for (size_t i = 0; i < merge->tracks.nr && !ret; i++) {
		struct track *track = &merge->tracks.at[i];

		if (track->chunk && track->chunk->pt.open) {
			supply_return(merge->supply, track->chunk);
			track->chunk = NULL;
		} else if (track->chunk && track->queued) {
			ret = enqueue(merge, track);
		}
	}
	return ret;
}
