// SPDX-License-Identifier: MIT
#include "pt/shapes.h"

#define ROOTS 3
/* A link is 0 if unknown, a kind's index with this bit, or else a node's index. */
#define LEAF 0x8000

static bool same_kind(const struct pt_instruction *a, const struct pt_instruction *b)
{
	return a->size == b->size && a->exit == b->exit && a->flags == b->flags &&
	       a->pushes == b->pushes && a->head == b->head;
}

/* Most instructions are of the first few kinds met. */
static u16 leaf_for(struct pt_shapes *shapes, const struct pt_instruction *insn)
{
	u16 kind = 0;

	while (kind < shapes->nr_kinds && !same_kind(&shapes->kinds[kind], insn))
		kind++;
	if (kind == PT_SHAPE_KINDS)
		return 0;
	if (kind == shapes->nr_kinds)
		shapes->kinds[shapes->nr_kinds++] = *insn;
	return LEAF | kind;
}

static void remember(struct pt_shapes *shapes, u16 node, const u8 *code,
		     const struct pt_instruction *insn)
{
	for (int i = 0; i < insn->head - 1; i++) {
		u16 *link = &shapes->nodes[node][code[i]];

		if (!*link && ROOTS + shapes->nr_nodes < PT_SHAPE_NODES)
			*link = ROOTS + shapes->nr_nodes++;
		if (!*link || *link & LEAF)
			return;
		node = *link;
	}
	shapes->nodes[node][code[insn->head - 1]] = leaf_for(shapes, insn);
}

bool pt_shapes_decode(struct pt_shapes *shapes, const u8 *code, size_t size, int bits,
		      struct pt_instruction *insn)
{
	u16 root = bits / 32, link = root;

	if (!shapes || size < PT_INSTRUCTION_MAX)
		return pt_instruction_decode(code, size, bits, insn);
	for (const u8 *byte = code; (link = shapes->nodes[link][*byte]) && !(link & LEAF);)
		byte++;
	if (link) {
		*insn = shapes->kinds[link & ~LEAF];
		pt_instruction_aim(insn, code);
		return true;
	}
	if (!pt_instruction_decode(code, size, bits, insn))
		return false;
	if (insn->head)
		remember(shapes, root, code, insn);
	return true;
}
