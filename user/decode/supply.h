/* SPDX-License-Identifier: MIT */
/* Decodes chunks on the pool, in about the order that the merge will ask for them. */
#ifndef PTCAP_DECODE_SUPPLY_H
#define PTCAP_DECODE_SUPPLY_H

#include "base/heap.h"
#include "base/pool.h"
#include "decode/chunk.h"
#include "decode/decode.h"
#include "pt/engine.h"

/* A place in the order of chunks: by time, then by stream, then along it. */
struct chunk_place {
	u64 tsc;
	u32 stream;
	u64 offset;
};

/* One stream's chunks. */
struct source {
	struct cutter cutter;
	struct chunk *ahead;	    /* cut, but in no job yet */
	struct chunk *first, *last; /* in jobs */
	bool paused; /* its last chunk was open: there are no more until the pipe is read */
};

struct supply {
	const struct recording *recording;
	const struct decode_options *options;
	struct pool *pool;
	struct pt_code code;
	struct pt_engine **engines; /* by thread, made at first use */
	bool exact_errors;	    /* errors need their time */
	size_t history;
	/* This shard's chunks are those from @from up to @to. */
	struct chunk_place from, to;
	bool by_time;  /* it also decodes whatever else ran between their times */
	u64 warm_from; /* and from this TSC, so that the merge finds its stride */

	ARRAY(struct source) sources; /* as recording.streams */
	struct heap order;	      /* of the sources, by the time of their chunk ahead */
	struct job *jobs, *last_job;  /* submitted, oldest first */
	size_t nr_waiting;	      /* chunks in jobs that the merge has not taken */
	struct chunk *spare;
};

/* @rules must outlive it. Stop the pool before freeing. */
int supply_init(struct supply *supply, const struct recording *recording,
		const struct decode_options *options, const struct pt_rules *rules,
		struct pool *pool);
void supply_free(struct supply *supply);

/* Takes in the streams and pieces that have been read since the last call. Drain first. */
int supply_refresh(struct supply *supply);

/* The stream's next chunk, decoded, or NULL. */
int supply_take(struct supply *supply, u32 stream, struct chunk **taken);
/* Takes back a list of chunks. */
void supply_return(struct supply *supply, struct chunk *chunks);

/* Waits for every job. */
void supply_drain(struct supply *supply);

/* The sum of the threads' counts, or NULL if none ran. Call it once, after draining. */
const u64 *supply_counts(struct supply *supply);

struct cutter supply_cutter(const struct supply *supply, const struct stream *stream);
int chunk_place_compare(struct chunk_place a, struct chunk_place b);

static inline struct chunk_place chunk_place(const struct chunk *chunk)
{
	return (struct chunk_place){ chunk->pt.tsc, chunk->stream->index, chunk->pt.offset };
}

#endif
