/* SPDX-License-Identifier: MIT */
/* The text that perf script prints. */
#ifndef PTCAP_OUTPUT_SCRIPT_H
#define PTCAP_OUTPUT_SCRIPT_H

#include "decode/itrace.h"
#include "output/script_fields.h"
#include "output/selection.h"

struct script_options {
	struct itrace itrace;
	struct fields fields;
	struct selection selection;
	name_list graph_functions, chain_stops;
	const char *switch_on, *switch_off; /* names of events */
	bool show_switching;
	u64 records;		   /* the sideband to show: a bit for each PERF_RECORD_* */
	u64 max_events;		   /* 0: all */
	u64 max_stack, max_blocks; /* the latter may be 0: all */
	bool nanoseconds, reltime, deltatime, latency;
	bool pad_dso, kernel_path, full_source_path, inlines, hide_chains;
	bool disassemble; /* in place of instruction bytes */
	bool mispredict_all;
};

void script_defaults(struct script_options *options);
void script_options_free(struct script_options *options);

/* The option that makes a line depend on those before it, or NULL if there is none. */
const char *script_running_option(const struct script_options *options);

/* @options and @recording must outlive the sink. */
int script_sink_new(const struct script_options *options, const struct recording *recording,
		    int threads, FILE *out, struct sink **sink, struct error *err);

#endif
