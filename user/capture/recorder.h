/* SPDX-License-Identifier: MIT */
/* A recording in progress, shared by record.c, loop.c, drain.c and snapshot.c. */
#ifndef PTCAP_CAPTURE_RECORDER_H
#define PTCAP_CAPTURE_RECORDER_H

#include <stdatomic.h>

#include "capture/command.h"
#include "capture/control.h"
#include "capture/history.h"
#include "capture/loads.h"
#include "capture/record.h"
#include "capture/tracefile.h"
#include "capture/triggers.h"

enum ending {
	END_NOT_YET,
	END_TARGET_GONE,
	END_SIGNAL,
	END_ASKED, /* by a limit, or through --control */
	END_FAILED,
};

/* The worker's while it has jobs; only the two atomics may be read meanwhile. */
struct finished_files {
	struct rotation rotation;
	u64 count, bytes;
	atomic_int waiting, failure;
	struct error err;
};

struct recorder {
	const struct record_options *options;
	const struct record_listener *listener;
	notice_fn *notice;
	struct record_totals *totals;

	struct source source;
	struct events events;
	struct preamble preamble;
	struct command command;
	struct control control;
	int signals;
	struct worker worker;
	struct copies copies;
	struct kcore kcore;
	struct loads loads;
	struct triggers triggers;
	struct buffer filter;

	struct tracefile *file;
	struct finished_files finished;
	struct buffer batch;		  /* the sideband of the current round */
	u64 written, written_before_file; /* trace and sideband, which --max-size limits */
	bool round_due;

	struct history history; /* kept in ring mode, and when rotating */
	size_t prune_at;	/* a size of its log */
	u64 psbs_asked;		/* the trace after this time starts with a PSB on every CPU */
	bool history_cut;	/* by its limit, since the last snapshot */

	u64 rearmed; /* the time at which the last snapshot was over */

	bool tracing;
	u64 start; /* monotonic_ns() */
	enum ending ending;
	bool from_terminal; /* then the command has had the Ctrl-C too */
};

static inline void recorder_end(struct recorder *r, enum ending why)
{
	r->ending = r->ending ?: why;
}

/* loop.c: waits for things to happen until the recording should end. */
int recorder_loop(struct recorder *r, struct error *err);

/* drain.c: moves what the rings hold to the file; in ring mode, the sideband to the history. */
int drain_round(struct recorder *r, struct error *err);
/* After the last round: accounts for those of all the @lost records that no ring has told of. */
int drain_last_loss(struct recorder *r, u64 lost, struct error *err);
/* Takes in r->batch. */
int drain_batch(struct recorder *r, struct error *err);
/* These two write nothing past --max-size or into the disk's reserve, and then end the recording.
 */
int drain_write_sideband(struct recorder *r, const struct buffer *records, struct error *err);
int drain_write_trace(struct recorder *r, const struct ring *ring, u64 from, u64 to, u64 offset,
		      struct error *err);
/* Says so, if the gap is the end of that CPU's trace. */
void recorder_tell_of_end(const struct recorder *r, const struct ring *ring,
			  const struct ring_gap *gap);
/* The time in records for a TSC, of which the low 56 bits suffice. */
u64 recorder_time(const struct recorder *r, u64 tsc);
u64 recorder_now(const struct recorder *r);

/* snapshot.c: saves the rings, and starts them again unless the recording is ending. */
int snapshot_take(struct recorder *r, struct error *err);
/* Goes on in a new file. */
int snapshot_rotate(struct recorder *r, struct error *err);
/* Hands the current file to the worker to be finished. */
void snapshot_finish_file(struct recorder *r);
/* Drops the history that no ring needs any more, if it has grown. */
void snapshot_prune(struct recorder *r);

#endif
