/* SPDX-License-Identifier: MIT */
/*
 * The sideband that a file begun later will need: a log of the recent records, and what the older
 * ones left behind (threads, mappings, changes to the kernel). Memory follows what is alive, and
 * not how long the recording has run.
 */
#ifndef PTCAP_CAPTURE_HISTORY_H
#define PTCAP_CAPTURE_HISTORY_H

#include "capture/sideband.h"

struct running_thread {
	u32 pid, tid;
	bool known;
};

struct history {
	struct buffer log;
	u64 horizon;  /* trace from before this time can no longer be explained */
	u64 saved;    /* the current file has all the records before this time */
	bool unsaved; /* records left the log that the current file lacks */
	bool failed;  /* memory ran out */
	void *threads, *processes, *kernel; /* search trees */
	ARRAY(struct running_thread) cpus;
};

void history_add(struct history *history, const struct perf_event_header *record);

/* Moves the horizon up to @time, and takes the records before it out of the log. */
void history_forget(struct history *history, u64 time);

/* The time before which the older half of the log lies. */
u64 history_middle(struct history *history);

/*
 * Adds the state at the horizon, then the log. To a file that is not @fresh it adds the state only
 * if that has changed.
 */
void history_write(struct history *history, bool fresh, struct buffer *out);

/* The log went to a file that will get the next snapshot too, so it is not needed again. */
void history_saved(struct history *history, u64 now);

void history_free(struct history *history);

#endif
