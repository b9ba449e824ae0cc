/* SPDX-License-Identifier: MIT */
/*
 * An input as the decoder sees it: streams of trace, and the sideband that says what ran when.
 * Opening, reading and releasing happen while nothing else uses the recording. All else may be
 * called from any thread.
 *
 * One clock orders everything, the TSC. A record is in effect at a TSC equal to its own. In a
 * timeless recording a "TSC" is only a place in the sideband: records count up from 1, and each
 * piece's reference is the place at which to decode it (after the record of that number).
 */
#ifndef PTCAP_DECODE_RECORDING_H
#define PTCAP_DECODE_RECORDING_H

#include "base/notices.h"
#include "decode/view.h"
#include "image/options.h"
#include "perfdata/file.h"
#include "perfdata/sample.h"
#include "pt/config.h"

#define TSC_NEVER UINT64_MAX

/* Where the code of a raw trace comes from. Later sources cover earlier ones. */
struct raw_source {
	enum {
		RAW_ELF,   /* @address is the bias */
		RAW_IMAGE, /* a flat file that starts at @address */
		RAW_PAGES, /* @path is the prefix of .addr and .dump */
	} type;
	const char *path;
	u64 address;
};

/* The strings must outlive the recording. */
struct recording_options {
	const char *path; /* a file, a directory, or "-" */
	bool raw;
	struct pt_cpu cpu; /* if its family is set, it overrides the file's */
	const struct raw_source *sources;
	size_t nr_sources;
	struct image_options images;
	bool timeless;
	/* Gives each load address its own region, in which offsets are addresses. */
	bool pinned;
	bool whole; /* read even a pipe to its end at once, and keep it */
};

/* Trace bytes that lie together in memory. */
struct piece {
	const u8 *data;
	size_t size;   /* without perf's padding where the next piece continues it */
	u64 offset;    /* of @data in its stream, as perf counts */
	u64 reference; /* a TSC from soon after it was written, or 0 */
	/* It follows on from the last piece, perhaps in mid-packet. Overlaps are removed. */
	bool continues;
	const struct task *task; /* of the AUX sample that held it; otherwise NULL */
	u64 time;		 /* timeless: the time that perf gives its events */
	void *memory;		 /* private */
};

struct stream {
	u32 index; /* in recording.streams */
	u32 queue; /* the recorder's number for it; perf decodes lower ones first */
	s32 cpu;   /* -1: it follows a thread */
	s32 tid;   /* -1: any */
	ARRAY(struct piece) pieces;
};

/* A record of the kernel's: anything but trace, ordinary samples included. */
struct sideband {
	const struct perf_event_header *record; /* at least as long as its type's fixed part */
	const struct event *event;		/* never NULL; sample_parse() needs it */
	/* Not NULL if the record makes this task the current one on @cpu. */
	const struct task *current;
	u64 time;	   /* 0 if it has none */
	u64 tsc;	   /* never less than that of the record before */
	s32 cpu, pid, tid; /* -1 if it has none */
};

struct recording {
	const char *name;	     /* for messages */
	const struct perfdata *file; /* events and features; empty for a raw trace */
	struct pt_config config;
	struct time_conv clock;
	bool raw;
	bool timeless;
	bool kernel_traced;
	bool per_cpu;
	bool snapshots;
	bool aux_samples;
	bool event_trace; /* the CPU can report changes of the interrupt flag */
	enum pt_switches switches;
	const char *filter; /* the address filters, or NULL */
	u64 kernel_start;   /* addresses from here up are the kernel's */
	/* Where tasks change in a kernel trace. Otherwise 0. */
	u64 switch_address;
	u64 records_lost; /* by the sideband rings */

	ARRAY(struct stream *) streams;	 /* in a file, by queue; a pipe may add more */
	ARRAY(struct sideband) sideband; /* in the order that perf delivers it */
	u64 horizon; /* all sideband and trace from before this TSC has been read */
	bool ended;  /* then the horizon is TSC_NEVER */

	struct notices *notices; /* for stderr; decoding can add more */
	struct images *images;
	struct timeline *timeline;
	struct intake *intake;
};

/* Reads as far as is needed to fill the fields above @streams: all of a regular file. */
int recording_open(const struct recording_options *options, struct recording **recording,
		   struct error *err);
void recording_close(struct recording *recording);

/* Waits for more of a pipe; does nothing once @ended. The arrays above may move. */
int recording_read(struct recording *recording, struct error *err);

/*
 * Drop the first @count pieces or records from their array, which keeps a pipe's memory flat.
 * Times before the last record dropped must not be asked about afterwards.
 */
void stream_release_pieces(struct stream *stream, size_t count);
void recording_release_sideband(struct recording *recording, size_t count);

/*
 * None of these returns NULL: there is a task with tid -1 and a view with only the kernel. They
 * set @until, unless it is NULL, to the first later TSC with another answer, or TSC_NEVER.
 */
const struct task *recording_current(const struct recording *recording, const struct stream *stream,
				     u64 tsc, u64 *until);
const struct view *recording_task_view(const struct recording *recording, const struct task *task,
				       u64 tsc, u64 *until);
/* Knows every thread that a record's pid and tid name. Use recording_task_view() on it. */
const struct task *recording_task(const struct recording *recording, s32 tid, u64 tsc);

static inline const struct task *recording_first_task(const struct recording *recording,
						      const struct stream *stream)
{
	return recording_current(recording, stream, 0, NULL);
}

static inline u64 recording_time(const struct recording *recording, u64 tsc)
{
	return tsc_to_time(&recording->clock, tsc);
}

static inline u64 recording_tsc(const struct recording *recording, u64 time)
{
	return time_to_tsc(&recording->clock, time);
}

/* The time that a line shows: 0 in a timeless recording. */
static inline u64 trace_time(const struct recording *recording, u64 tsc)
{
	return recording->timeless ? 0 : recording_time(recording, tsc);
}

/* It holds only some of what ran. Only then does perf know that a stream has breaks. */
static inline bool recording_is_partial(const struct recording *recording)
{
	return recording->snapshots || recording->aux_samples;
}

#endif
