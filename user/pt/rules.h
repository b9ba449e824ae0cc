/* SPDX-License-Identifier: MIT */
/* What holds for a whole decode: facts about the trace, and what its user wants from it. */
#ifndef PTCAP_PT_RULES_H
#define PTCAP_PT_RULES_H

#include "pt/config.h"
#include "pt/flow.h"

#define PT_DEFAULT_MAX_LOOPS 100000

struct pt_rules {
	struct pt_config config;
	u64 kernel_start;   /* addresses from here up are the kernel's */
	u64 switch_address; /* where the kernel switches tasks, or 0 */
	bool no_branches;   /* only events were traced */
	bool event_trace;   /* the trace reports the interrupt flag */
	bool has_mtc;
	bool warm_clock; /* it has CYC, whose estimates carry across a PSB */
	bool skip_guests;
	bool unknown_filters; /* there may be address filters that nothing describes */
	/* Is tracing off at this address? NULL without address filters. */
	bool (*filtered_out)(const void *filters, const struct space *space, u64 address);
	const void *filters;

	u32 max_loops;
	int quick;		/* 1: addresses from TIP and FUP only; 2: from PSB+ only */
	u16 edges;		/* list the edges that have any of these enum pt_flag */
	pt_sieve *sieve;	/* or NULL; of those edges, only the ones that it passes */
	u16 odd_edges;		/* if set, the edges with any of these flags have the odd numbers */
	u32 events;		/* bit mask by enum pt_event_type */
	bool decisions_only;	/* of all edges, only those of conditional and indirect branches */
	bool counts_only;	/* the listed edges are summed, in no order; see engine.h */
	bool instruction_times; /* a branch that a packet decides is a block of its own */
	bool ticks;
	bool all_marks; /* keep even the times at which no branch was taken */
};

/* The trace from one PSB to a later one, or to its end. It decodes alone. */
struct pt_chunk {
	const u8 *data;
	size_t size;
	size_t readable; /* more than @size when a PSB follows: the walk ends at its address */
	size_t history;	 /* bytes readable before @data; they start at a PSB */
	u64 offset;	 /* of @data in its stream */
	u64 tsc;	 /* at its start */
	bool timed;
	/* A pipe has yet to bring its end. Its flow is the start of what it will give then. */
	bool open;
	/* The code at a time, never NULL, and until when it is the same. */
	const struct space *(*space_at)(const struct pt_chunk *chunk, u64 tsc, u64 *until);
	/* When the task of @tsc next maps @address, before its switch out; or 0. May be NULL. */
	u64 (*mapped_later)(const struct pt_chunk *chunk, u64 tsc, u64 address);

	struct pt_flow flow;
	u64 instructions, branches;
	u64 lost_bytes; /* about how much errors made unusable */
	bool failed;	/* memory ran out */
};

#endif
