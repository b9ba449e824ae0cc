/* SPDX-License-Identifier: MIT */
/*
 * Writes a perf.data file or pipe. Until writer_finish() it only appends, so whatever has reached
 * the file is whole records, followed at worst by one that is cut short.
 */
#ifndef PTCAP_PERFDATA_WRITER_H
#define PTCAP_PERFDATA_WRITER_H

#include <sys/uio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "perfdata/format.h"

struct writer_event {
	struct perf_event_attr attr; /* cut to PERFDATA_ATTR_SIZE */
	char *name;
	ARRAY(u64) ids;
};

struct writer {
	int fd;		  /* the caller's */
	const char *path; /* for messages */
	bool pipe;
	u64 size; /* written so far */
	struct file_header header;
	ARRAY(struct file_section) index;
	struct buffer features[PERFDATA_FEATURE_BITS];
	bool holding; /* while set, what is written waits in @held */
	struct buffer held;
	/* Asked each time a non-blocking @fd has taken nothing for some seconds. May be NULL. */
	bool (*gives_up)(const void *context);
	const void *context;
	bool given_up;
};

/* Writes the header and attributes, and prepares FEATURE_EVENT_DESC. @fd is at its start. */
int writer_start(struct writer *writer, int fd, const char *path, bool pipe,
		 const struct writer_event *events, size_t nr, struct error *err);

/* Appends whole records. After a failure the file is as it was, and can still be finished. */
int writer_records(struct writer *writer, const void *records, size_t size, struct error *err);

/* Appends trace in up to two @pieces. Fills in the header and size of @record, and pads. */
int writer_trace(struct writer *writer, struct record_auxtrace record, const struct iovec *pieces,
		 int nr, struct error *err);

/* Appends what was written while holding was set, and clears that. */
int writer_release(struct writer *writer, struct error *err);

/* Fill features[] first. This puts a copy among the records, for pipes and unfinished files. */
int writer_announce(struct writer *writer, enum feature feature, struct error *err);

/* Writes the index and each feature that is not empty, then the final header. */
int writer_finish(struct writer *writer, struct error *err);
void writer_free(struct writer *writer);

/* A string as features hold them. */
void feature_add_string(struct buffer *feature, const char *text);

/* Adds a record: its fixed part, then @name and @trailer unless NULL. Sets the header's size. */
void record_add(struct buffer *out, const void *fixed, size_t size, const char *name,
		const struct record_trailer *trailer);

/* Adds the AUXTRACE_INFO of a per-CPU trace. Fills in the @fields that are always the same. */
void record_add_pt_info(struct buffer *out, u64 fields[PT_INFO_FIELDS], const char *filter,
			bool event_trace);

#endif
