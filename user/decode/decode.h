/* SPDX-License-Identifier: MIT */
/* Decodes a recording into a sink. Every output format is a sink. */
#ifndef PTCAP_DECODE_DECODE_H
#define PTCAP_DECODE_DECODE_H

#include <stdio.h>

#include "base/error.h"
#include "decode/recording.h"
#include "pt/flow.h"

enum slice_type {
	SLICE_EDGES,
	SLICE_EVENT,
	SLICE_RECORD, /* a sideband record or an ordinary sample, in its place in time */
};

/* How an error or a gap lies to the times that are wanted. */
enum reach {
	REACH_WITHIN,
	REACH_INTO, /* it starts before them, and lasts */
	REACH_NONE,
};

/* A piece of one stream's flow, in one task and one address space. */
struct slice {
	enum slice_type type;
	u32 begin, end; /* SLICE_EDGES: positions in flow->edges */
	/* Gives the time of the event, or of edge @begin; later marks follow it in memory. */
	const struct pt_mark *mark;
	const struct pt_flow *flow;
	const struct pt_event *event;
	const struct sideband *record;
	const struct stream *stream;
	const struct task *task;
	const struct view *view;
	u64 time;	  /* in a timeless recording, the time to show */
	u32 stretch;	  /* changes where the stream does not continue, as between snapshots */
	u8 reach;	  /* of an error: enum reach */
	bool opens;	  /* the PSB that its stretch starts with */
	bool last_report; /* the second error for a missing file */
	bool repeated;	  /* a missing file's third error or later, for which perf is silent */
};

/* Slices in time order. They stay valid until the batch is committed. */
struct batch {
	ARRAY(struct slice) slices;
	const struct pt_edge *edges; /* by number; the same for the whole decode */
	void *state; /* the sink's; NULL at first, then kept when the batch is used again */
};

/* Errors with one cause. */
struct trouble {
	enum pt_error error;
	char *cause; /* for missing code: names the file and the remedy. Otherwise NULL. */
	u64 count;   /* in the times that are wanted; it may be 0 */
	u64 met;     /* at any time */
};

struct totals {
	u64 trace_bytes, skipped_bytes; /* skipped: before a first PSB, or lost to errors */
	u64 instructions, branches;
	u64 errors, gaps; /* gaps are overflows and lost data, which errors leaves out */
	u64 guest_spans;
	ARRAY(struct trouble) troubles;
	/* With wants.counts, while the sink finishes: how often each edge ran. */
	const struct pt_edge *edges;
	const u64 *counts;
	u32 nr_edges;
};

enum period_unit {
	PERIOD_NONE,
	PERIOD_INSTRUCTIONS,
	PERIOD_TSC
};

/* The less a sink asks for, the faster the decode. */
struct wants {
	u16 edges;	 /* list the edges that have any of these enum pt_flag */
	pt_sieve *sieve; /* of those, only the ones that it passes; fills flow->walked */
	u16 odd_edges;	 /* if set, the edges with any of these flags have the odd numbers */
	u32 events;	 /* bit mask by enum pt_event_type */
	bool records;
	bool counts; /* count those edges in the totals, instead of listing them */
	/* Give each branch that a packet decides an edge of its own, to time every instruction. */
	bool instruction_times;
	bool ticks;
	enum period_unit period_unit; /* for PT_EVENT_SAMPLE; every edge is then listed */
	u64 period;
	u32 batch_edges; /* about how many edges a batch should hold */
};

/*
 * Each batch passes through the three steps, any of which may be NULL. They return 0, a negative
 * errno, or SINK_DONE to end the decode early.
 */
#define SINK_DONE 1
struct sink {
	struct wants wants;
	/* One batch at a time, in order: the place for state that runs through the trace. */
	int (*prepare)(struct sink *sink, struct batch *batch, struct error *err);
	/* Many at once, on threads numbered below decode_options.threads. */
	int (*render)(struct sink *sink, struct batch *batch, int thread, struct error *err);
	/* One at a time, in order; perhaps while a later batch is being prepared. */
	int (*commit)(struct sink *sink, struct batch *batch, struct error *err);
	void (*free_state)(void *state);
	int (*finish)(struct sink *sink, const struct totals *totals, struct error *err);
	void (*free)(struct sink *sink);
};

struct tsc_range {
	u64 first, last;
};

struct log_options {
	FILE *(*open)(void *context,
		      struct error *err); /* called at the first line; NULL: no log */
	void *context;
	bool errors_only;
	bool no_records, all_records; /* otherwise, the sideband within the ranges is logged */
	size_t size;		      /* of what is kept before each error */
	bool shares_output;	      /* it goes where the sink writes */
};

struct decode_options {
	int threads;
	u32 max_loops;
	int quick; /* 1: addresses from TIP and FUP only; 2: from PSB+ only */
	/* Only trace that may hold these times is decoded; the sink trims the edges. Sorted. */
	const struct tsc_range *ranges;
	size_t nr_ranges;
	bool from_start;      /* and all the trace before the last of them */
	u32 shard, nr_shards; /* 0 shards: everything */
	struct log_options log;
	void (*progress)(void *context, u64 done, u64 total); /* in bytes; may be NULL */
	void *context;
};

/* Does the time from @first to @last meet one of the ranges? */
static inline bool decode_meets(const struct decode_options *options, u64 first, u64 last)
{
	for (size_t i = 0; i < options->nr_ranges; i++) {
		if (first <= options->ranges[i].last && last >= options->ranges[i].first)
			return true;
	}
	return !options->nr_ranges;
}

/* Is the trace of that time to be decoded? */
static inline bool decode_reaches(const struct decode_options *options, u64 first, u64 last)
{
	return decode_meets(options, first, options->from_start ? TSC_NEVER : last);
}

/* @totals is filled even when the decode fails. */
int decode_run(struct recording *recording, const struct decode_options *options, struct sink *sink,
	       struct totals *totals, struct error *err);
void totals_free(struct totals *totals);

#endif
