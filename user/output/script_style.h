/* SPDX-License-Identifier: MIT */
/* How each kind of event is shown, given the options and what the recording holds. */
#ifndef PTCAP_OUTPUT_SCRIPT_STYLE_H
#define PTCAP_OUTPUT_SCRIPT_STYLE_H

#include "output/script.h"

/* The events that are made from the trace, in the order in which perf declares them. */
enum made {
	MADE_BRANCH,
	MADE_INSTRUCTION,
	MADE_CYCLES,
	MADE_TRANSACTION,
	MADE_PTWRITE,
	MADE_CBR,
	MADE_PSB,
	MADE_MWAIT,
	MADE_PWRE,
	MADE_EXSTOP,
	MADE_PWRX,
	MADE_EVT,
	MADE_IFLAG,
	NR_MADE,
};

struct style {
	char *name; /* NULL if the event is not asked for */
	struct perf_event_attr attr;
	u32 fields;
	bool synth;	    /* one of those from MADE_PTWRITE on */
	bool branch;	    /* "from => to" */
	bool addr_is_code;  /* so it gets a symbol */
	bool chain;	    /* shows a call chain in place of its address */
	bool last_branches; /* shows them */
};

struct styles {
	const struct script_options *options;
	const struct recording *recording;
	struct style made[NR_MADE];
	ARRAY(struct style) recorded; /* by event.index */
	size_t name_width;
	struct trace_formats *tracepoints;
};

/* Set the first two members of a zeroed one first. */
int styles_choose(struct styles *styles, struct error *err);
const struct style *style_named(const struct styles *styles, const char *name);
void styles_free(struct styles *styles);

static inline const struct style *style_of(const struct styles *styles, const struct event *event)
{
	return event->index < styles->recorded.nr ? &styles->recorded.at[event->index] : NULL;
}

#endif
