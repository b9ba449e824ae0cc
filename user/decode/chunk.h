/* SPDX-License-Identifier: MIT */
/* Cuts a stream at PSBs into chunks that decode alone. Where it cuts never depends on -j. */
#ifndef PTCAP_DECODE_CHUNK_H
#define PTCAP_DECODE_CHUNK_H

#include "base/buffer.h"
#include "decode/recording.h"
#include "pt/rules.h"

/* Where a later piece starts within a chunk. perf counts the padding before it. */
struct seam {
	size_t at;
	u64 offset;
};

struct chunk {
	struct pt_chunk pt;
	const struct recording *recording;
	const struct stream *stream;
	const struct task *task; /* of its AUX sample, or NULL */
	u64 time;		 /* what a timeless recording shows as its time */
	u64 end_tsc;		 /* of the PSB after it, or TSC_NEVER */
	u32 stretch;		 /* changes where the stream does not continue */
	bool borrowed;		 /* it belongs to another shard */
	struct buffer copy;	 /* its bytes, if they lie in several pieces */
	ARRAY(struct seam) seams;
	bool first;	 /* of its stretch */
	struct job *job; /* that decodes it, until that is known to be done */
	struct chunk *next;
};

struct cutter {
	const struct recording *recording;
	const struct stream *stream;
	size_t min_size;	   /* of a chunk */
	size_t history;		   /* each chunk can look back at least this far, to a PSB */
	size_t piece, offset;	   /* where the next chunk's history starts */
	size_t lead;		   /* from there to its PSB */
	bool synced;		   /* there is such a PSB */
	u32 stretch, last_stretch; /* of the next chunk, and of the one before */
	u64 tsc;		   /* of the last chunk */
	u64 skipped;		   /* bytes with no PSB before them */
};

/*
 * Sets up the next chunk. Returns 1, or 0 if there is none (yet), or -ENOMEM. An open chunk does
 * not move the cutter on.
 */
int cutter_next(struct cutter *cutter, struct chunk *chunk);

/* Does the address space stay the same throughout? Then walking it needs no time. */
bool chunk_is_steady(const struct chunk *chunk);

/* The place of a byte of the chunk in its stream, as perf counts. */
u64 chunk_offset(const struct chunk *chunk, size_t at);

void chunk_free(struct chunk *chunk);

#endif
