/* SPDX-License-Identifier: MIT */
/* Where the trace comes from: the rings of ptcap.ko, or of the kernel's own intel_pt driver. */
#ifndef PTCAP_CAPTURE_SOURCE_H
#define PTCAP_CAPTURE_SOURCE_H

#include "capture/ring.h"
#include "capture/sideband.h"
#include "capture/terms.h"

/* Why the kernel froze the rings or ended the session. */
struct source_state {
	bool frozen, ended, triggered, at_stop_filter;
	const char *cause;
	u32 tid;
	u64 tsc, duration;
	u64 missed_triggers;
};

struct source {
	const struct source_ops *ops;
	int fd; /* the module's session, or -1 */
	struct pt_leaf leaf;
	u32 pmu_type;
	u64 config;
	bool overwrite, linear;
	u64 ring_size;
	ARRAY(struct ring) rings;
};

struct source_ops {
	/* Settles ring_size, and prepares the rings as far as it can without events. */
	int (*setup)(struct source *source, notice_fn *notice, struct error *err);
	/* Makes @attr the event that turns tracing on. */
	void (*describe)(const struct source *source, struct perf_event_attr *attr);
	/* Called when the first such event on a CPU has mapped @sideband. */
	int (*attach)(struct source *source, struct ring *ring,
		      const struct sideband_ring *sideband, struct error *err);
	/* Updates ring->head and ring->gaps. False when memory is out. */
	bool (*poll)(struct source *source, struct ring *ring);
	/* Gives back what lies before ring->tail. */
	void (*release)(struct ring *ring);
	void (*unmap)(struct ring *ring);
};

/* Chooses the driver and readies a ring for each of @cpus. Close it even after a failure. */
int source_open(struct source *source, const struct record_options *options, const id_list *cpus,
		notice_fn *notice, struct error *err);
void source_close(struct source *source);
struct ring *source_ring(const struct source *source, u32 cpu);

static inline bool source_is_module(const struct source *source)
{
	return source->fd >= 0;
}

/* -ENOENT if the module is not loaded. */
int module_source_open(struct source *source, struct error *err);
void perf_source_open(struct source *source);

/* The module's session. Without the module these do nothing: its events alone start and stop. */
int module_start(struct source *source, struct error *err);
void module_stop(struct source *source);
void module_flush(struct source *source);
struct source_state module_state(const struct source *source);
/* An enum ptcap_reason in words; NULL for a full ring. */
const char *module_cause(u32 reason);

enum trigger_role {
	TRIGGER_HIT,
	TRIGGER_ENTRY,
	TRIGGER_RETURN,
};

int module_add_trigger(struct source *source, int event, enum trigger_role role);
int module_trigger_policy(struct source *source, u64 delay, u64 skip, u64 min_duration,
			  struct error *err);

/* The kernel's driver reports its gaps in AUX records. False when memory is out. */
bool perf_source_note(struct source *source, const struct record_aux *record);

#endif
