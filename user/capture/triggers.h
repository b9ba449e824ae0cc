/* SPDX-License-Identifier: MIT */
/*
 * Tells the module what should freeze the rings. Functions get hardware breakpoints, which change
 * no code and so leave nothing in the trace that could fail to decode.
 */
#ifndef PTCAP_CAPTURE_TRIGGERS_H
#define PTCAP_CAPTURE_TRIGGERS_H

#include "capture/source.h"

/* A place in a file. It is armed in each traced process that maps it. */
struct trigger_site {
	char *path;
	u64 offset;
	enum trigger_role role;
};

struct armed_site {
	u32 pid;
	u64 address;
	size_t site;
};

struct triggers {
	const struct record_options *options;
	notice_fn *notice;
	struct source *source;
	ARRAY(struct trigger_site) sites;
	ARRAY(struct armed_site) armed;
	bool complained;
};

/* Whether the command must be held until its libraries are mapped. */
bool triggers_need_mappings(const struct record_options *options);

/*
 * Finds and arms them all. Plain names are looked for in the files that the records in @mappings
 * name, first to last, and then in the kernel.
 */
int triggers_arm(struct triggers *triggers, const struct buffer *mappings, struct error *err);

/* Follows processes as they map, exec and exit. */
void triggers_see(struct triggers *triggers, const struct perf_event_header *record);
void triggers_free(struct triggers *triggers);

#endif
