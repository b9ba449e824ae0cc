// SPDX-License-Identifier: MIT
/* From the rings to the file. */
#include <x86intrin.h>

#include "capture/recorder.h"
#include "perfdata/file.h"

/* Four times the longest PSB period, which a damaged stream could otherwise exceed for ever. */
#define MAX_LEAD_IN (256 * MIB)

u64 recorder_time(const struct recorder *r, u64 tsc)
{
	const struct record_time_conv *clock = &r->preamble.clock;

	return tsc_to_time(&(struct time_conv){ clock->zero, clock->mult, clock->shift },
			   pt_full_tsc(tsc << 8 >> 8, __rdtsc()));
}

u64 recorder_now(const struct recorder *r)
{
	return recorder_time(r, __rdtsc());
}

/* Lowers @size to what may be written. If the disk is what limits it, that is an error. */
static int allow(struct recorder *r, u64 *size, struct error *err)
{
	struct tracefile *file = r->file;
	u64 limit = r->options->max_size, wanted = MIN(*size, limit - MIN(limit, r->written));

	if (wanted < *size && r->written < limit)
		r->notice("reached --max-size %s; stopping", format_size(limit).text);
	if (wanted < *size)
		recorder_end(r, END_ASKED);
	r->written += *size;
	*size = output_room(&file->output, file->writer.size, wanted, false);
	if (*size < wanted)
		return failure(
			err, ENOSPC,
			"stopped early: there is almost no room left for %s; what it holds is complete",
			file->output.path);
	return 0;
}

int drain_write_sideband(struct recorder *r, const struct buffer *records, struct error *err)
{
	u64 size = records->nr;
	int ret = allow(r, &size, err);

	r->round_due |= size;
	if (size < records->nr)
		return ret;
	return tracefile_sideband(r->file, records,
				  records == &r->batch && !is_cpu_wide(r->options), err);
}

int drain_write_trace(struct recorder *r, const struct ring *ring, u64 from, u64 to, u64 offset,
		      struct error *err)
{
	struct record_auxtrace record = { .offset = offset,
					  .reference = __rdtsc(),
					  .index = source_ring(&r->source, ring->cpu) -
						   r->source.rings.at,
					  .tid = -1,
					  .cpu = ring->cpu };
	u64 size = to - from;
	int full = allow(r, &size, err), ret;
	struct iovec pieces[2];

	if (size < to - from)
		to = ring_whole_packets(ring, from, from + size);
	if (from == to)
		return full;
	ring_pieces(ring, from, to, pieces);
	ret = tracefile_trace(r->file, record, pieces, err);
	if (!ret)
		r->totals->trace_bytes += to - from;
	r->round_due = true;
	return ret ?: full;
}

void recorder_tell_of_end(const struct recorder *r, const struct ring *ring,
			  const struct ring_gap *gap)
{
	if (gap->cause)
		r->notice("the trace of CPU %u ends here: %s", ring->cpu, gap->cause);
}

static int mark_gap(struct recorder *r, struct ring *ring, const struct ring_gap *gap,
		    struct error *err)
{
	struct record_aux mark = { .header.type = PERF_RECORD_AUX,
				   .offset = gap->position,
				   .flags = PERF_AUX_FLAG_TRUNCATED };
	struct record_trailer trailer = { .pid = -1,
					  .tid = -1,
					  .time = gap->time ?: recorder_time(r, gap->tsc),
					  .cpu = ring->cpu,
					  .id = r->events.described.at[0].ids.at[0] };
	struct buffer record = {};
	int ret;

	recorder_tell_of_end(r, ring, gap);
	ring->seeking = true;
	ring->lead_in.nr = 0;
	ring->lead_in_due = false;
	if (gap->intended || r->written > r->options->max_size)
		return 0;
	r->totals->gaps++;
	record_add(&record, &mark, sizeof(mark), NULL, &trailer);
	ret = drain_write_sideband(r, &record, err);
	buffer_free(&record);
	return ret;
}

static void keep_lead_in(struct ring *ring, u64 from, u64 to)
{
	u64 psb = ring_last_psb(ring, from, to);
	struct iovec pieces[2];

	if (psb < to || ring->lead_in.nr > MAX_LEAD_IN || ring->lead_in.failed)
		buffer_free(&ring->lead_in);
	if (psb == to && !ring->lead_in.nr)
		return;
	ring_pieces(ring, psb < to ? psb : from, to, pieces);
	buffer_add(&ring->lead_in, pieces[0].iov_base, pieces[0].iov_len);
	buffer_add(&ring->lead_in, pieces[1].iov_base, pieces[1].iov_len);
}

/* A new file gets the trace since the ring's last PSB again, once there is more to follow it. */
static int write_lead_in(struct recorder *r, struct ring *ring, u64 next, struct error *err)
{
	struct ring copy = ring_of_lead_in(ring);
	int ret = 0;

	if (next == ring_first_psb(ring, next, MIN(next + PT_PSB_SIZE, ring->head)))
		copy.size = 0;
	else if (copy.size)
		ret = drain_write_trace(r, &copy, 0, copy.size, next - copy.size, err);
	else
		ret = mark_gap(r, ring, &(struct ring_gap){ .position = next, .tsc = __rdtsc() },
			       err);
	r->written_before_file += copy.size;
	ring->lead_in_due = false;
	return ret;
}

/* Writes the stream up to @end, where a packet may be @torn. */
static int drain_to(struct recorder *r, struct ring *ring, u64 end, bool torn, struct error *err)
{
	int ret =
		ring->lead_in_due && ring->tail < end ? write_lead_in(r, ring, ring->tail, err) : 0;
	u64 from = ring->seeking ? ring_first_psb(ring, ring->tail, end) : ring->tail;
	u64 to = torn ? ring_whole_packets(ring, from, end) : end;

	ring->tail = end;
	if (ret || from == to)
		return ret;
	if (r->options->rotate)
		keep_lead_in(ring, from, to);
	if (ring->seeking) {
		u8 bytes[RING_PSB_ROOM];
		struct ring psb = { .cpu = ring->cpu, .data = bytes };

		psb.size = ring_restart_psb(ring, from, to, bytes);
		ret = drain_write_trace(r, &psb, 0, psb.size, from, err);
		from += psb.size;
		ring->seeking = false;
	}
	return ret ?: drain_write_trace(r, ring, from, to, from, err);
}

/*
 * The kernel's driver disables an event that finds no room, but some kernels put that off until the
 * next switch. Doing it for them, while the ring is still full, loses nothing more.
 */
static void release(struct recorder *r, struct ring *ring, bool had_gap)
{
	bool restart = had_gap && r->tracing && !source_is_module(&r->source);

	if (restart)
		events_switch_trace(&r->events, ring->cpu, false);
	r->source.ops->release(ring);
	if (restart)
		events_switch_trace(&r->events, ring->cpu, true);
}

static int drain_ring(struct recorder *r, struct ring *ring, struct error *err)
{
	size_t taken = 0;
	int ret = 0;

	for (; !ret && taken < ring->gaps.nr && ring->gaps.at[taken].position <= ring->head;
	     taken++) {
		const struct ring_gap *gap = &ring->gaps.at[taken];

		ret = drain_to(r, ring, MAX(gap->position, ring->tail), true, err);
		if (!ret && (!ring->seeking || gap->cause))
			ret = mark_gap(r, ring, gap, err);
	}
	if (taken) {
		ring->gaps.nr -= taken;
		memmove(ring->gaps.at, ring->gaps.at + taken,
			ring->gaps.nr * sizeof(*ring->gaps.at));
	}
	if (!ret)
		ret = drain_to(r, ring, ring->head, false, err);
	release(r, ring, taken);
	return ret;
}

static bool admit_sample(struct recorder *r, const struct perf_event_header *sample)
{
	u64 *count = &r->totals->tracepoint_events;

	if (*count == r->options->max_events || !events_admit(&r->events, sample))
		return false;
	if (++*count == r->options->max_events)
		recorder_end(r, END_ASKED);
	return true;
}

/* Acts on a record. False if the file has no use for it. */
static bool inspect(struct recorder *r, struct perf_event_header *record)
{
	triggers_see(&r->triggers, record);
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return admit_sample(r, record);
	case PERF_RECORD_AUX:
		r->batch.failed |= !perf_source_note(&r->source, (void *)record);
		return false;
	case PERF_RECORD_MMAP2:
		r->batch.failed |= !copies_see(&r->copies, (void *)record,
					       r->preamble.clock.zero_valid ? recorder_now(r) : 0);
		return true;
	case PERF_RECORD_KSYMBOL:
		kcore_see_symbol(&r->kcore, (void *)record);
		return true;
	case PERF_RECORD_LOST:
		r->totals->lost_records += ((struct record_lost *)record)->lost;
		return true;
	default:
		return true;
	}
}

/* A stream's next file needs the past for decoding, but should not report it again. */
static bool is_history(const struct recorder *r, const struct perf_event_header *record)
{
	return r->options->ring_mode || (r->options->rotate && record->type != PERF_RECORD_SAMPLE &&
					 record->type != PERF_RECORD_LOST);
}

int drain_batch(struct recorder *r, struct error *err)
{
	struct buffer *batch = &r->batch;
	size_t kept = 0;
	int ret = 0;

	for (size_t at = 0, size; !batch->failed && at < batch->nr; at += size) {
		struct perf_event_header *record = record_at(batch, at);

		size = record->size;
		if (!inspect(r, record))
			continue;
		if (is_history(r, record))
			history_add(&r->history, record);
		memmove(batch->at + kept, record, size);
		kept += size;
	}
	batch->nr = kept;
	if (batch->failed || r->history.failed)
		return no_memory(err);
	if (!r->options->ring_mode && kept)
		ret = drain_write_sideband(r, batch, err);
	batch->nr = 0;
	return ret;
}

/* The kernel logs a loss ahead of the next record, and at the end there is none. */
int drain_last_loss(struct recorder *r, u64 lost, struct error *err)
{
	struct record_lost record = { .header.type = PERF_RECORD_LOST,
				      .id = r->events.described.at[0].ids.at[0],
				      .lost = lost - r->totals->lost_records };
	struct record_trailer trailer = { .pid = -1,
					  .tid = -1,
					  .time = r->file->last_time,
					  .cpu = r->source.rings.at[0].cpu,
					  .id = record.id };

	if (lost <= r->totals->lost_records)
		return 0;
	record_add(&r->batch, &record, sizeof(record), NULL, &trailer);
	return drain_batch(r, err);
}

int drain_round(struct recorder *r, struct error *err)
{
	size_t streams = r->options->ring_mode ? 0 : r->source.rings.nr;
	bool last_round_had_data = r->round_due;
	int ret;

	/* Heads first: then the sideband read next explains all the trace before them. */
	for (size_t i = 0; i < streams; i++)
		if (!r->source.ops->poll(&r->source, &r->source.rings.at[i]))
			return no_memory(err);
	for (size_t i = 0; i < r->events.nr_rings; i++)
		sideband_read(&r->events.rings[i], &r->batch);
	if (r->events.may_echo)
		records_drop_echoes(&r->batch);
	records_sort(&r->batch);

	r->round_due = false;
	kcore_copy_blank(&r->kcore);
	ret = drain_batch(r, err);
	if (!ret && !r->file->fresh)
		ret = tracefile_write_code(r->file, err);
	for (size_t i = 0; !ret && i < streams; i++)
		ret = drain_ring(r, &r->source.rings.at[i], err);
	/* A reader holds back one round, so an empty one follows the last that had data. */
	if (!ret && streams && (r->round_due || last_round_had_data))
		ret = tracefile_end_round(r->file, err);
	return ret;
}
