/* SPDX-License-Identifier: MIT */
/* One file of a recording. One thread uses it at a time. */
#ifndef PTCAP_CAPTURE_TRACEFILE_H
#define PTCAP_CAPTURE_TRACEFILE_H

#include "capture/cargo.h"
#include "capture/output.h"
#include "capture/preamble.h"

struct tracefile {
	struct output output;
	struct writer writer;
	struct cargo cargo;
	bool lacks_code;
	u64 first_time, last_time;
	bool fresh; /* it has no sideband yet */
};

/* NULL after a failure. */
struct tracefile *tracefile_open(const char *path, struct copies *copies, struct error *err);
int tracefile_begin(struct tracefile *file, const struct preamble *preamble, struct error *err);

/* With @live, the records are of traced tasks and of this file's own time. */
int tracefile_sideband(struct tracefile *file, const struct buffer *records, bool live,
		       struct error *err);
int tracefile_trace(struct tracefile *file, struct record_auxtrace record,
		    const struct iovec pieces[2], struct error *err);
int tracefile_end_round(struct tracefile *file, struct error *err);

/* Writes the code that has been compressed since the last call. */
int tracefile_write_code(struct tracefile *file, struct error *err);

/* On the worker: completes the file, and gives it a name of @rotation's unless that is NULL. */
int tracefile_finish(struct tracefile *file, struct rotation *rotation, struct error *err);

/* A file that was never published is deleted, unless @keep. */
int tracefile_close(struct tracefile *file, bool keep, struct error *err);

#endif
