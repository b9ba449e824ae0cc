/* SPDX-License-Identifier: MIT */
/* Decodes packets over a run's programs, into a form that can be compared. */
#ifndef PTCAP_TESTS_FLOWS_H
#define PTCAP_TESTS_FLOWS_H

#include "pt/rules.h"
#include "support/run.h"

struct flow_options {
	size_t memo; /* its budget; 0 for the plain walker alone */
	u32 periods; /* PSB periods in a chunk */
	bool timed;
	u16 edges; /* as in struct pt_rules */
	bool instruction_times;
	bool as_library; /* errors are the only events, and guests are not skipped */
	struct pt_cpu cpu;
};

struct flow_edge {
	u64 first, from, to, tsc;
	u32 instructions, flags;
};

struct flow_event {
	u64 type, ip, payload, tsc;
};

struct flow {
	ARRAY(struct flow_edge) edges;
	ARRAY(struct flow_event) events; /* all but those of the decoder's own, and CBR */
	u64 instructions, branches, errors, overflows;
};

/* @trace need not be the run's own. */
struct flow flow_decode(const struct run *run, const u8 *trace, size_t size,
			struct flow_options options);
/* NULL if they are equal; otherwise says what differs. */
const char *flows_differ(const struct flow *a, const struct flow *b);
void flow_free(struct flow *flow);

struct hops_verdict {
	u32 taken, refused; /* chunks */
	bool agree;	    /* with the plain walker, on those taken */
};

/* Offers each chunk to a hopper, whose budget is options.memo. */
struct hops_verdict hops_check(const struct run *run, const u8 *trace, size_t size,
			       struct flow_options options);

#endif
