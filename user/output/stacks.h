/* SPDX-License-Identifier: MIT */
/* The formats that follow call stacks. */
#ifndef PTCAP_OUTPUT_STACKS_H
#define PTCAP_OUTPUT_STACKS_H

#include "base/config.h"
#include "output/selection.h"

#define REPORT_MAX_SAMPLES 1000

enum sort_key {
	SORT_COMM,
	SORT_PID,
	SORT_TID,
	SORT_CPU,
	SORT_TIME,
	SORT_DSO,
	SORT_SYMBOL,
	SORT_SRCLINE,
	NR_SORT_KEYS,
};

struct sort_order {
	enum sort_key keys[NR_SORT_KEYS];
	size_t nr;
};

/* "comm,dso,sym". With @notices, a key that only perf has is noted there and left out. */
int sort_order_parse(const char *text, struct sort_order *order, struct notices *notices,
		     struct error *err);

/* Zeros ask for the defaults. */
struct stack_options {
	struct sort_order sort;
	u64 time_quantum, samples;
	u64 min_duration;
	bool by_instructions;

	/* These must outlive the sink. */
	const struct selection *selection;
	const struct config *config;
	const char *path;
	const char *input; /* but for this: ptcap-decode's options that name the input, quoted */
};

struct stack_sink;

struct stack_format {
	size_t size; /* of its sink, which starts with a struct stack_sink */
	bool binary;
	/* Must call stack_sink_observe(). */
	int (*start)(struct stack_sink *sink, struct error *err);
	int (*commit)(struct sink *sink, struct batch *batch, struct error *err);
	int (*finish)(struct stack_sink *sink, struct error *err); /* may be NULL */
	void (*free)(struct stack_sink *sink);
};

extern const struct stack_format report_format, latency_format, perfetto_format, folded_format,
	flamegraph_format;

int stack_sink_new(const struct stack_format *format, const struct stack_options *options,
		   const struct recording *recording, int fd, struct sink **made,
		   struct error *err);

#endif
