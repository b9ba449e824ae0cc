/* SPDX-License-Identifier: MIT */
/*
 * The return addresses that RET compression refers to, as block numbers. The current block sits on
 * top of them, so a call, a return and a jump are all a store and a move of the top. Below the
 * oldest known entry are zeros, which makes popping an empty stack harmless.
 */
#ifndef PTCAP_PT_STACK_H
#define PTCAP_PT_STACK_H

#include "pt/code.h"

#define PT_STACK_DEPTH 64 /* the CPU's */
#define PT_STACK_SLOTS 256
#define PT_STACK_MARGIN 24 /* more than one memoised step can move or write */

struct pt_stack {
	u32 *top;
	u32 slots[PT_STACK_SLOTS];
	u64 addresses[PT_STACK_SLOTS]; /* of the slots that hold PT_BLOCK_STALE */
};

/* Forgets the return addresses, and makes @block the current one. */
void pt_stack_clear(struct pt_stack *stack, u32 block);

/* Turns the return addresses, which were met in @space, stale. */
void pt_stack_detach(struct pt_stack *stack, const struct pt_code *code, const struct space *space);

void pt_stack_recentre(struct pt_stack *stack);

static inline bool pt_stack_near_edge(const struct pt_stack *stack, const u32 *top)
{
	return (size_t)((const char *)top - (const char *)(stack->slots + PT_STACK_MARGIN)) >=
	       (PT_STACK_SLOTS - 2 * PT_STACK_MARGIN) * sizeof(*top);
}

#endif
