/* SPDX-License-Identifier: MIT */
/* What tracing needs to know of an x86 instruction: its size, and how control leaves it. */
#ifndef PTCAP_PT_INSTRUCTION_H
#define PTCAP_PT_INSTRUCTION_H

#include "base/types.h"

#define PT_INSTRUCTION_MAX 15

/* The first two need no packet. */
enum pt_exit {
	PT_EXIT_FALL,
	PT_EXIT_DIRECT,
	PT_EXIT_CONDITIONAL,
	PT_EXIT_RETURN, /* a near one, which the CPU may compress */
	PT_EXIT_INDIRECT,
	PT_EXIT_NO_CODE,
};

struct pt_instruction {
	u8 size;
	u8 exit;     /* enum pt_exit */
	u16 flags;   /* enum pt_flag, for when it branches */
	bool pushes; /* the CPU notes its return address, for RET compression */
	u8 head; /* bytes that settle all of this but the displacement; 0 if later ones matter */
	s32 displacement; /* of a direct target, from the next instruction */
};

/* False if @code does not start with a whole, valid instruction. */
bool pt_instruction_decode(const u8 *code, size_t size, int bits, struct pt_instruction *insn);

/* Reads a direct branch's displacement, which is all that follows its head. */
static inline void pt_instruction_aim(struct pt_instruction *insn, const u8 *code)
{
	const u8 *bytes = code + insn->head;
	int size = insn->size - insn->head;

	if (insn->exit == PT_EXIT_DIRECT || insn->exit == PT_EXIT_CONDITIONAL)
		insn->displacement = size == 1 ? (s8)*bytes :
				     size == 2 ? (s16)load16(bytes) :
						 (s32)load32(bytes);
}

#endif
