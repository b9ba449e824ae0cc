/* SPDX-License-Identifier: MIT */
/*
 * The perf events of a recording: the one that turns tracing on, those that log what the decoder
 * must know, and tracepoints. Each CPU has two sideband rings. One wakes us at every record, so
 * that a file is opened before its process can delete it; the busy records go to the other.
 */
#ifndef PTCAP_CAPTURE_EVENTS_H
#define PTCAP_CAPTURE_EVENTS_H

#include "capture/source.h"
#include "capture/system.h"
#include "capture/tracepoints.h"
#include "perfdata/writer.h"

#define ANY_CPU UINT32_MAX

struct event_plan {
	struct perf_event_attr attr;
	bool per_task;	 /* otherwise CPU-wide */
	bool everywhere; /* on the CPUs that are not traced, too */
	bool urgent;	 /* in the ring that wakes us at once */
	bool with_trace; /* on only while tracing is */
	u64 remaining;	 /* samples of a tracepoint */
};

struct event_fd {
	int fd;
	u32 event, cpu;
};

struct events {
	struct source *source;
	const char *filter; /* with its symbols resolved, or NULL */
	u64 sideband_size;
	id_list online;
	ARRAY(struct event_plan) plans;	      /* the trace's comes first */
	ARRAY(struct writer_event) described; /* the same events, as the file tells of them */
	ARRAY(struct event_fd) fds;
	pid_list threads;	     /* that were attached to */
	struct sideband_ring *rings; /* by CPU, then by urgency */
	size_t nr_rings;
	enum pt_switches switches;
	bool may_echo; /* a thread born during the attach may have inherited events, and its own */
};

/*
 * Opens everything, disabled, on the targets of @options or else on the waiting @command. Set
 * source, filter and online first. Close it even after a failure.
 */
int events_open(struct events *events, const struct record_options *options,
		const tracepoint_list *tracepoints, pid_t command, struct error *err);
void events_close(struct events *events);

/* Both leave alone what the command's exec will enable, if @but_on_exec. */
void events_enable_sideband(struct events *events, bool but_on_exec);
void events_set_tracing(struct events *events, bool on, bool but_on_exec);

/* Switches the trace alone, on one CPU or on ANY_CPU. */
void events_switch_trace(struct events *events, u32 cpu, bool on);

/* Counts a tracepoint's sample. False if that tracepoint has had its share. */
bool events_admit(struct events *events, const struct perf_event_header *sample);

/* How many records have found their ring full so far. 0 where the kernel does not count them. */
u64 events_lost(const struct events *events);

/* The event that @ring is polled through has no thread left: moves on to one that may. */
void events_hung_up(struct events *events, struct sideband_ring *ring);
bool events_have_threads(const struct events *events);

#endif
