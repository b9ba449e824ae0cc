// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <asm/tsc.h>

#include "compat.h"
#include "session.h"
#include "stream.h"

static const u64 lap_mark[2] = { PTCAP_LAP_MARK, PTCAP_LAP_MARK };

static void *lap_mark_in(const struct ptcap_ring *ring)
{
	return page_address(ring->pages[(ring->size >> PAGE_SHIFT) - 1]) + PAGE_SIZE -
	       sizeof(lap_mark);
}

static void publish_gap(struct ptcap_ring *ring, enum ptcap_reason reason)
{
	struct ptcap_ring_status *status = ring->status;

	status->gaps[status->gap_count % PTCAP_GAP_SLOTS] = (struct ptcap_gap){
		.pos = ring->head,
		.tsc = rdtsc_ordered(),
		.reason = reason,
	};
	/* Pairs with the reader's acquire of gap_count. */
	smp_store_release(&status->gap_count, status->gap_count + 1);
	ring->fresh = true;
}

static void publish_head(struct ptcap_ring *ring)
{
	WRITE_ONCE(ring->status->head_tsc, rdtsc_ordered());
	/* After the data and its gaps; pairs with the reader's acquire of head. */
	smp_store_release(&ring->status->head, ring->head);
}

static void give_back(struct ptcap_ring *ring)
{
	ptcap_hw_restore(&ring->hw);
	ring->runaway = ptcap_hw_tracing();
}

static void end(struct ptcap_ring *ring, enum ptcap_reason reason)
{
	give_back(ring);
	ring->armed = false;
	if (reason == PTCAP_REASON_NONE)
		return;
	publish_gap(ring, reason);
	publish_head(ring);
	WRITE_ONCE(ring->status->ended, reason);
	ptcap_session_ring_ended(ring->session, reason);
}

int ptcap_stream_open(struct ptcap_ring *ring)
{
	/* Neither privilege level is traced. */
	const struct ptcap_scope nothing = { .ctl = ring->session->ctl };
	int err = ptcap_hw_save(&ring->hw);
	bool works;

	if (err)
		return err;
	/* After VMXON some CPUs refuse TraceEn. Better to say so now than in mid-trace. */
	works = ptcap_hw_start(&ring->hw, &nothing, ptcap_topa_seek(&ring->topa, 0), true) &&
		ptcap_hw_halt();
	ptcap_hw_collect(&ring->hw);
	if (works)
		return 0;
	give_back(ring);
	return -ECONNREFUSED;
}

void ptcap_stream_close(struct ptcap_ring *ring, enum ptcap_reason reason)
{
	ptcap_stream_pause(ring);
	if (!ptcap_ring_ended(ring))
		end(ring, reason);
}

void ptcap_stream_arm(struct ptcap_ring *ring)
{
	u32 mode = ring->session->mode;

	ring->armed = true;
	ring->fresh = true;
	if (mode == PTCAP_MODE_STREAM)
		return;

	ring->head = 0;
	ring->stalled = false;
	WRITE_ONCE(ring->status->gap_count, 0);
	publish_head(ring);
	if (mode == PTCAP_MODE_RING)
		memcpy(lap_mark_in(ring), lap_mark, sizeof(lap_mark));
	else if (!ring->limit)
		ring->limit = ptcap_topa_limit(&ring->topa, 0, ring->size, false);
}

void ptcap_stream_disarm(struct ptcap_ring *ring, enum ptcap_reason reason)
{
	/* A snapshot is meant to end at its freeze. A stream is cut short by one. */
	if (ring->armed && reason != PTCAP_REASON_NONE && ring->session->mode == PTCAP_MODE_STREAM)
		publish_gap(ring, reason);
	ring->armed = false;
}

/* Takes in the reader's progress, and moves STOP up to it. */
static bool make_room(struct ptcap_ring *ring)
{
	/* The reader is done with the data before this; pairs with its release of tail. */
	u64 tail = smp_load_acquire(&ring->user_tail->tail);

	/* A tail that only grows keeps the limit ahead of the head, whatever the reader writes. */
	ring->tail = clamp(tail, ring->tail, ring->head);
	/* Restarting in a sliver of room would give a run of tiny fragments. */
	if (ring->stalled && ring->head - ring->tail > ring->size / 2)
		return false;

	ring->limit = ptcap_topa_limit(&ring->topa, ring->head, ring->tail + ring->size, true);
	WRITE_ONCE(ring->stalled, false);
	return true;
}

void ptcap_stream_resume(struct ptcap_ring *ring, const struct ptcap_scope *scope)
{
	if (ring->session->mode == PTCAP_MODE_STREAM ? !make_room(ring) : ring->stalled)
		return;

	WRITE_ONCE(ring->halted, false);
	WRITE_ONCE(ring->tracing, true);
	/* Seeking also steps off the end of a filled region, where starting is an error. */
	if (ptcap_hw_start(&ring->hw, scope, ptcap_topa_seek(&ring->topa, ring->head),
			   ring->fresh)) {
		ring->fresh = false;
		return;
	}
	WRITE_ONCE(ring->tracing, false);
	end(ring, PTCAP_REASON_REFUSED);
}

static void advance_overwriting(struct ptcap_ring *ring, u64 offset)
{
	bool lapped =
		offset < ring->head || (offset <= ring->size - sizeof(lap_mark) &&
					memcmp(lap_mark_in(ring), lap_mark, sizeof(lap_mark)));

	ring->head = lapped ? ring->size + offset : offset;
}

/* Such CPUs have no stop filters, and their offset is not relied on to show a full region. */
static bool stopped_in_single_region(const struct ptcap_regs *regs)
{
	return (ptcap_caps.flags & PTCAP_CAP_SINGLE_REGION) &&
	       (regs->status & PTCAP_STATUS_STOPPED);
}

/* Moves the head to where the CPU stopped, and says what stopped it, if not we. */
static enum ptcap_reason advance(struct ptcap_ring *ring)
{
	const struct ptcap_regs *regs = &ring->hw.now;
	bool overwrites = ring->session->mode == PTCAP_MODE_RING;
	bool filled;
	u64 offset;

	if (ptcap_topa_tell(&ring->topa, regs->cursor, &offset, &filled))
		return PTCAP_REASON_HW_ERROR;

	if (!overwrites &&
	    (filled ? offset == ring->limit % ring->size : stopped_in_single_region(regs))) {
		/* This may be a whole lap, which the offset alone would not show. */
		ring->head = ring->limit;
		return PTCAP_REASON_FULL;
	}

	if (overwrites) {
		advance_overwriting(ring, offset);
	} else {
		u64 written = (offset + ring->size - ring->head % ring->size) % ring->size;

		if (written >= ring->limit - ring->head)
			return PTCAP_REASON_HW_ERROR;
		ring->head += written;
	}

	if (regs->status & PTCAP_STATUS_ERROR)
		return PTCAP_REASON_HW_ERROR;
	return regs->status & PTCAP_STATUS_STOPPED ? PTCAP_REASON_TRACESTOP : PTCAP_REASON_NONE;
}

void ptcap_stream_pause(struct ptcap_ring *ring)
{
	enum ptcap_reason reason;
	bool refused;

	if (!ring->tracing)
		return;
	/* VMXON clears TraceEn behind our back. */
	refused = !ptcap_hw_halt() && !READ_ONCE(ring->halted);
	WRITE_ONCE(ring->tracing, false);
	ptcap_hw_collect(&ring->hw);

	reason = advance(ring);
	if (refused || reason == PTCAP_REASON_HW_ERROR) {
		end(ring, refused ? PTCAP_REASON_REFUSED : reason);
		return;
	}
	if (reason == PTCAP_REASON_FULL) {
		WRITE_ONCE(ring->stalled, true);
		publish_gap(ring, reason);
	}
	publish_head(ring);
	if (reason == PTCAP_REASON_TRACESTOP) {
		ptcap_stream_disarm(ring, reason);
		ptcap_session_freeze(ring->session, reason, 0);
	}
}

void ptcap_stream_halt(struct ptcap_ring *ring)
{
	if (READ_ONCE(ring->tracing) && ptcap_hw_halt())
		WRITE_ONCE(ring->halted, true);
}

bool ptcap_stream_readable(const struct ptcap_ring *ring)
{
	u64 head = READ_ONCE(ring->status->head), tail = READ_ONCE(ring->user_tail->tail);

	if (ring->session->mode != PTCAP_MODE_STREAM || tail >= head)
		return false;
	return head - tail >= ring->session->wakeup_bytes || READ_ONCE(ring->stalled) ||
	       ptcap_ring_ended(ring);
}
