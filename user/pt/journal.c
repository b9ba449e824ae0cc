// SPDX-License-Identifier: MIT
#include "pt/journal.h"

#include "pt/hot.h"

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

/* Where the flow stands before a step that follows a time, or before the first. */
struct stand {
	const struct pt_journal_step *step;
	u32 edge, instructions, branches;
};

static inline void write_ticks(const struct stand *stands, size_t nr, const struct pt_time *times,
			       struct pt_flow *flow)
{
	struct pt_tick *ticks = flow->ticks.at + flow->ticks.nr;

	for (size_t i = 0; i < nr; i++)
		ticks[i] = (struct pt_tick){ times[i].tsc, times[i].cycles, stands[i].edge,
					     stands[i].instructions };
	flow->ticks.nr += nr;
}

/*
 * Does for each time what pt_walker_time() and pt_walker_bind() do. @end stands for the
 * journal's end. Times come at no predictable steps, which is why they have a loop of their own.
 */
static __always_inline void write_times(const struct stand *stand, const struct stand *end,
					const struct pt_time *time, struct pt_walker *w, bool lists)
{
	struct pt_flow *flow = w->flow;
	struct pt_mark *last = &flow->marks.at[flow->marks.nr - 1], previous = *last;
	bool all_marks = w->rules->all_marks;
	struct pt_watch watch = w->watch;

	if (w->rules->ticks)
		write_ticks(stand + 1, end - stand - 1, time, flow);
	if (stand + 1 < end)
		watch.read_at = w->instructions + (u32)(end[-1].instructions - w->instructions);
	if (!watch.pending && ++stand < end)
		watch.now = time++->tsc;
	for (; stand < end; watch.now = time++->tsc) {
		const struct pt_journal_step *step = stand->step, *stop = stand[1].step;
		struct pt_mark mark = { watch.now, stand->edge, stand->branches };

		for (; step < stop && unlikely(step->yield.prefix_edges == PT_STEP_UNBOUND);
		     step++) {
			mark.edge += lists ? step->yield.nr_edges : 0;
			mark.branches += step->yield.branches;
		}
		watch.pending = step == stop;
		if (likely(step < stop && watch.now > watch.shown)) {
			mark.edge += lists ? step->yield.prefix_edges : 0;
			mark.branches += step->yield.prefix_branches;
			last = pt_watch_mark(&watch, last, mark,
					     pt_mark_unused(&watch, previous, mark, all_marks));
			previous = mark;
		}
		if (++stand == end)
			break;
	}
	flow->marks.nr = last + 1 - flow->marks.at;
	w->watch = watch;
}

/* @width is how many edges to copy without asking how many there are; 0 lists none. */
static __always_inline void write_steps(const struct pt_journal *journal, struct pt_walker *w,
					const u32 *lists, size_t width, bool sifted)
{
	const struct pt_journal_step *step = journal->steps, *end = journal->end;
	struct stand stands[PT_JOURNAL_STEPS + 2], *stand = stands;
	struct pt_flow *flow = w->flow;
	u32 *edges = flow->edges.at, *walked = flow->walked.at;
	u64 instructions = w->instructions, branches = w->branches;
	size_t nr = flow->edges.nr;

	for (bool timed = true;; timed = step++->time_follows) {
		const u32 *list;
		size_t nr_edges;

		*stand = (struct stand){ step, nr, instructions, branches };
		stand += timed;
		if (step == end)
			break;
		list = lists + step->yield.list;
		nr_edges = width ? step->yield.nr_edges : 0;
		if (width)
			copy_words(edges + nr, list, nr_edges, width, 0);
		/* The memo keeps a step's counts after its edges, and from the step's start. */
		if (sifted)
			copy_words(walked + nr, list + nr_edges, nr_edges, width, instructions);
		nr += nr_edges;
		instructions += step->yield.instructions;
		branches += step->yield.branches;
	}
	stand->step = end;
	write_times(stands, stand, journal->time, w, width);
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

	if (!array_reserve(&flow->marks, PT_JOURNAL_STEPS + 1) || !flow->marks.nr ||
	    (rules->ticks && !array_reserve(&flow->ticks, PT_JOURNAL_STEPS))) {
		w->chunk->failed = true;
		return;
	}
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
