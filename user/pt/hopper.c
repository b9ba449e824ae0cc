// SPDX-License-Identifier: MIT
/*
 * A hop's tokens are the one that opens it, its TNTs, and the one that closes it and opens the
 * next. A long hop is taken in open pieces, each from where the last one ended. What a hop
 * does is learnt from the walker.
 */
#include "pt/hopper.h"

#include <emmintrin.h>

#include "pt/hot.h"
#include "pt/lesson.h"
#include "pt/route.h"

#define HOP_TNTS 6
#define PIECE_TNTS 3
#define STRIDE 64	  /* tokens whose kinds make one word */
#define BATCH 192	  /* hops looked up together */
#define CACHED_HOPS 16384 /* more than these are worth prefetching */
#define NOTE_EVERY 16

/* Memory grows with a chunk. Between harvests, an edge runs under 2^32 times. */
#define MAX_CHUNK (4UL << 20)
#define MAX_UNHARVESTED (256UL << 20)

/* In a key, stands for the TNTs of a long hop. That hop does nothing; its pieces do. */
#define LONG_HOP ((u64)PT_TOKEN_OTHER << 8)

struct long_hop {
	u64 ips[2];  /* where the next piece starts, and the closing token's address */
	u32 at, end; /* its next TNT, and its closing token */
	struct {
		u64 from;
		u32 at;
	} earlier; /* to tell when it goes round a loop */
};

struct repeat {
	u32 number, times;
};

struct pt_hopper {
	struct pt_hop_memo memo;
	struct pt_collector *collector;
	size_t unharvested; /* bytes */
	u8 opener_bits;	    /* the mode, in the place of an opening token's compression */
	struct pt_route route;
	ARRAY(struct long_hop) long_hops;

	/* The chunk so far, which is only final if all of it turns out to be hops. */
	ARRAY(u32) taken;
	ARRAY(u8) first; /* for each of those, 1 if it had no hits before */
	ARRAY(struct repeat) repeats;

	struct pt_lesson lesson;
};

struct pt_hopper *pt_hopper_new(struct pt_code *code, size_t budget, struct pt_collector *collector)
{
	struct pt_hopper *hopper = calloc(1, sizeof(*hopper));

	if (!hopper)
		return NULL;
	hopper->lesson.code = code;
	hopper->collector = collector;
	if (!pt_hop_memo_init(&hopper->memo, budget))
		return hopper;
	pt_hopper_free(hopper);
	return NULL;
}

void pt_hopper_free(struct pt_hopper *hopper)
{
	if (!hopper)
		return;
	pt_hop_memo_free(&hopper->memo);
	pt_route_free(&hopper->route);
	pt_flow_free(&hopper->lesson.own.flow);
	free(hopper->taken.at);
	free(hopper->first.at);
	free(hopper->repeats.at);
	free(hopper->long_hops.at);
	free(hopper);
}

void pt_hopper_flush(struct pt_hopper *hopper)
{
	pt_hop_memo_harvest(&hopper->memo, hopper->collector);
	hopper->unharvested = 0;
}

void pt_hopper_forget(struct pt_hopper *hopper)
{
	pt_hop_memo_clear(&hopper->memo);
	memset(hopper->lesson.caches.targets, 0, sizeof(hopper->lesson.caches.targets));
}

static u32 learn(struct pt_hopper *hopper, struct pt_hop_key key)
{
	struct pt_lesson *lesson = &hopper->lesson;
	const struct pt_flow *flow = &lesson->own.flow;
	const u32 *counters;

	if (key.tokens == LONG_HOP)
		return pt_hop_memo_add(&hopper->memo, key, 0, NULL, 0);
	if (!pt_lesson_take(lesson, &key) || lesson->walker.instructions > UINT32_MAX)
		return 0;
	counters = hopper->collector->counters(hopper->collector);
	if (!counters)
		return 0;
	for (size_t i = 0; i < flow->edges.nr; i++)
		flow->edges.at[i] = counters[flow->edges.at[i]];
	return pt_hop_memo_add(&hopper->memo, key, lesson->walker.instructions, flow->edges.at,
			       flow->edges.nr);
}

static __attribute__((noinline)) u32 miss(struct pt_hopper *hopper, const u64 ips[2], u64 tokens)
{
	return pt_hop_memo_find(&hopper->memo, ips, tokens) ?:
		       learn(hopper, (struct pt_hop_key){ { ips[0], ips[1] }, tokens });
}

/* A copy of what the loops need, which their stores cannot alias. */
struct pass {
	struct pt_hopper *hopper;
	const u8 *tokens;
	const u32 *index;
	struct pt_hop *hops;
	u32 *taken;
	u8 *first;
	size_t nr_taken;
};

static __always_inline u32 guess(const struct pass *pass, u32 shift, const u64 ips[2], u64 tokens,
				 bool closed)
{
	return pass->index[pt_hop_hash(ips, tokens, closed) >> shift];
}

/* Counts a hit for the hop, whose number was guessed at @taken. NULL if it is no hop. */
static __always_inline struct pt_hop *take(const struct pass *pass, size_t taken, const u64 ips[2],
					   const u64 *tokens, bool closed)
{
	struct pt_hop *hop = &pass->hops[pass->taken[taken]];

	if (unlikely(!pt_hop_matches(hop, ips, *tokens, closed))) {
		pass->taken[taken] = miss(pass->hopper, ips, *tokens);
		if (!pass->taken[taken])
			return NULL;
		hop = &pass->hops[pass->taken[taken]];
	}
	pass->first[taken] = !hop->hits++;
	return hop;
}

static __always_inline struct pt_hop *take_next(struct pass *pass, u32 shift, const u64 ips[2],
						u64 tokens, bool closed)
{
	struct pt_hop *hop;

	pass->taken[pass->nr_taken] = guess(pass, shift, ips, tokens, closed);
	hop = take(pass, pass->nr_taken, ips, &tokens, closed);
	pass->nr_taken += !!hop;
	return hop;
}

/* A bit for each of the next STRIDE bytes that is odd. */
static __always_inline u64 odd_bytes(const u8 *bytes)
{
	u64 odd = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < STRIDE; i += sizeof(__m128i))
		odd |= (u64)_mm_movemask_epi8(
			       _mm_slli_epi16(_mm_loadu_si128((const __m128i *)(bytes + i)), 7))
		       << i;
	return odd;
}

/* By how many tokens follow the first, which loses its compression. */
#define KEEP(more) (UINT64_MAX >> 8 * (7 - (more)) & ~(u64)PT_TOKEN_COMPRESSION)
static const u64 keep[HOP_TNTS + 2] = { KEEP(0), KEEP(1), KEEP(2), KEEP(3),
					KEEP(4), KEEP(5), KEEP(6), KEEP(7) };

/* Gives the tokens for its key: the first two, which are no hop, if no TNT can follow the first. */
static __always_inline u64 put_off(struct pass *pass, size_t opener, size_t closer, const u64 *ip)
{
	struct pt_hopper *hopper = pass->hopper;
	u8 type = pass->tokens[opener] & PT_TOKEN_TYPE;

	hopper->long_hops.at[hopper->long_hops.nr++] =
		(struct long_hop){ .ips = { ip[0], ip[1] }, .at = opener + 1, .end = closer };
	return type == PT_TOKEN_TIP || type == PT_TOKEN_PGE ?
		       LONG_HOP :
		       load64(pass->tokens + opener) & keep[1];
}

/* Lists the tokens of the hops that close in the next STRIDE, and moves @opener on. */
static __always_inline u64 *list_tokens(struct pass *pass, u64 *words, size_t base, size_t *opener,
					const u64 *ips)
{
	const u64 opener_bits = pass->hopper->opener_bits, *first = words;

	for (u64 odd = odd_bytes(pass->tokens + base); odd; odd &= odd - 1, words++) {
		size_t closer = base + __builtin_ctzll(odd), more = closer - *opener;

		if (likely(more <= HOP_TNTS + 1))
			*words = (load64(pass->tokens + *opener) & keep[more]) | opener_bits;
		else
			*words = put_off(pass, *opener, closer, ips + (words - first));
		*opener = closer;
	}
	return words;
}

/* In several small loops, the CPU can overlap many more hops than in a large one. */
static __always_inline bool take_short_hops(struct pass *pass)
{
	const struct pt_hopper *hopper = pass->hopper;
	const size_t nr_tokens = hopper->route.tokens.nr;
	const u64 *ips = hopper->route.ips.at;
	size_t opener = 0, base = 1;

	while (base < nr_tokens) {
		const u32 shift = hopper->memo.shift;
		u64 words[BATCH + STRIDE];
		u32 *numbers = pass->taken + pass->nr_taken;
		size_t nr = 0;

		for (; base < nr_tokens && nr < BATCH; base += STRIDE)
			nr = list_tokens(pass, words + nr, base, &opener, ips + nr) - words;
#pragma GCC unroll 2
		for (size_t i = 0; i < nr; i++)
			numbers[i] = guess(pass, shift, ips + i, words[i], true);
		if (hopper->memo.nr_hops > CACHED_HOPS) {
#pragma GCC unroll 4
			for (size_t i = 0; i < nr; i++)
				__builtin_prefetch(&pass->hops[numbers[i]]);
		}
#pragma GCC unroll 2
		for (size_t i = 0; i < nr; i++) {
			if (!take(pass, pass->nr_taken + i, ips + i, words + i, true)) {
				pass->nr_taken += i;
				return false;
			}
		}
		pass->nr_taken += nr;
		ips += nr;
	}
	return true;
}

/* The next @count tokens of a long hop, opened as if by a TIP. */
static __always_inline u64 piece(const struct pt_hopper *hopper, const u8 *tokens, size_t count)
{
	return (load64(tokens) << 8 & keep[count]) | PT_TOKEN_TIP | hopper->opener_bits;
}

/* The hop is back where it was earlier. Skips the whole rounds in which the tokens repeat. */
static __attribute__((noinline)) void skip_rounds(struct pt_hopper *hopper, struct long_hop *hop)
{
	const u8 *tokens = hopper->route.tokens.at;
	const u32 period = hop->at - hop->earlier.at;
	u64 ips[2] = { hop->ips[0] };
	u32 same = hop->at, rounds;

	/* The closing token ends this, since it is no TNT. */
	while (load64(tokens + same) == load64(tokens + same - period))
		same += sizeof(u64);
	rounds = (same - hop->at) / period;
	if (!rounds || !array_reserve(&hopper->repeats, period))
		return;
	for (u32 at = hop->earlier.at; at < hop->at; at += PIECE_TNTS) {
		u32 number = pt_hop_memo_find(&hopper->memo, ips,
					      piece(hopper, tokens + at, PIECE_TNTS));

		hopper->repeats.at[hopper->repeats.nr++] = (struct repeat){ number, rounds };
		ips[0] = hopper->memo.hops[number].key.ips[1];
	}
	hop->at += rounds * period;
	hop->earlier.at = hop->at;
}

/*
 * Long hops advance side by side, a piece in each turn, until what is left of them is short. Now
 * and then each notes its place, and so finds the loops that it goes round.
 */
static __always_inline bool take_long_hops(struct pass *pass, struct long_hop *hops, size_t nr)
{
	struct pt_hopper *hopper = pass->hopper;
	struct long_hop *live[BATCH];
	size_t nr_live = nr;

	for (size_t i = 0; i < nr; i++)
		live[i] = &hops[i];
	for (u32 turn = 0; nr_live; turn++) {
		const bool notes = turn % NOTE_EVERY == 1;
		const u32 shift = hopper->memo.shift;
		size_t kept = 0;

		for (size_t i = 0; i < nr_live; i++) {
			struct long_hop *hop = live[i];
			u64 tokens = piece(hopper, pass->tokens + hop->at, PIECE_TNTS);
			const struct pt_hop *found =
				take_next(pass, shift, hop->ips, tokens, false);

			if (!found)
				return false;
			if (notes) {
				hop->earlier.from = hop->ips[0];
				hop->earlier.at = hop->at;
			}
			hop->ips[0] = found->key.ips[1];
			hop->at += PIECE_TNTS;
			if (unlikely(load64(pass->tokens + hop->at) ==
				     load64(pass->tokens + hop->earlier.at)) &&
			    hop->ips[0] == hop->earlier.from && hop->earlier.at)
				skip_rounds(hopper, hop);
			live[kept] = hop;
			kept += hop->end - hop->at > PIECE_TNTS;
		}
		nr_live = kept;
	}
	for (const struct long_hop *hop = hops; hop < hops + nr; hop++) {
		u64 tokens = piece(hopper, pass->tokens + hop->at, hop->end + 1 - hop->at);

		if (!take_next(pass, hopper->memo.shift, hop->ips, tokens, true))
			return false;
	}
	return true;
}

static __always_inline void keep_hits(const struct pass *pass)
{
	const struct pt_hopper *hopper = pass->hopper;
	struct pt_hop_memo *memo = &pass->hopper->memo;
	u32 *touched = memo->touched + memo->nr_touched;

	memset(pass->first + pass->nr_taken, 0, STRIDE);
	for (size_t base = 0; base < pass->nr_taken; base += STRIDE) {
		for (u64 first = odd_bytes(pass->first + base); first; first &= first - 1)
			*touched++ = pass->taken[base + __builtin_ctzll(first)];
	}
	memo->nr_touched = touched - memo->touched;
	for (size_t i = 0; i < hopper->repeats.nr; i++)
		pass->hops[hopper->repeats.at[i].number].hits += hopper->repeats.at[i].times;
}

PT_HOT static bool take_route(struct pt_hopper *hopper)
{
	struct pass pass = {
		.hopper = hopper,
		.tokens = hopper->route.tokens.at,
		.index = hopper->memo.index,
		.hops = hopper->memo.hops,
		.taken = hopper->taken.at,
		.first = hopper->first.at,
	};
	bool whole;

	hopper->long_hops.nr = hopper->repeats.nr = 0;
	whole = take_short_hops(&pass);
	for (size_t i = 0; whole && i < hopper->long_hops.nr; i += BATCH)
		whole = take_long_hops(&pass, hopper->long_hops.at + i,
				       MIN(hopper->long_hops.nr - i, BATCH));
	if (whole)
		keep_hits(&pass);
	for (size_t i = 0; !whole && i < pass.nr_taken; i++)
		pass.hops[pass.taken[i]].hits--;
	return whole;
}

/* Every hop and piece has a token of its own. */
static bool make_room(struct pt_hopper *hopper)
{
	size_t nr_tokens = hopper->route.tokens.nr;

	hopper->long_hops.nr = 0;
	return array_reserve(&hopper->taken, nr_tokens) &&
	       array_reserve(&hopper->first, nr_tokens + STRIDE) &&
	       array_reserve(&hopper->long_hops, nr_tokens / HOP_TNTS + 1);
}

bool pt_hopper_run(struct pt_hopper *hopper, const struct pt_chunk *chunk)
{
	struct pt_route *route = &hopper->route;

	if (chunk->size > MAX_CHUNK || !pt_route_read(route, hopper->lesson.code->rules, chunk) ||
	    !make_room(hopper))
		return false;
	hopper->lesson.chunk = chunk;
	hopper->opener_bits = pt_mode_of_bits(route->bits) << 5;
	if (hopper->unharvested > MAX_UNHARVESTED)
		pt_hopper_flush(hopper);
	hopper->unharvested += chunk->size;
	if (take_route(hopper))
		return true;
	if (!pt_hop_memo_full(&hopper->memo))
		return false;
	pt_hopper_flush(hopper);
	pt_hop_memo_clear(&hopper->memo);
	return take_route(hopper);
}
