/* SPDX-License-Identifier: MIT */
/* Turns edges, whose offsets must be addresses, into what the library's caller asked for. */
#ifndef PTCAP_LIB_RESULTS_H
#define PTCAP_LIB_RESULTS_H

#include <ptcap/ptcap.h>

#include "base/pairs.h"
#include "pt/collector.h"
#include "pt/flow.h"

#define BRANCH_BATCH 512

struct results {
	struct ptcap_decoder_options options;
	int status; /* enum ptcap_status */
	struct ptcap_result result;
	struct pairs pairs;
	ARRAY(struct ptcap_edge) edges;
	size_t nr_branches;
	struct ptcap_branch branches[BRANCH_BATCH];
};

static inline bool results_are_counts(const struct results *results)
{
	return results->options.output != PTCAP_BRANCHES;
}

static inline void counter_add(u8 *counter, u64 times)
{
	*counter = MIN(*counter + times, UINT8_MAX);
}

/* The edge's place in the bitmap, or PT_NO_COUNTER. */
u32 results_counter(const struct results *results, const struct pt_edge *edge);

void results_begin(struct results *results);
void results_count(struct results *results, const struct pt_edge *edge, u64 times);
/* The taken branches with these @numbers ran, in this order. */
void results_list(struct results *results, const struct pt_edge *edges, const u32 *numbers,
		  size_t nr);
void results_error(struct results *results, const struct pt_event *event);
/* Returns the status, or -ENOMEM. @result may be NULL. */
int results_end(struct results *results, struct ptcap_result *result);
void results_free(struct results *results);

#endif
