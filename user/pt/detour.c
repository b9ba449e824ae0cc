// SPDX-License-Identifier: MIT
#include "pt/detour.h"

#include <emmintrin.h>

static bool same_detour(const struct pt_detour *a, const struct pt_detour *b)
{
	return !((a->interrupted ^ b->interrupted) | (a->left ^ b->left) |
		 (a->resumed ^ b->resumed));
}

/* A number is never used twice, so the memo cannot confuse one that was dropped here. */
static u32 number_of(struct pt_detours *detours, struct pt_detour detour)
{
	u64 hash = ((detour.interrupted + detour.left) * 0x9e3779b97f4a7c15 + detour.resumed) *
		   0xd6e8feb86659fd93;
	struct pt_detour *set = detours->sets[hash >> (64 - PT_DETOUR_BITS)];

	if (likely(same_detour(&set[0], &detour)))
		return set[0].number;
	if (same_detour(&set[1], &detour))
		return set[1].number;
	if (detours->nr == PT_FIRST_DETOUR)
		return 0;
	detour.number = PT_FIRST_DETOUR + detours->nr++;
	set[1] = set[0];
	set[0] = detour;
	return detour.number;
}

static u32 detour_at(struct pt_detours *detours, const u8 *token, const u64 *ip)
{
	struct pt_detour detour = {};

	if ((*token & PT_TOKEN_TYPE) == PT_TOKEN_FUP) {
		if (*token++ == PT_TOKEN_FUP || !*ip)
			return 0;
		detour.interrupted = *ip++;
	}
	if ((token[0] & PT_TOKEN_TYPE) != PT_TOKEN_PGD ||
	    (token[1] & PT_TOKEN_TYPE) != PT_TOKEN_PGE || token[1] == PT_TOKEN_PGE ||
	    (token[0] != PT_TOKEN_PGD && !ip[0]))
		return 0;
	detour.left = token[0] == PT_TOKEN_PGD ? 0 : ip[0];
	detour.resumed = ip[1];
	return number_of(detours, detour);
}

/* Odd tokens have an address each, so counting those before a token finds its own. */
__attribute__((target_clones("popcnt", "default"))) static void
number_all(struct pt_detours *detours, const u8 *token, const u8 *end, const u64 *ip, u64 *numbers)
{
	for (size_t before = 0; token < end; token += sizeof(__m128i)) {
		__m128i tokens = _mm_loadu_si128((const __m128i *)token);
		__m128i types = tokens & _mm_set1_epi8(PT_TOKEN_TYPE);
		u32 odd = _mm_movemask_epi8(_mm_slli_epi16(tokens, 7));
		u32 starts = _mm_movemask_epi8(_mm_cmpeq_epi8(types, _mm_set1_epi8(PT_TOKEN_PGD)) |
					       _mm_cmpeq_epi8(types, _mm_set1_epi8(PT_TOKEN_FUP)));

		for (; starts; starts &= starts - 1) {
			int at = __builtin_ctz(starts);
			size_t index = before + __builtin_popcount(odd & ((1U << at) - 1));

			numbers[index] = detour_at(detours, token + at, ip + index);
		}
		before += __builtin_popcount(odd);
	}
}

void pt_detours_number(struct pt_detours *detours, const u8 *token, const u8 *end, const u64 *ip,
		       u64 *numbers)
{
	number_all(detours, token, end, ip, numbers);
}
