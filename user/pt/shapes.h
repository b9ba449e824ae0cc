/* SPDX-License-Identifier: MIT */
/*
 * One thread's cache of instruction shapes. The bytes before an instruction's displacement and
 * immediates settle all that tracing needs but a branch's target, and programs use the same few
 * thousand such heads over and over. A trie of them answers in a few loads.
 */
#ifndef PTCAP_PT_SHAPES_H
#define PTCAP_PT_SHAPES_H

#include "pt/instruction.h"

#define PT_SHAPE_NODES 4096
#define PT_SHAPE_KINDS 1024

/* A zeroed one is empty. */
struct pt_shapes {
	u16 nr_nodes, nr_kinds;
	struct pt_instruction kinds[PT_SHAPE_KINDS];
	u16 nodes[PT_SHAPE_NODES][256]; /* the first three are the roots for 16, 32 and 64 bits */
};

/* Gives what pt_instruction_decode() gives. @shapes may be NULL. */
bool pt_shapes_decode(struct pt_shapes *shapes, const u8 *code, size_t size, int bits,
		      struct pt_instruction *insn);

#endif
