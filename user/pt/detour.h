/* SPDX-License-Identifier: MIT */
/*
 * A detour is a stretch that is not traced: a TIP.PGD, perhaps after an interrupt's FUP, and the
 * TIP.PGE that follows it. Under an address filter, every call to a library is one. Each distinct
 * detour gets a number, with which it can end a memoised step just as a TIP does with its block's.
 */
#ifndef PTCAP_PT_DETOUR_H
#define PTCAP_PT_DETOUR_H

#include "pt/scan.h"

#define PT_DETOUR_BITS 11
#define PT_FIRST_DETOUR (1U << 31) /* above every block's number */

struct pt_detour {
	u64 interrupted, left, resumed; /* 0 where there is no such address */
	u32 number;
};

/* The recent ones, two to a set. Zeroed at first. */
struct pt_detours {
	struct pt_detour sets[1 << PT_DETOUR_BITS][2];
	u32 nr;
};

/*
 * For each FUP and TIP.PGD from @token to the end of an untimed window, stores the number of the
 * detour that it starts, or 0. @ip and @numbers go with the first token that has an address.
 */
void pt_detours_number(struct pt_detours *detours, const u8 *token, const u8 *end, const u64 *ip,
		       u64 *numbers);

/* The tokens of the detour that starts with @token. */
static inline u32 pt_detour_size(u8 token)
{
	return (token & PT_TOKEN_TYPE) == PT_TOKEN_FUP ? 3 : 2;
}

#endif
