// SPDX-License-Identifier: MIT
#include "pt/stack.h"

#define MIDDLE (PT_STACK_SLOTS / 2)

void pt_stack_clear(struct pt_stack *stack, u32 block)
{
	memset(stack->slots, 0, MIDDLE * sizeof(*stack->slots));
	stack->top = stack->slots + MIDDLE;
	*stack->top = block;
}

void pt_stack_detach(struct pt_stack *stack, const struct pt_code *code, const struct space *space)
{
	for (size_t i = stack->top - stack->slots; i-- && stack->slots[i];) {
		if (stack->slots[i] == PT_BLOCK_STALE)
			continue;
		stack->addresses[i] =
			space_address(space, pt_code_block(code, stack->slots[i])->start);
		stack->slots[i] = PT_BLOCK_STALE;
	}
}

void pt_stack_recentre(struct pt_stack *stack)
{
	size_t top = stack->top - stack->slots;
	size_t kept = MIN(top, PT_STACK_DEPTH);

	memmove(&stack->slots[MIDDLE - kept], &stack->slots[top - kept], (kept + 1) * sizeof(u32));
	memmove(&stack->addresses[MIDDLE - kept], &stack->addresses[top - kept],
		kept * sizeof(u64));
	memset(stack->slots, 0, (MIDDLE - kept) * sizeof(u32));
	stack->top = stack->slots + MIDDLE;
}
