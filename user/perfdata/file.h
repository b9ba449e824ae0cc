/* SPDX-License-Identifier: MIT */
/* What a perf.data file says about itself: its events and features. */
#ifndef PTCAP_PERFDATA_FILE_H
#define PTCAP_PERFDATA_FILE_H

#include "base/arena.h"
#include "base/error.h"
#include "base/notices.h"
#include "base/reader.h"
#include "perfdata/format.h"

#define PERFDATA_MAX_EVENTS 4096
#define PERFDATA_MAX_CPUS 8192
#define PERFDATA_MAX_IDS (1 << 22)

struct event {
	u32 index;
	struct perf_event_attr attr; /* cut or zero-padded to the size that we know */
	char *name;		     /* NULL unless the file names it */
	ARRAY(u64) ids;
};

struct event_id {
	u64 id;
	const struct event *event;
	s32 queue, cpu, tid; /* from the id index; otherwise -1 */
};

struct perfdata {
	bool pipe;		   /* the format, wherever it is read from */
	struct file_header header; /* not for pipes */
	ARRAY(struct event *) events;
	const struct event *pt; /* NULL if nothing was traced */
	struct bytes pt_info;	/* the AUXTRACE_INFO record */
	/* The data is NULL for those that are absent. They need not be aligned. */
	struct bytes features[PERFDATA_FEATURE_BITS];
	ARRAY(struct event_id) ids;
	bool ids_sorted;
	struct arena copies;
};

/* A string within a feature. NULL if it is damaged. */
const char *read_feature_string(struct reader *reader);
/* A feature that is one string. NULL if it is absent or damaged. */
const char *perfdata_string(const struct perfdata *file, enum feature feature);
const struct event_id *perfdata_find_id(const struct perfdata *file, u64 id);

/*
 * Takes in the header, events and features of a whole file, and gives the part that holds records.
 * What is cut off or damaged after the events only gets a notice.
 */
int perfdata_parse(struct perfdata *file, const char *name, struct bytes bytes, struct bytes *data,
		   struct notices *notices, struct error *err);

/* Takes in a record that describes the file, as pipes have them. Returns 1 if it is no such one. */
int perfdata_describe(struct perfdata *file, struct bytes record, struct bytes payload,
		      struct notices *notices, struct error *err);

/* Call after those two, before looking up an id. */
void perfdata_sort_ids(struct perfdata *file);
void perfdata_free(struct perfdata *file);

struct time_conv {
	u64 zero;
	u32 mult; /* never 0 */
	u16 shift;
};

static inline u64 tsc_to_time(const struct time_conv *clock, u64 tsc)
{
	u64 low = tsc & ((1ULL << clock->shift) - 1);

	return clock->zero + (tsc >> clock->shift) * clock->mult +
	       ((low * clock->mult) >> clock->shift);
}

static inline u64 time_to_tsc(const struct time_conv *clock, u64 time)
{
	u64 elapsed = time - clock->zero;

	return (elapsed / clock->mult << clock->shift) +
	       (elapsed % clock->mult << clock->shift) / clock->mult;
}

#endif
