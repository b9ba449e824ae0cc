/* SPDX-License-Identifier: MIT */
/* Finds the PSB packets at which decoding can start. Results are offsets into the data. */
#ifndef PTCAP_PT_SYNC_H
#define PTCAP_PT_SYNC_H

#include "pt/packet.h"

/* What a chunk should hold at least: just under the usual PSB period, so its end is soon found. */
#define PT_USUAL_CHUNK ((16UL << 10) - 512)

/*
 * The first PSB at or after @from, or @size. A payload can end in the PSB's pattern, so the PSB is
 * the last 16 bytes of a run of it.
 */
size_t pt_next_psb(const u8 *data, size_t size, size_t from);

/* The last PSB that starts before @before, or @size. */
size_t pt_previous_psb(const u8 *data, size_t size, size_t before);

/* What the status packets after a PSB (the PSB+) say. */
struct pt_psb {
	/* Just past the PSBEND; without one, where the status packets stop. */
	size_t end;
	bool complete; /* it has its PSBEND */
	bool has_tsc, has_ip;
	bool in_transaction;
	bool repaired; /* it has bytes that are no packets, but that an erratum can explain */
	u8 bits;       /* of the code; 0 if it does not say */
	u64 tsc;       /* the low 56 bits: see pt_full_tsc() */
	u64 ip;
};

/* There must be a PSB at @offset. */
struct pt_psb pt_read_psb(const u8 *data, size_t size, size_t offset);

/* Is code being traced at this PSB? */
bool pt_psb_is_tracing(const u8 *data, size_t size, const struct pt_psb *psb);

/* The TSC nearest to @reference that has these low 56 bits. */
static inline u64 pt_full_tsc(u64 low, u64 reference)
{
	u64 tsc = reference + ((s64)((low - reference) << 8) >> 8);

	/* Neither end of the range wraps. */
	return (tsc ^ reference) >> 56 == 0xff ? reference >> 56 << 56 | low : tsc;
}

/*
 * Where the part of snapshot @later starts that @earlier does not hold; @later_size if nothing of
 * it is both new and decodable. With @joined, that part carries straight on from the last byte of
 * @earlier; otherwise it starts at a PSB. @earlier may end in up to 7 bytes of perf's padding. If
 * @later has none there, @earlier_size is lowered to leave them out.
 */
size_t pt_snapshot_overlap(const u8 *earlier, size_t *earlier_size, const u8 *later,
			   size_t later_size, bool *joined);

#endif
