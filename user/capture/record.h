/* SPDX-License-Identifier: MIT */
/* Makes a recording. */
#ifndef PTCAP_CAPTURE_RECORD_H
#define PTCAP_CAPTURE_RECORD_H

#include "capture/options.h"

struct record_totals {
	bool started; /* the rest is valid, even after a failure */
	u64 trace_bytes, duration;
	u64 gaps, lost_records;
	u64 snapshots, triggers, missed_triggers;
	u64 tracepoint_events;
	u64 files, file_bytes; /* finished ones */
	int status;	       /* the command's; 0 without one, or if a limit ended it */
};

struct record_listener {
	notice_fn *notice;
	void (*progress)(
		const struct record_totals *totals); /* a few times a second; may be NULL */
	/* Once the files are complete, which can be long before the command exits. */
	void (*ended)(const struct record_options *options, const struct record_totals *totals,
		      const struct error *failure);
};

/*
 * Returns when the recording has ended and its command has exited. Meanwhile it takes over the
 * process's signals, so call it with no other thread running.
 */
int record(const struct record_options *options, const struct record_listener *listener,
	   struct record_totals *totals);

#endif
