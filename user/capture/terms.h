/* SPDX-License-Identifier: MIT */
/* The syntax of -e, and the PT configuration that it asks of a CPU. */
#ifndef PTCAP_CAPTURE_TERMS_H
#define PTCAP_CAPTURE_TERMS_H

#include "capture/options.h"

#define DEFAULT_EVENT "intel_pt//u"

/* CPUID leaf 0x14: [subleaf][eax, ebx, ecx, edx]. */
struct pt_leaf {
	u32 regs[2][4];
};

/* Adds "intel_pt/cyc,noretcomp=1/uk,sched:sched_switch/nr=9/" to @options. */
int terms_parse(const char *text, struct record_options *options, struct error *err);
/* Releases what that has added. */
void terms_free(struct record_options *options);

/* The attr.config for @event: perf's defaults for this CPU, changed by the terms, and checked. */
int terms_resolve(const struct pt_event *event, const struct pt_leaf *leaf, u64 *config,
		  struct error *err);

u32 pt_leaf_address_ranges(const struct pt_leaf *leaf);
bool pt_leaf_has_event_trace(const struct pt_leaf *leaf);

#endif
