// SPDX-License-Identifier: MIT
/* Files that begin in the middle of a run: the snapshots of ring mode, and rotation. */
#include "capture/recorder.h"

#define MIN_PRUNE_STEP (128 * KIB)
#define MIN_HISTORY_LIMIT (512 * KIB)
/* Trace that the CPU has not yet put in memory is younger than this. */
#define IN_FLIGHT (20 * NSEC_PER_MSEC)
#define MAX_UNFINISHED_FILES 8

/* Without timestamps nothing says how much sideband a trace needs. Then it is all that is left. */
static u64 psb_time(const struct recorder *r, const struct ring *ring, u64 at, u64 to)
{
	struct pt_psb psb = ring_read_psb(ring, at, to);

	return psb.has_tsc && r->preamble.clock.zero_valid ? recorder_time(r, psb.tsc) :
							     r->history.horizon;
}

/* The first PSB that the history can still explain, or @to. */
static u64 first_usable(const struct recorder *r, const struct ring *ring, u64 from, u64 to)
{
	for (;; from += PT_PSB_SIZE) {
		from = ring_first_psb(ring, from, to);
		if (from == to || psb_time(r, ring, from, to) >= r->history.horizon)
			return from;
	}
}

/* A running ring does not say where it starts, so all its PSBs are read. */
static u64 oldest_time(const struct recorder *r, const struct ring *ring)
{
	u64 oldest = NEVER;

	for (u64 at = 0; (at = first_usable(r, ring, at, ring->size)) < ring->size;
	     at += PT_PSB_SIZE)
		if (ring_read_psb(ring, at, ring->size).complete)
			oldest = MIN(oldest, psb_time(r, ring, at, ring->size));
	return oldest;
}

static void forget_unneeded(struct recorder *r)
{
	u64 needed = recorder_now(r) - IN_FLIGHT;

	for (size_t i = 0; i < r->source.rings.nr; i++) {
		const struct ring *ring = &r->source.rings.at[i];
		struct ring lead_in = ring_of_lead_in(ring);

		/* The kernel's driver can sit on a CPU's first trace for any time. */
		if (!r->options->ring_mode && !ring->head && !source_is_module(&r->source))
			return;
		needed = MIN(needed, oldest_time(r, r->options->ring_mode ? ring : &lead_in));
	}
	if (r->preamble.clock.zero_valid)
		history_forget(&r->history, needed);
}

static void collect_copies(struct recorder *r)
{
	struct buffer records = {};

	history_write(&r->history, true, &records);
	if (!records.failed)
		copies_collect(&r->copies, &records, r->history.horizon);
	buffer_free(&records);
}

/*
 * A CPU that is rarely used would pin the history for ever, so its oldest trace gives way. Its
 * newest needs a PSB that the history still explains, and only the module can be asked for one.
 */
static void limit_history(struct recorder *r, u64 limit)
{
	bool can_ask = r->options->ring_mode && source_is_module(&r->source) &&
		       r->preamble.clock.zero_valid;

	if (r->history.log.nr > limit) {
		u64 middle = history_middle(&r->history);

		history_forget(&r->history, can_ask ? MIN(middle, r->psbs_asked) : middle);
		r->history_cut = true;
	}
	if (can_ask) {
		r->psbs_asked = recorder_now(r);
		module_flush(&r->source);
	}
}

void snapshot_prune(struct recorder *r)
{
	u64 rings = r->source.ring_size * r->source.rings.nr;
	u64 step = MAX(MIN_PRUNE_STEP, rings / 32);

	if ((r->options->ring_mode || r->options->rotate) && copies_have_grown(&r->copies))
		collect_copies(r);
	if (r->history.log.nr < MAX(r->prune_at, step))
		return;
	forget_unneeded(r);
	limit_history(r, MAX(MIN_HISTORY_LIMIT, 2 * rings));
	r->prune_at = r->history.log.nr + MAX(step, r->history.log.nr / 4);
}

static int write_history(struct recorder *r, struct error *err)
{
	struct buffer records = {};
	int ret;

	history_write(&r->history, r->file->fresh, &records);
	ret = drain_write_sideband(r, &records, err);
	buffer_free(&records);
	return ret;
}

static void finish_file(void *context, void *subject)
{
	struct finished_files *finished = &((struct recorder *)context)->finished;
	bool rotate = ((struct recorder *)context)->options->rotate;
	struct tracefile *file = subject;
	struct error err;
	int ret = tracefile_finish(file, rotate ? &finished->rotation : NULL, &err);

	finished->count++;
	finished->bytes += file->writer.size;
	ret = tracefile_close(file, true, &err) ?: ret;
	if (ret && !finished->failure) {
		finished->err = err;
		finished->failure = ret;
	}
	finished->waiting--;
}

void snapshot_finish_file(struct recorder *r)
{
	cargo_add_kernel(&r->file->cargo);
	if (r->finished.waiting++ >= MAX_UNFINISHED_FILES)
		worker_wait(&r->worker);
	worker_submit(&r->worker, (struct job){ finish_file, r, r->file });
	r->file = NULL;
}

static int next_file(struct recorder *r, struct error *err)
{
	snapshot_finish_file(r);
	r->file = tracefile_open(r->options->output, &r->copies, err);
	return r->file ? tracefile_begin(r->file, &r->preamble, err) : -EIO;
}

int snapshot_rotate(struct recorder *r, struct error *err)
{
	int ret;

	module_flush(&r->source);
	ret = drain_round(r, err) ?: next_file(r, err);
	if (ret)
		return ret;
	forget_unneeded(r);
	ret = write_history(r, err);
	for (size_t i = 0; i < r->source.rings.nr; i++) {
		struct ring *ring = &r->source.rings.at[i];
		struct ring lead_in = ring_of_lead_in(ring);

		if (first_usable(r, &lead_in, 0, lead_in.size) != 0)
			ring->lead_in.nr = 0;
		ring->lead_in_due = ring->tail && !ring->seeking;
	}
	r->written_before_file = r->written;
	return ret;
}

/* Sets each ring's tail to where its snapshot starts, and returns the earliest time there. */
static u64 find_starts(struct recorder *r, bool may_overlap)
{
	u64 size = MIN(r->options->snapshot_size ?: NEVER, r->source.ring_size), earliest = NEVER;

	for (size_t i = 0; i < r->source.rings.nr; i++) {
		struct ring *ring = &r->source.rings.at[i];
		u64 from;

		r->source.ops->poll(&r->source, ring);
		/* A ring that overwrites has one kind of gap: its end. */
		if (ring->gaps.nr)
			recorder_tell_of_end(r, ring, &ring->gaps.at[0]);
		ring->gaps.nr = 0;
		from = ring->head - MIN(ring->head, size);
		ring->tail = may_overlap ? ring_first_psb(ring, from, ring->head) :
					   first_usable(r, ring, from, ring->head);
		if (ring->tail < ring->head)
			earliest = MIN(earliest, psb_time(r, ring, ring->tail, ring->head));
		else if (r->history_cut && ring_first_psb(ring, from, ring->head) < ring->head)
			r->notice(
				"this snapshot lacks CPU %u, whose trace starts before the sideband that is kept; a larger -m keeps more",
				ring->cpu);
	}
	r->history_cut = false;
	return earliest;
}

static int save_rings(struct recorder *r, u64 now, struct error *err)
{
	/* If the file has all the sideband so far, readers can join this snapshot to the last. */
	bool continuous = !r->file->fresh && !r->history.unsaved;
	u64 earliest = find_starts(r, continuous);
	int ret;

	if (!continuous && r->preamble.clock.zero_valid)
		history_forget(&r->history, MIN(earliest, now));
	ret = write_history(r, err);
	for (size_t i = 0; !ret && i < r->source.rings.nr; i++) {
		struct ring *ring = &r->source.rings.at[i];

		ret = drain_write_trace(r, ring, ring->tail, ring->head, ring->saved, err);
		ring->saved += ring->head - ring->tail;
	}
	r->totals->snapshots++;
	/* The module empties its rings when they restart. The kernel's driver keeps their content.
	 */
	if (!r->options->rotate || source_is_module(&r->source))
		history_saved(&r->history, now);
	r->prune_at = 0;
	return ret ?: tracefile_end_round(r->file, err);
}

int snapshot_take(struct recorder *r, struct error *err)
{
	bool by_events = !source_is_module(&r->source);
	struct source_state state;
	u64 now;
	int ret;

	module_stop(&r->source);
	if (by_events)
		events_switch_trace(&r->events, ANY_CPU, false);
	state = module_state(&r->source);
	r->totals->triggers += state.triggered;
	now = recorder_now(r);
	ret = drain_round(r, err) ?: save_rings(r, now, err);
	if (ret || r->ending)
		return ret;

	if (by_events)
		events_switch_trace(&r->events, ANY_CPU, r->tracing);
	ret = module_start(&r->source, err);
	r->rearmed = recorder_now(r);
	return ret || !r->options->rotate ? ret : next_file(r, err);
}
