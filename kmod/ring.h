/* SPDX-License-Identifier: GPL-2.0 */
/* One CPU's share of a session: its memory, and the state of the stream that fills it. */
#ifndef PTCAP_RING_H
#define PTCAP_RING_H

#include <linux/mm_types.h>

#include <uapi/ptcap_dump.h>

#include "hw.h"

struct ptcap_ring {
	/* Constant once built. */
	struct ptcap_session *session;
	unsigned int cpu;
	u64 size;
	struct page **pages;
	struct ptcap_ring_status *status;  /* user space cannot write here */
	struct ptcap_ring_tail *user_tail; /* but can here */
	struct ptcap_dump_label *label;
	struct mm_struct *charged_mm;
	struct perf_event *claim;

	/* Changed only by that CPU, with interrupts off. */
	struct ptcap_topa topa;
	struct ptcap_hw hw;
	u64 head, tail, limit;
	bool armed;   /* between START and a STOP or freeze */
	bool tracing; /* we set TraceEn */
	bool halted;  /* and cleared it again, perhaps in an NMI, without collecting */
	bool stalled; /* at a gap, waiting for room */
	bool fresh;   /* the next output must begin with a PSB */
	bool runaway; /* TraceEn would not clear, so the memory can never be freed */
};

struct ptcap_ring *ptcap_ring_alloc(struct ptcap_session *session, unsigned int cpu, u64 size);
void ptcap_ring_free(struct ptcap_ring *ring);
int ptcap_ring_mmap(struct ptcap_ring *ring, unsigned int kind, struct vm_area_struct *vma);

static inline bool ptcap_ring_ended(const struct ptcap_ring *ring)
{
	return READ_ONCE(ring->status->ended);
}

#endif
