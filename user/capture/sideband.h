/* SPDX-License-Identifier: MIT */
/* The kernel's perf events and the rings in which it logs their records. */
#ifndef PTCAP_CAPTURE_SIDEBAND_H
#define PTCAP_CAPTURE_SIDEBAND_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"
#include "perfdata/format.h"

struct sideband_ring {
	struct perf_event_mmap_page *page; /* NULL until it is mapped */
	int fd; /* an event to poll, not owned; -1 once all its threads have gone */
};

/* What all our events have in common. It starts disabled. */
struct perf_event_attr sideband_attr(u32 type, u64 config);

struct perf_event_attr tracepoint_attr(u64 id);

/* The event's descriptor, or a negative errno with its likely cause and remedy. */
int sideband_open(const struct perf_event_attr *attr, const char *name, pid_t tid, int cpu,
		  struct error *err);

/* Sends the records of event @fd to @ring. The first event maps it, with @size bytes. */
int sideband_join(struct sideband_ring *ring, int fd, u64 size, struct error *err);

/* Moves all unread records to @out. */
void sideband_read(struct sideband_ring *ring, struct buffer *out);
void sideband_unmap(struct sideband_ring *ring);

/* Explains the errno of a mapping that locks memory. */
int sideband_map_failure(u64 size, struct error *err);

/* Our samples start so. */
struct record_sample {
	struct perf_event_header header;
	u64 id, ip;
	u32 pid, tid;
	u64 time;
};

/* A tracepoint's data, which comes after the CPU, the period and a size. */
static inline const u8 *sample_raw(const struct perf_event_header *sample)
{
	return (const u8 *)sample + sizeof(struct record_sample) + 2 * sizeof(u64) + sizeof(u32);
}

/* Of a record from one of our events. */
static inline struct record_trailer *record_trailer(const struct perf_event_header *record)
{
	return (struct record_trailer *)((u8 *)record + record->size) - 1;
}

static inline u64 record_time(const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SAMPLE ? ((const struct record_sample *)record)->time :
						    record_trailer(record)->time;
}

static inline struct perf_event_header *record_at(const struct buffer *records, size_t offset)
{
	return (struct perf_event_header *)(records->at + offset);
}

/* Of records in ring order: drops those in which a second event repeats the one before. */
void records_drop_echoes(struct buffer *records);

/* Puts the records in order of time, and otherwise keeps their order. */
void records_sort(struct buffer *records);

/* The kernel's rule from the TSC to the time in records. */
struct record_time_conv sideband_clock(const struct sideband_ring *ring);

#endif
