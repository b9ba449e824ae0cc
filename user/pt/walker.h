/* SPDX-License-Identifier: MIT */
/*
 * The walker is the one place that knows what packets mean for the flow. Tokens are pushed into it,
 * and it follows the code only as far as each one proves that the CPU got.
 *
 *   walker.c        a chunk's start and end; which handler a token goes to
 *   walk_code.c     following blocks, and the return stack
 *   walk_branch.c   TNT, TIP, FUP and the packets that turn tracing on and off
 *   walk_status.c   PSB+, modes, and the packets that only report events
 *   walk_report.c   times, events and errors, as the flow records them
 *   walk_quick.c    addresses without code
 */
#ifndef PTCAP_PT_WALKER_H
#define PTCAP_PT_WALKER_H

#include "pt/scan.h"
#include "pt/stack.h"
#include "pt/sync.h"

/* The block that an address leads to. */
#define PT_TARGET_BITS 13
struct pt_target {
	u64 address;
	u32 context; /* as in the walker */
	u32 block;
};

/* One thread's. Zeroed at first. */
struct pt_caches {
	struct pt_target targets[1 << PT_TARGET_BITS];
	struct pt_shapes shapes;
};

static inline size_t pt_target_slot(u64 address)
{
	return (u32)address * 0x9e3779b1U >> (32 - PT_TARGET_BITS);
}

/* What the walker did since the memo last reset this, so that the memo can repeat it. */
struct pt_step {
	bool active;	  /* the walk may stop early, where a memoised step has to end */
	bool impure;	  /* it used or changed more than the memo's key and entry hold */
	bool consumed;	  /* a branch has used a token */
	u32 prefix;	  /* position in the flow of that branch's edge */
	u64 branches;	  /* taken before it */
	u32 *low;	  /* the lowest top of the stack */
	u64 instructions; /* at its start */
};

/* The clock, and how it is shown. The memo's fast path keeps these too. */
struct pt_watch {
	u64 now;      /* as last read */
	u64 read_at;  /* instructions walked by then */
	u64 shown;    /* the time of the last mark */
	u64 until;    /* when the space may change */
	bool pending; /* no branch has happened at @now yet */
	bool pinned;  /* the last mark has an event, so it stays even if no branch follows */
};

/* The last packets' demands on the next FUP. */
#define PT_MAX_BOUND 8
struct pt_bound {
	struct pt_event events[PT_MAX_BOUND];
	u8 nr;
	bool alone; /* that FUP only gives their address, and starts no transfer */
	bool mode;  /* the last packet was a MODE, which a FUP would put into effect */
	bool abort; /* it starts a transaction's abort */
};

enum pt_state {
	PT_OFF, /* tracing is */
	PT_ON,
	PT_INTERRUPTED, /* a FUP came; its TIP has not */
	PT_OVERFLOWED,
	PT_LOST,      /* after an error, until an address comes */
	PT_LOST_CODE, /* the same, for lack of code */
	PT_GUEST,
};

struct pt_walker {
	/* Side by side, the compiler would add to these two in a vector, which is slower. */
	u64 instructions;
	struct pt_watch watch;
	u64 branches;
	u32 context; /* the space and the mode, in one word */
	struct pt_flow *flow;
	struct pt_caches *caches;
	struct pt_code *code;
	const struct pt_rules *rules;
	struct pt_chunk *chunk;
	const struct space *space;
	struct pt_step step;

	enum pt_state state;
	u8 mode, next_mode;
	u8 ratio; /* core to bus */
	bool in_psb, next_guest;
	bool stack_lost; /* an error hid calls whose returns may be compressed */
	u16 psb_ratio;	 /* the payload of a CBR in this PSB+ that changed it, or 0 */
	u64 address;	 /* the last one known, while there is no current block */
	size_t psb, block_start, trace_event_start; /* offsets of open groups of packets */
	struct {
		size_t offset;
		struct pt_psb psb;
		bool tracing;
	} last_read;
	struct pt_bound bound;
	struct pt_edge cut; /* PT_INTERRUPTED: the edge so far */
	u64 held;	    /* outcomes that wait for a deferred TIP, the oldest highest */
	u8 nr_held;
	u8 ptwrite_bits; /* still to come of an emulated PTWRITE */
	u32 ptwrite_event;
	u64 tokens, lost_tokens;
	const char *reason; /* for the last error */
	struct pt_stack stack;
};

/* Clears the chunk's results. */
void pt_walker_start(struct pt_walker *w, struct pt_code *code, struct pt_caches *caches,
		     struct pt_chunk *chunk);

/* Sets @scanner to the walker's chunk. */
void pt_walker_start_scan(const struct pt_walker *w, struct pt_scanner *scanner,
			  struct pt_window *scratch);

/* A place in a window. */
struct pt_cursor {
	u8 *token;
	const struct pt_time *time;
	const u64 *ip;
};

static inline struct pt_cursor pt_window_cursor(struct pt_window *window)
{
	return (struct pt_cursor){ window->tokens, window->times, window->ips };
}

/*
 * Takes the token at the cursor, which must not be PT_TOKEN_END, and moves on. False if an active
 * step ended first; what is left of the token is then written back in its place.
 */
bool pt_walker_take(struct pt_walker *w, struct pt_cursor *cursor);

void pt_walker_finish(struct pt_walker *w);

/* How far the flow is known to have got. */
u64 pt_walker_address(const struct pt_walker *w);

/* The number of the block at @address, or 0 when memory is out. */
u32 pt_walker_block(struct pt_walker *w, u64 address);

/* Is the stack all the state that the next TNT or TIP depends on? */
static inline bool pt_walker_plain(const struct pt_walker *w)
{
	return w->state == PT_ON && w->mode == w->next_mode && !w->in_psb && !w->next_guest &&
	       !w->nr_held && !w->ptwrite_bits && !w->bound.nr && !w->bound.mode &&
	       !w->rules->quick;
}

/* A time at which nothing was reported leaves no mark, and so has no say in how CPUs interleave. */
static inline bool pt_mark_unused(const struct pt_watch *watch, struct pt_mark last,
				  struct pt_mark next, bool all_marks)
{
	bool same = all_marks ? last.edge == next.edge : last.branches == next.branches;

	return same & !watch->pinned;
}

/* Shows the time of @mark. There must be room after @last; returns the mark that is then last. */
static inline struct pt_mark *pt_watch_mark(struct pt_watch *watch, struct pt_mark *last,
					    struct pt_mark mark, bool unused)
{
	last[1] = mark;
	last += !unused;
	last->tsc = watch->shown = mark.tsc;
	watch->pinned = false;
	return last;
}

/* The general forms of the two below. */
void pt_walker_mark(struct pt_walker *w, u32 edge, u32 branches);
void pt_walker_read_clock(struct pt_walker *w, const struct pt_time *time);

static inline void pt_walker_time(struct pt_walker *w, const struct pt_time *time)
{
	w->watch.now = time->tsc;
	w->watch.read_at = w->instructions;
	w->watch.pending = true;
	if (unlikely(time->tsc >= w->watch.until || w->rules->ticks))
		pt_walker_read_clock(w, time);
}

/* The first branch that a packet decides takes that packet's time; those before it do not. */
static inline void pt_walker_bind(struct pt_walker *w, u32 edge, u32 branches)
{
	w->watch.pending = false;
	if (w->watch.now > w->watch.shown) {
		w->watch.shown = w->watch.now;
		pt_walker_mark(w, edge, branches);
	}
}

#endif
