/* SPDX-License-Identifier: MIT */
/* What to record and how, and the way that a recording talks back. */
#ifndef PTCAP_CAPTURE_OPTIONS_H
#define PTCAP_CAPTURE_OPTIONS_H

#include "base/size.h"

#define CAPTURE_PAGE 4096ULL
#define NEVER UINT64_MAX

enum driver {
	DRIVER_ANY,
	DRIVER_PTCAP,
	DRIVER_PERF,
};

enum exit_snapshot {
	EXIT_SNAPSHOT_DEFAULT, /* unless triggers saved some, and nothing went wrong */
	EXIT_SNAPSHOT_ALWAYS,
	EXIT_SNAPSHOT_NEVER,
};

struct pt_event {
	char *name;	   /* as typed */
	u64 given, config; /* the bits that its terms set, and their values */
	bool user, kernel;
};

struct tracepoint_pattern {
	char *glob; /* SYSTEM:NAME */
	u64 limit;
};

struct trigger_spec {
	char *name;
	u64 slower_than; /* ns; 0: every call */
};

struct record_options {
	char **argv; /* ours, for the file's header */
	const char *output;
	enum driver driver;
	struct pt_event event;
	char *filter;
	u64 ring_size, sideband_size; /* 0: the default */
	bool no_embed;

	char **command;
	bool all_cpus, no_inherit;
	id_list cpus, pids, tids;

	/* When tracing flips, in ns from the start. It is on at first unless start_disabled. */
	bool start_disabled;
	ARRAY(u64) toggles;
	const char *control;
	u64 max_size;

	bool linear; /* each start fills the ring once, from its beginning; only the module can */
	bool ring_mode;
	enum exit_snapshot exit_snapshot;
	u64 snapshot_size; /* 0: the whole ring */
	ARRAY(struct trigger_spec) triggers;
	u64 trigger_delay, trigger_skip;

	bool rotate, rotate_on_signal;
	u64 rotate_size, rotate_period, max_files;

	ARRAY(struct tracepoint_pattern) tracepoints;
	u64 max_events;
};

static inline bool attaches(const struct record_options *options)
{
	return options->pids.nr || options->tids.nr;
}

static inline bool is_cpu_wide(const struct record_options *options)
{
	return !attaches(options) && (options->all_cpus || options->cpus.nr || !options->command);
}

/* Tells the user one line, from any thread. */
typedef void notice_fn(const char *format, ...) __printf(1, 2);

#endif
