// SPDX-License-Identifier: MIT
#include "capture/returns.h"

#include <Zydis/Zydis.h>

#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

static void add(struct returns *returns, u64 offset)
{
	if (returns->nr < MAX_RETURNS)
		returns->offsets[returns->nr] = offset;
	returns->nr++;
}

/* The compiler's cold part of a function comes back to it, or throws. */
static bool is_tail_call(const struct lookup *lookup, const struct symbol *function, u64 target)
{
	const struct symbol *symbol = symbols_find(&lookup->symbols, target);

	return (target < function->start || target >= function->end) &&
	       !(symbol && strstr(symbol->raw_name, ".cold"));
}

/* False if the function can also leave in some other way. */
static bool find_rets(const struct lookup *lookup, const struct symbol *function,
		      struct returns *returns)
{
	bool wide = gelf_getclass(lookup->code.elf) == ELFCLASS64;
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	for (u64 at = function->start; at < function->end; at += instruction.length) {
		struct bytes code = bytes_from(lookup->code.bytes, at);

		if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size,
							      &instruction)))
			return false;
		if (instruction.meta.category == ZYDIS_CATEGORY_RET)
			add(returns, at);
		else if (instruction.meta.category != ZYDIS_CATEGORY_CALL &&
			 instruction.raw.imm[0].is_relative &&
			 is_tail_call(lookup, function,
				      at + instruction.length + instruction.raw.imm[0].value.s))
			return false;
	}
	return true;
}

/* Five bytes that spell a call to just this function are one, wherever instructions start. */
static void find_callers(const struct lookup *lookup, const struct symbol *function,
			 struct returns *returns)
{
	size_t cursor = 0;
	GElf_Phdr segment;

	while (binary_next_segment(&lookup->code, &cursor, &segment)) {
		struct bytes code =
			bytes_part(lookup->code.bytes, segment.p_offset, segment.p_filesz);

		for (u64 at = 0; segment.p_flags & PF_X && at + CALL_SIZE <= code.size; at++) {
			u64 next = segment.p_offset + at + CALL_SIZE;

			if (code.data[at] == CALL_OPCODE &&
			    next + (s32)load32(code.data + at + 1) == function->start)
				add(returns, next);
		}
	}
}

int returns_find(const struct lookup *lookup, const struct symbol *function,
		 struct returns *returns, struct error *err)
{
	*returns = (struct returns){};
	if (!find_rets(lookup, function, returns) || !returns->nr || returns->nr > MAX_RETURNS) {
		*returns = (struct returns){ .at_callers = true };
		find_callers(lookup, function, returns);
	}
	if (returns->nr && returns->nr <= MAX_RETURNS)
		return 0;
	return failure(
		err, E2BIG,
		"the CPU's breakpoints cannot time %s: that takes one or two RET instructions and no tail call, or one or two callers, and it has %zu; time a function around it",
		function->raw_name, returns->nr);
}
