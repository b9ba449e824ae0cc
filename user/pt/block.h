/* SPDX-License-Identifier: MIT */
/* Straight runs of code, each ending at its first branch. */
#ifndef PTCAP_PT_BLOCK_H
#define PTCAP_PT_BLOCK_H

#include "pt/rules.h"
#include "pt/shapes.h"

/* CPU state that changes how code decodes or is reported. Each mode has its own blocks. */
enum pt_mode {
	PT_MODE_32 = 1,
	PT_MODE_16 = 2,
	PT_MODE_IN_TX = 4,
	PT_MODE_INTR_DISABLE = 8,
	PT_MODES = 16,
};

enum pt_trait {
	PT_BLOCK_PUSHES = 1,
	PT_BLOCK_KERNEL = 2,
	PT_BLOCK_SWITCH = 4,  /* it is where the kernel switches tasks */
	PT_BLOCK_PTWRITE = 8, /* its jump announces an emulated PTWRITE */
};

/* Only the links change once a block is stored: see code.h. */
struct pt_block {
	/* Where falling through and branching lead, or 0; for an indirect branch, one target. */
	u32 next[2];
	u32 edge[2];
	u16 flags; /* of the edge that takes its branch */
	u16 lead;  /* bytes before the last instruction */
	u8 instructions;
	u8 size;   /* of the last instruction */
	u8 exit;   /* enum pt_exit */
	u8 mode;   /* enum pt_mode */
	u8 traits; /* enum pt_trait */
	s32 displacement;
	u64 arrival; /* the last indirect branch to here: its block's index, above its edge */
	struct location start;
};

static inline int pt_mode_bits(u8 mode)
{
	return 64 >> (mode & (PT_MODE_32 | PT_MODE_16));
}

static inline u8 pt_mode_of_bits(int bits)
{
	return (bits == 32 ? PT_MODE_32 : 0) | (bits == 16 ? PT_MODE_16 : 0);
}

/* The flags that every edge has in this mode. */
static inline u16 pt_mode_flags(u8 mode)
{
	return PT_ANY_EDGE | (mode & PT_MODE_IN_TX ? PT_IN_TX : 0) |
	       (mode & PT_MODE_INTR_DISABLE ? PT_INTR_DISABLE : 0);
}

static inline struct location pt_block_last(const struct pt_block *block)
{
	return (struct location){ block->start.region, block->start.offset + block->lead };
}

/* As much of an edge's block as finding its instructions takes. */
static inline struct pt_block pt_edge_block(const struct pt_edge *edge)
{
	return (struct pt_block){
		.start = pt_edge_start(edge),
		.lead = edge->lead,
		.mode = pt_mode_of_bits(edge->bits),
	};
}

struct pt_block pt_block_decode(const struct pt_rules *rules, struct pt_shapes *shapes,
				const struct space *space, struct location start, u8 mode);

/* Where its instruction number @index starts. */
struct location pt_block_instruction(const struct pt_block *block, int index);

/* How many of its instructions come before @at; -1 if none of them starts there. */
int pt_block_index(const struct pt_block *block, struct pt_shapes *shapes, struct location at);

#endif
