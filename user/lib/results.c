// SPDX-License-Identifier: MIT
#include "lib/results.h"

#include <errno.h>

/* Interrupts and PSBs cut edges in places that differ from run to run, and so do not count. */
static bool ends_at_branch(const struct pt_edge *edge)
{
	return pt_edge_completes(edge) && (edge->conditional || edge->flags & PT_BRANCH);
}

/* A direct branch follows from the edge before it, so it would only crowd the bitmap. */
u32 results_counter(const struct results *results, const struct pt_edge *edge)
{
	u64 hash = (edge->from.offset * HASH_ODD + edge->to.offset) * HASH_OTHER_ODD;

	if (!ends_at_branch(edge) || !(edge->conditional || edge->indirect) || !edge->to.offset)
		return PT_NO_COUNTER;
	return hash >> 32 & (results->options.bitmap_size - 1) & INT32_MAX;
}

void results_begin(struct results *results)
{
	results->status = 0;
	results->result = (struct ptcap_result){};
	results->pairs.nr = results->nr_branches = 0;
	results->pairs.failed = false;
}

void results_count(struct results *results, const struct pt_edge *edge, u64 times)
{
	if (results->options.output == PTCAP_BITMAP) {
		u32 counter = results_counter(results, edge);

		if (counter != PT_NO_COUNTER)
			counter_add(&results->options.bitmap[counter], times);
	} else if (ends_at_branch(edge)) {
		pairs_add(&results->pairs, edge->from.offset, edge->to.offset, times);
	}
}

static void flush(struct results *results)
{
	if (results->nr_branches)
		results->options.take_branches(results->options.context, results->branches,
					       results->nr_branches);
	results->nr_branches = 0;
}

static void add_branch(struct results *results, struct ptcap_branch branch)
{
	results->branches[results->nr_branches++] = branch;
	if (results->nr_branches == BRANCH_BATCH)
		flush(results);
}

static u32 branch_flags(const struct pt_edge *edge)
{
	u32 ends = (edge->flags & PT_TRACE_BEGIN ? PTCAP_BRANCH_BEGIN : 0) |
		   (edge->flags & PT_TRACE_END ? PTCAP_BRANCH_END : 0);

	if (edge->flags & (PT_ASYNC | PT_TX_ABORT))
		return ends | PTCAP_BRANCH_ASYNC;
	return ends | (edge->flags & PT_CALL ? PTCAP_BRANCH_CALL : 0) |
	       (edge->flags & PT_RETURN ? PTCAP_BRANCH_RETURN : 0) |
	       (edge->conditional ? PTCAP_BRANCH_CONDITIONAL : 0) |
	       (edge->indirect && edge->instructions ? PTCAP_BRANCH_INDIRECT : 0);
}

void results_list(struct results *results, const struct pt_edge *edges, const u32 *numbers,
		  size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		const struct pt_edge *edge = &edges[numbers[i]];

		add_branch(results, (struct ptcap_branch){ edge->from.offset, edge->to.offset,
							   branch_flags(edge) });
	}
}

void results_error(struct results *results, const struct pt_event *event)
{
	switch (event->payload) {
	case PT_ERROR_OVERFLOW:
		results->status |= PTCAP_OVERFLOW;
		break;
	case PT_ERROR_LOST:
		results->status |= PTCAP_TRUNCATED;
		break;
	case PT_ERROR_NO_CODE:
		if (!(results->status & PTCAP_MISSING_CODE))
			results->result.missing_address = event->ip;
		results->status |= PTCAP_MISSING_CODE;
		break;
	default:
		results->status |= PTCAP_DAMAGED;
	}
	if (!results_are_counts(results))
		add_branch(results,
			   (struct ptcap_branch){ .from = event->ip, .flags = PTCAP_BRANCH_GAP });
}

static bool list_edges(struct results *results)
{
	const struct pairs *pairs = &results->pairs;

	pairs_settle(&results->pairs);
	if (pairs->failed || !array_reserve(&results->edges, pairs->nr))
		return false;
	for (size_t i = 0; i < pairs->nr; i++)
		results->edges.at[i] = (struct ptcap_edge){ pairs->at[i].first, pairs->at[i].second,
							    pairs->at[i].count };
	results->result.edges = results->edges.at;
	results->result.nr_edges = pairs->nr;
	return true;
}

int results_end(struct results *results, struct ptcap_result *result)
{
	bool whole = results->options.output != PTCAP_COUNTS || list_edges(results);

	flush(results);
	if (result)
		*result = results->result;
	return whole ? results->status : -ENOMEM;
}

void results_free(struct results *results)
{
	free(results->pairs.at);
	free(results->edges.at);
}
