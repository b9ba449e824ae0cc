/* SPDX-License-Identifier: MIT */
/* What the walker's files share. Everything else uses walker.h. */
#ifndef PTCAP_PT_WALK_H
#define PTCAP_PT_WALK_H

#include "pt/packet.h"
#include "pt/walker.h"

#define NO_OFFSET SIZE_MAX

/* The address in a TIP, PGE, PGD or FUP. */
struct walk_ip {
	u64 address;
	enum pt_compression compression;
};

static inline struct pt_block *walk_current(const struct pt_walker *w)
{
	return pt_code_block(w->code, *w->stack.top);
}

/* walk_code.c */

/* Where a walk should end, if it gets there before it needs a packet. */
struct walk_goal {
	enum {
		GOAL_INSTRUCTION,
		GOAL_FILTER_EDGE
	} type;
	struct walk_ip ip;
	struct location at; /* GOAL_INSTRUCTION */
	int index;	    /* set: how many instructions of the last block come before it, or -1 */
};

struct location walk_target(const struct pt_walker *w, const struct pt_block *block, bool taken);
struct pt_edge walk_edge(const struct pt_block *block, bool taken, struct location to);
bool walk_leaves_filter(const struct pt_walker *w, const struct pt_block *block, bool taken,
			struct walk_ip ip);
/* Returns the block that it stopped in, or NULL after an error. */
struct pt_block *walk_run(struct pt_walker *w, struct walk_goal *goal);
void walk_follow(struct pt_walker *w, struct pt_block *block, bool taken);
void walk_jump(struct pt_walker *w, struct pt_block *block, u32 next);
void walk_push_or_pop(struct pt_walker *w, struct pt_block *block);
void walk_enter(struct pt_walker *w, u64 address);
void walk_leave(struct pt_walker *w, enum pt_state state, u64 address);
void walk_change(struct pt_walker *w, const struct space *space, u8 mode);

/* walk_branch.c */
u8 walk_outcomes(struct pt_walker *w, u8 token);
void walk_tip(struct pt_walker *w, struct walk_ip ip);
void walk_fup(struct pt_walker *w, struct walk_ip ip);
void walk_pge(struct pt_walker *w, struct walk_ip ip);
void walk_pgd(struct pt_walker *w, struct walk_ip ip);
void walk_begin(struct pt_walker *w, u64 address, u16 flags);
void walk_abandon_deferred(struct pt_walker *w);
bool walk_reach(struct pt_walker *w, u64 address);
void walk_settle(struct pt_walker *w, u64 address);

/* walk_status.c */
void walk_other(struct pt_walker *w, size_t offset);
void walk_up_to_psb(struct pt_walker *w, size_t offset);
void walk_end_psb(struct pt_walker *w);
void walk_bound_events(struct pt_walker *w, u64 address);
u16 walk_apply_mode(struct pt_walker *w);
void walk_events_with(struct pt_walker *w, u64 from, u64 to, u16 flags, bool bound);

/* walk_quick.c */
void walk_quick_sample(struct pt_walker *w, u64 address);
void walk_quick(struct pt_walker *w, enum pt_token type, struct walk_ip ip);

/* walk_report.c */
void walk_out_of_memory(struct pt_walker *w);
void walk_look_up_space(struct pt_walker *w, u64 tsc);
void walk_estimate_time(struct pt_walker *w);
u32 walk_number_edge(struct pt_walker *w, const struct pt_edge *edge);
/* Accounts for the instructions of the edges that the sieve has held back. */
void walk_catch_up(struct pt_walker *w);
void walk_add_edge(struct pt_walker *w, const struct pt_edge *edge);
void walk_event(struct pt_walker *w, struct pt_event event);
void walk_switch_event(struct pt_walker *w, enum pt_switch_point point);
void walk_error(struct pt_walker *w, enum pt_error error, u64 address, const char *reason);
void walk_close_flow(struct pt_walker *w);

/* A branch is about to use a token. */
static inline void walk_consume(struct pt_walker *w)
{
	if (!w->step.consumed) {
		w->step.consumed = true;
		w->step.prefix = w->flow->edges.nr;
		w->step.branches = w->branches;
	}
	if (w->watch.pending)
		pt_walker_bind(w, w->flow->edges.nr, w->branches);
}

static inline bool walk_lists(const struct pt_walker *w, u16 flags)
{
	return flags & w->rules->edges;
}

static inline bool walk_lists_edge(const struct pt_walker *w, const struct pt_edge *edge)
{
	if (w->rules->decisions_only)
		return pt_edge_completes(edge) && (edge->conditional || edge->indirect);
	return walk_lists(w, edge->flags) && (!w->rules->sieve || w->rules->sieve(edge));
}

/* @number is 0 for an edge that is not listed. */
static inline void walk_list_edge(struct pt_walker *w, u32 number, u16 flags)
{
	w->branches += flags & PT_BRANCH;
	if (number && (!array_push(&w->flow->edges, number) ||
		       (w->rules->sieve && !array_push(&w->flow->walked, w->instructions))))
		walk_out_of_memory(w);
}

#endif
