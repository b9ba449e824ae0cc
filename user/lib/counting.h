/* SPDX-License-Identifier: MIT */
/* Adds up numbered edges for a bitmap or for exact counts, however they were found. */
#ifndef PTCAP_LIB_COUNTING_H
#define PTCAP_LIB_COUNTING_H

#include "lib/results.h"
#include "pt/code.h"

struct counting {
	struct pt_collector collector;
	const struct pt_code *code;
	struct results *results;
	ARRAY(u32) counters; /* by edge */
	ARRAY(u64) counts;   /* by edge, for exact counts */
	ARRAY(u32) counted;
	bool failed; /* memory ran out */
};

void counting_init(struct counting *counting, const struct pt_code *code, struct results *results);
void counting_free(struct counting *counting);

/* Each of these edges ran once more. */
void counting_add(struct counting *counting, const u32 *edges, size_t nr);

/* Ends a run: what is not yet in the results goes there. */
void counting_deliver(struct counting *counting);

/* The edges' numbers are about to mean others. */
void counting_forget(struct counting *counting);

#endif
