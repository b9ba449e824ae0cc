// SPDX-License-Identifier: MIT
#include "pt/block.h"

/* Software without PTWRITE jumps over this, then spells the value in 64 conditional branches. */
static const u8 ptwrite_mark[16] = "\x0f\x0bperf,ptwrite  ";

static const u8 *code_at(struct location at, size_t *size)
{
	return at.region ? at.region->code(at.region, at.offset, size) : NULL;
}

/* For an instruction that may run on into the next mapping. */
static bool decode_across(const struct space *space, struct location at, int bits,
			  struct pt_instruction *insn)
{
	u8 code[PT_INSTRUCTION_MAX];
	size_t size = space_read(space, space_address(space, at), code, sizeof(code));

	return pt_instruction_decode(code, size, bits, insn);
}

static void end_with(struct pt_block *block, const struct pt_instruction *insn, const u8 *after,
		     size_t left)
{
	block->exit = insn->exit;
	block->flags |= insn->flags;
	block->displacement = insn->displacement;
	/* A call to the next instruction only fetches its own address. */
	if (insn->pushes && (insn->exit != PT_EXIT_DIRECT || insn->displacement))
		block->traits |= PT_BLOCK_PUSHES;
	if (insn->exit == PT_EXIT_DIRECT && !insn->pushes &&
	    insn->displacement == sizeof(ptwrite_mark) && left >= sizeof(ptwrite_mark) &&
	    !memcmp(after, ptwrite_mark, sizeof(ptwrite_mark)))
		block->traits |= PT_BLOCK_PTWRITE;
}

struct pt_block pt_block_decode(const struct pt_rules *rules, struct pt_shapes *shapes,
				const struct space *space, struct location start, u8 mode)
{
	struct pt_block block = { .start = start, .mode = mode, .flags = pt_mode_flags(mode) };
	u64 address = space_address(space, start);
	int bits = pt_mode_bits(mode);
	size_t size = 0, used = 0;
	const u8 *code = code_at(start, &size);

	if (address >= rules->kernel_start)
		block.traits |= PT_BLOCK_KERNEL;
	if (address && address == rules->switch_address)
		block.traits |= PT_BLOCK_SWITCH;

	while (code && used < size && block.instructions < UINT8_MAX) {
		struct pt_instruction insn;

		if (!pt_shapes_decode(shapes, code + used, size - used, bits, &insn) &&
		    (used || !decode_across(space, start, bits, &insn)))
			break;
		if (used && rules->instruction_times && insn.exit >= PT_EXIT_CONDITIONAL)
			break;
		block.instructions++;
		block.lead = used;
		block.size = insn.size;
		used = MIN(used + insn.size, size);
		if (insn.exit != PT_EXIT_FALL) {
			end_with(&block, &insn, code + used, size - used);
			break;
		}
	}
	if (!block.instructions)
		block.exit = PT_EXIT_NO_CODE;
	return block;
}

/* Steps over instructions until either limit is met. Returns how many. */
static int skip(const struct pt_block *block, struct pt_shapes *shapes, int count, u64 bytes,
		u64 *skipped)
{
	struct pt_instruction insn;
	size_t size = 0;
	const u8 *code = code_at(block->start, &size);
	int index = 0;

	*skipped = 0;
	while (index < count && *skipped < bytes &&
	       pt_shapes_decode(shapes, code + *skipped, size - *skipped, pt_mode_bits(block->mode),
				&insn)) {
		*skipped += insn.size;
		index++;
	}
	return index;
}

struct location pt_block_instruction(const struct pt_block *block, int index)
{
	u64 skipped;

	skip(block, NULL, index, block->lead, &skipped);
	return (struct location){ block->start.region, block->start.offset + skipped };
}

int pt_block_index(const struct pt_block *block, struct pt_shapes *shapes, struct location at)
{
	u64 wanted = at.offset - block->start.offset, skipped;
	int index;

	if (at.region != block->start.region || wanted > block->lead)
		return -1;
	if (wanted && wanted == block->lead)
		return block->instructions - 1;
	index = skip(block, shapes, block->instructions, wanted, &skipped);
	return skipped == wanted ? index : -1;
}
