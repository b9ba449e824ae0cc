// SPDX-License-Identifier: MIT
/*
 * A step is what the walker does with the current block, up to three TNT tokens and the TIP after
 * them. Repeating one is a table lookup and a few stores, so the time goes in waiting for memory.
 * Several chunks therefore take turns, each in a lane, and a lane prefetches its next entry while
 * the others run. Nothing here knows what a packet means.
 */
#include "pt/engine.h"

#include <errno.h>

#include "pt/hot.h"
#include "pt/journal.h"

#define WIDEN_EVERY 64 /* turns */
#define HOT_HITS 128
#define USUAL_SLOTS 4

struct lane {
	struct pt_key key;	/* of its next step; no entry has it if that is not a plain one */
	struct pt_entry *entry; /* the key's home */
	bool waited;		/* for what a miss at the home needs */
	u32 context;		/* in which the targets were looked up */
	struct pt_cursor cursor;
	struct pt_walker walker;
	struct pt_journal journal;
	struct pt_scanner scanner;
	struct pt_window window;
	u64 targets[PT_WINDOW_ROOM]; /* the blocks at window.ips */
};

/* No block has this number, so no entry matches it. */
#define UNKNOWN_TARGET PT_BLOCK_RETURNS

static __always_inline u64 *target_of(const u64 *ip)
{
	return (u64 *)((char *)ip + offsetof(struct lane, targets) -
		       offsetof(struct lane, window.ips));
}

struct pt_engine {
	struct pt_code *code;
	struct pt_memo memo;
	bool plain;
	u64 unharvested; /* bytes decoded since the hits were last cleared */
	struct pt_caches caches;
	struct lane lanes[PT_LANES];
};

struct pt_engine *pt_engine_new(struct pt_code *code, size_t budget)
{
	struct pt_engine *engine = calloc(1, sizeof(*engine));

	if (!engine)
		return NULL;
	engine->code = code;
	engine->plain = !budget;
	for (int i = 0; i < PT_LANES; i++)
		engine->lanes[i].journal.end = engine->lanes[i].journal.steps;
	if (!pt_memo_init(&engine->memo, budget, code->rules->counts_only))
		return engine;
	pt_engine_free(engine);
	return NULL;
}

void pt_engine_free(struct pt_engine *engine)
{
	if (!engine)
		return;
	pt_memo_free(&engine->memo);
	free(engine);
}

u64 *pt_engine_counts(struct pt_engine *engine)
{
	pt_memo_harvest(&engine->memo);
	return engine->memo.counts;
}

void pt_engine_forget(struct pt_engine *engine)
{
	pt_memo_clear(&engine->memo);
	memset(engine->caches.targets, 0, sizeof(engine->caches.targets));
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is an initialiser */
#define FORM(type, compression) [(type) | (compression) << 5] = -1
#define ADDRESSED(type) FORM(type, 1), FORM(type, 2), FORM(type, 3), FORM(type, 4), FORM(type, 6)

/* All ones for a token that can end a step. */
static const s8 end_masks[256] = { ADDRESSED(PT_TOKEN_TIP) };

/*
 * Looks up the rest of the window's addresses in one go. These loads overlap, which they could not
 * as part of each step. Being only a cache, a wrong guess at what is an address does no harm.
 */
static void look_up_targets(const struct pt_engine *engine, struct lane *lane)
{
	const u64 *end = lane->window.ips + lane->window.nr_ips;
	u32 context = lane->context = lane->walker.context;

#pragma GCC unroll 4
	for (const u64 *ip = lane->cursor.ip; ip < end; ip++) {
		const struct pt_target *target = &engine->caches.targets[pt_target_slot(*ip)];

		if (likely(target->address == *ip) && likely(target->context == context))
			*target_of(ip) = target->block;
		else
			*target_of(ip) = UNKNOWN_TARGET;
	}
}

/* Makes the key for @word, the next four tokens, without a branch that could be mispredicted. */
static __always_inline void aim(const struct pt_memo *memo, struct lane *lane, const u32 *top,
				u64 block, const u64 *ip, u32 word, u32 reach)
{
	/* The low bit of a token says that it is no TNT. */
	u32 width = __builtin_ctz((word & 0x01010101) | 1U << reach);
	u64 tnts = word & ((1U << width) - 1);
	struct pt_key key = {
		.blocks = block << 32 | (top[-1] & -(block & PT_BLOCK_RETURNS)),
		.input = tnts << 32 | (*target_of(ip) & (u32)end_masks[word >> width & 0xff]),
	};

	lane->key = key;
	lane->entry = pt_memo_home(memo, pt_key_hash(key));
	__builtin_prefetch(lane->entry);
}

/*
 * Long keys make for few steps but many entries, and each costs as much as dozens of steps to
 * learn. So a key starts with one TNT token. When a step that used all of its key is hot, the one
 * before it is told to take a token more next time.
 */
#define FIRST_REACH 8

static void widen(struct pt_entry *previous, const struct pt_entry *entry)
{
	if (previous && entry && entry->hits >= HOT_HITS && previous->reach < 8 * PT_STEP_TNTS &&
	    8 * entry->tokens == previous->reach && !entry->ips)
		previous->reach += 8;
}

static void settle(const struct pt_engine *engine, struct lane *lane)
{
	pt_journal_write(&lane->journal, &lane->walker, engine->memo.lists);
	lane->journal.time = lane->cursor.time;
}

/* Notes a step, and passes over a time after it unless the space may change then. */
static __always_inline u32 journal_step(const struct pt_engine *engine, struct lane *lane,
					const struct pt_entry *entry, u8 **token, u32 word)
{
	struct pt_journal_step *step = lane->journal.end++;
	bool time =
		((u8)word == PT_TOKEN_TIME) & (lane->cursor.time->tsc < lane->walker.watch.until);
	u32 next = load32(*token + 1);

	step->yield = entry->yield;
	step->time_follows = time;
	lane->cursor.time += time;
	*token += time;
	if (unlikely(step == &lane->journal.steps[PT_JOURNAL_STEPS - 1]))
		settle(engine, lane);
	return word ^ ((word ^ next) & -(u32)time);
}

/* Without @journalled, a step only adds to the totals. */
static __always_inline void repeat(struct pt_engine *engine, struct lane *lane,
				   struct pt_entry *entry, bool journalled)
{
	struct pt_walker *w = &lane->walker;
	u32 *top = w->stack.top - entry->pops;
	u8 *token = lane->cursor.token + entry->tokens;
	const u64 *ip = lane->cursor.ip + entry->ips;
	u32 word = load32(token) ^ entry->change;

	if (journalled) {
		word = journal_step(engine, lane, entry, &token, word);
	} else {
		w->instructions += entry->yield.instructions;
		w->branches += entry->yield.branches;
	}

	/* Words above the top do no harm. A longer store would often straddle cache lines. */
	memcpy(top, entry->slots, USUAL_SLOTS * sizeof(u32));
	if (unlikely(entry->pushes >= USUAL_SLOTS))
		memcpy(top, entry->slots, sizeof(entry->slots));
	w->stack.top = top += entry->pushes;
	if (unlikely(pt_stack_near_edge(&w->stack, top))) {
		pt_stack_recentre(&w->stack);
		top = w->stack.top;
	}
	entry->hits++;
	lane->cursor.ip = ip;
	lane->cursor.token = token;
	*token = word;
	aim(&engine->memo, lane, top, entry->slots[entry->pushes], ip, word, entry->reach);
}

/* Lets the walker take the step, and memoises it if it can be repeated. */
static void learn(struct pt_engine *engine, struct lane *lane)
{
	struct pt_walker *w = &lane->walker;
	struct pt_cursor start = lane->cursor;
	const struct pt_step *step = &w->step;
	u32 word = load32(start.token), tokens = lane->key.input >> 32, *top = w->stack.top;
	u32 left = !!(tokens & 0xff) + !!(tokens & 0xff00) + !!(tokens & 0xff0000) +
		   !!(u32)lane->key.input;
	size_t first = w->flow->edges.nr, used, edges;
	u64 branches = w->branches;
	struct pt_entry entry;

	w->step = (struct pt_step){ .active = true, .low = top, .instructions = w->instructions };
	while (left && pt_walker_take(w, &lane->cursor))
		left--;
	w->step.active = false;

	used = lane->cursor.token - start.token;
	edges = w->flow->edges.nr - first;
	if (step->impure || !pt_walker_plain(w) || w->stack.top - step->low >= PT_STEP_SLOTS ||
	    edges >= PT_STEP_EDGES || w->branches - branches > UINT8_MAX ||
	    w->instructions - step->instructions > UINT16_MAX)
		return;

	entry = (struct pt_entry){
		.key = lane->key,
		.yield.instructions = w->instructions - step->instructions,
		.yield.branches = w->branches - branches,
		.yield.nr_edges = edges,
		.yield.prefix_edges = step->consumed ? step->prefix - first : PT_STEP_UNBOUND,
		.yield.prefix_branches = step->branches - branches,
		.pops = top - step->low,
		.pushes = w->stack.top - step->low,
		.tokens = used,
		.reach = FIRST_REACH,
		.ips = lane->cursor.ip - start.ip,
		.change = left ? (u8)(word >> 8 * used) ^ *lane->cursor.token : 0,
	};
	memcpy(entry.slots, step->low, sizeof(entry.slots));
	pt_memo_add(&engine->memo, &entry, edges ? w->flow->edges.at + first : NULL);
	for (size_t i = first; i < w->flow->walked.nr; i++)
		pt_memo_append(&engine->memo, w->flow->walked.at[i] - step->instructions);
}

static bool refill(struct lane *lane)
{
	if (lane->walker.chunk->failed || !pt_scan_window(&lane->scanner, &lane->window))
		return false;
	lane->cursor = pt_window_cursor(&lane->window);
	lane->context = 0;
	lane->walker.tokens += lane->window.nr_tokens - lane->window.nr_times;
	return true;
}

static bool can_step(const struct pt_engine *engine, struct lane *lane, u8 token)
{
	if ((token & 1 && !end_masks[token]) || !pt_walker_plain(&lane->walker) || engine->plain)
		return false;
	if (lane->context != lane->walker.context)
		look_up_targets(engine, lane);
	return !(token & 1) || *target_of(lane->cursor.ip);
}

/* Gives tokens to the walker until a step can start. False at the end of the chunk. */
static bool advance(struct pt_engine *engine, struct lane *lane)
{
	struct pt_walker *w = &lane->walker;

	for (;;) {
		u8 token = *lane->cursor.token;

		if (token == PT_TOKEN_END) {
			if (!refill(lane))
				return false;
		} else if (can_step(engine, lane, token)) {
			lane->journal.time = lane->cursor.time;
			aim(&engine->memo, lane, w->stack.top, *w->stack.top, lane->cursor.ip,
			    load32(lane->cursor.token), FIRST_REACH);
			return true;
		} else {
			pt_walker_take(w, &lane->cursor);
		}
	}
}

/* The lane's step was not at its home. Returns its entry, or NULL after dealing with it. */
static __attribute__((noinline)) struct pt_entry *miss(struct pt_engine *engine, struct lane *lane,
						       bool *ended)
{
	if (lane->key.input) {
		struct pt_entry *entry;

		if ((u32)lane->key.input == UNKNOWN_TARGET) {
			*target_of(lane->cursor.ip) =
				pt_walker_block(&lane->walker, *lane->cursor.ip) ?: PT_BLOCK_STALE;
			lane->key.input ^= UNKNOWN_TARGET ^ *target_of(lane->cursor.ip);
		}
		/* Take another turn, rather than wait for memory. */
		lane->waited = !lane->waited;
		if (lane->waited) {
			pt_memo_prefetch(&engine->memo, lane->key);
			pt_code_prefetch(engine->code, *lane->walker.stack.top);
			*ended = false;
			return NULL;
		}
		entry = pt_memo_find(&engine->memo, lane->key);
		if (entry)
			return entry;
		for (int i = 0; pt_memo_full(&engine->memo) && i < PT_LANES; i++)
			settle(engine, &engine->lanes[i]);
		settle(engine, lane);
		learn(engine, lane);
	}
	settle(engine, lane);
	*ended = !advance(engine, lane);
	return NULL;
}

static void finish(struct pt_engine *engine, struct lane *lane)
{
	struct pt_flow *flow = lane->walker.flow;

	pt_walker_finish(&lane->walker);
	if (!engine->code->rules->counts_only)
		return;
	pt_memo_count(&engine->memo, flow->edges.at, flow->edges.nr);
	for (size_t i = 0; i < flow->marks.nr; i++)
		flow->marks.at[i].edge = 0;
	flow->edges.nr = 0;

	/* A step takes a sixth of a byte or, ending at a return, none: hits stay below 2^32. */
	engine->unharvested += lane->walker.chunk->size;
	if (engine->unharvested > UINT32_MAX / 32) {
		pt_memo_harvest(&engine->memo);
		engine->unharvested = 0;
	}
}

struct queue {
	struct pt_chunk *const *next, *const *end;
	bool listed;
};

/* Starts the lane on the next chunk of its kind that has a step in it. False if none is left. */
static bool board(struct pt_engine *engine, struct lane *lane, struct queue *queue, bool journalled)
{
	while (queue->next < queue->end) {
		struct pt_chunk *chunk = *queue->next++;

		if ((chunk->timed || queue->listed) != journalled)
			continue;
		pt_walker_start(&lane->walker, engine->code, &engine->caches, chunk);
		pt_walker_start_scan(&lane->walker, &lane->scanner, &lane->window);
		if (refill(lane) && advance(engine, lane))
			return true;
		finish(engine, lane);
	}
	return false;
}

struct race {
	struct queue queue;
	struct lane *lanes[PT_LANES];
	struct lane **end;
};

static __attribute__((noinline)) void change_chunk(struct pt_engine *engine, struct race *race,
						   struct lane **lane, bool journalled)
{
	finish(engine, *lane);
	if (!board(engine, *lane, &race->queue, journalled))
		*lane = *--race->end;
}

/* The entries that the lanes are about to repeat, where those are at home. */
static void peek(const struct pt_engine *engine, const struct race *race,
		 struct pt_entry *entries[PT_LANES])
{
	for (struct lane *const *lane = race->lanes; lane < race->end; lane++) {
		struct pt_entry *entry = (*lane)->entry;

		entries[*lane - engine->lanes] =
			pt_key_equal(entry->key, (*lane)->key) ? entry : NULL;
	}
}

static __always_inline void take_turn(struct pt_engine *engine, struct race *race, bool journalled)
{
	for (struct lane **at = race->lanes; at < race->end; at++) {
		struct lane *lane = *at;
		struct pt_entry *entry = lane->entry;
		bool ended;

		if (pt_key_equal(entry->key, lane->key) || (entry = miss(engine, lane, &ended)))
			repeat(engine, lane, entry, journalled);
		else if (ended)
			change_chunk(engine, race, at, journalled);
	}
}

static __always_inline void race(struct pt_engine *engine, struct queue queue, bool journalled)
{
	struct race race = { .queue = queue, .end = race.lanes };

	for (struct lane *lane = engine->lanes;
	     lane < engine->lanes + PT_LANES && board(engine, lane, &race.queue, journalled);
	     lane++)
		*race.end++ = lane;
	while (race.end > race.lanes) {
		struct pt_entry *before[PT_LANES] = { 0 }, *after[PT_LANES] = { 0 };

		for (int turn = 0; turn < WIDEN_EVERY; turn++) {
			if (turn == WIDEN_EVERY - 1)
				peek(engine, &race, before);
			take_turn(engine, &race, journalled);
		}
		peek(engine, &race, after);
		for (int i = 0; i < PT_LANES; i++)
			widen(before[i], after[i]);
	}
}

PT_HOT static void run(struct pt_engine *engine, struct pt_chunk *const *chunks, size_t nr_chunks)
{
	const struct pt_rules *rules = engine->code->rules;
	struct queue queue = { .next = chunks, .end = chunks + nr_chunks };

	queue.listed = rules->edges && !rules->counts_only;
	race(engine, queue, true);
	race(engine, queue, false);
}

void pt_engine_run(struct pt_engine *engine, struct pt_chunk *const *chunks, size_t nr_chunks)
{
	run(engine, chunks, nr_chunks);
}
