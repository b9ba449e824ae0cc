/* SPDX-License-Identifier: MIT */
/* The fields of a sample, or those that end any other record of the kernel's. */
#ifndef PTCAP_PERFDATA_SAMPLE_H
#define PTCAP_PERFDATA_SAMPLE_H

#include "perfdata/file.h"

/* Absent fields are 0, except as noted. */
struct sample {
	s32 pid, tid, cpu; /* or -1 */
	u64 time;
	u64 id;
	u64 ip, addr;
	u64 period;		/* or the event's */
	struct bytes callchain; /* u64 each, with the PERF_CONTEXT_* markers */
	struct bytes raw;	/* a tracepoint's data */
	struct bytes branches;	/* struct perf_branch_entry each */
	u64 weight, physical_address;
	struct bytes aux;
	struct bytes body; /* not samples: what lies between the header and these fields */
};

/* False if the record is too short for what its event promises. */
bool sample_parse(const struct event *event, const struct perf_event_header *record,
		  struct sample *sample);

/* The event that wrote @record. NULL if the file has no such event. */
const struct event *sample_event(const struct perfdata *file,
				 const struct perf_event_header *record);

#endif
