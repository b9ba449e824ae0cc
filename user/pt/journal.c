// SPDX-License-Identifier: MIT
#include "pt/journal.h"

#define VECTOR 8 /* words copied at once */
#define ROOM (PT_JOURNAL_STEPS * PT_STEP_EDGES + 2 * VECTOR)

/* Copies whole vectors, at least @width words, and adds @base to each word. */
static __always_inline void copy_words(u32 *to, const u32 *from, size_t nr, size_t width, u32 base)
{
	u32 vector __attribute__((vector_size(VECTOR * sizeof(u32))));

	for (size_t i = 0; i < width || unlikely(i < nr); i += VECTOR) {
		memcpy(&vector, from + i, sizeof(vector));
		vector += base;
		memcpy(to + i, &vector, sizeof(vector));
	}
}

/* @width is how many edges to copy without asking how many there are; 0 lists none. */
static __always_inline void write_steps(const struct pt_journal *journal, struct pt_walker *w,
					const u32 *lists, size_t width, bool sifted)
{
	const struct pt_journal_step *step = journal->steps, *end = journal->end;
	const struct pt_time *time = journal->time;
	struct pt_flow *flow = w->flow;
	u32 *edges = flow->edges.at, *walked = flow->walked.at;
	u64 instructions = w->instructions, branches = w->branches;
	size_t nr = flow->edges.nr;

	for (; step < end; step++) {
		const struct pt_yield *yield = &step->yield;
		const u32 *list = lists + yield->list;
		size_t nr_edges = width ? yield->nr_edges : 0;

		if (w->watch.pending && yield->prefix_edges != PT_STEP_UNBOUND)
			pt_walker_bind(w, nr + (width ? yield->prefix_edges : 0),
				       branches + yield->prefix_branches);
		if (width)
			copy_words(edges + nr, list, nr_edges, width, 0);
		/* The memo keeps a step's counts after its edges, and from the step's start. */
		if (sifted)
			copy_words(walked + nr, list + nr_edges, nr_edges, width, instructions);
		nr += nr_edges;
		instructions += yield->instructions;
		branches += yield->branches;
		if (step->time_follows) {
			flow->edges.nr = nr;
			w->instructions = instructions;
			pt_walker_time(w, time++);
		}
	}
	flow->edges.nr = nr;
	flow->walked.nr = sifted ? nr : 0;
	w->instructions = instructions;
	w->branches = branches;
}

PT_HOT static void write_all(const struct pt_journal *journal, struct pt_walker *w,
			     const u32 *lists)
{
	const struct pt_rules *rules = w->rules;
	struct pt_flow *flow = w->flow;

	if (!rules->edges || rules->counts_only) {
		write_steps(journal, w, lists, 0, false);
		return;
	}
	for (const struct pt_journal_step *step = journal->steps; step < journal->end; step++)
		__builtin_prefetch(lists + step->yield.list);
	if (!array_reserve(&flow->edges, ROOM) ||
	    (rules->sieve && !array_reserve(&flow->walked, ROOM)))
		w->chunk->failed = true;
	else if (rules->sieve)
		write_steps(journal, w, lists, VECTOR, true);
	else if (rules->edges & (PT_BRANCH | PT_ANY_EDGE))
		write_steps(journal, w, lists, 2 * VECTOR, false);
	else /* calls and returns are few to a step */
		write_steps(journal, w, lists, VECTOR, false);
}

void pt_journal_write(struct pt_journal *journal, struct pt_walker *w, const u32 *lists)
{
	if (journal->end != journal->steps)
		write_all(journal, w, lists);
	journal->end = journal->steps;
}
