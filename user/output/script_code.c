// SPDX-License-Identifier: MIT
/* Instructions as bytes and as assembly. */
#include <Zydis/Zydis.h>

#include "output/script_line.h"

static ZydisDecoder decoder_for(u8 bits)
{
	ZydisDecoder decoder;

	if (bits == 16)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
	else if (bits == 32)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return decoder;
}

struct instruction instruction_at(const struct view *view, u64 address, u8 bits)
{
	struct instruction instruction = {};
	struct pt_instruction decoded;
	size_t size =
		address ? space_read(&view->space, address, instruction.bytes, PT_INSTRUCTION_MAX) :
			  0;

	if (size && pt_instruction_decode(instruction.bytes, size, bits, &decoded)) {
		instruction.size = decoded.size;
		instruction.branch = decoded.exit != PT_EXIT_FALL;
	}
	return instruction;
}

static ZydisFormatter att_formatter(void)
{
	static const struct {
		ZydisFormatterProperty name;
		ZyanUPointer value;
	} properties[] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE },
	};
	ZydisFormatter formatter;

	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		ZydisFormatterSetProperty(&formatter, properties[i].name, properties[i].value);
	return formatter;
}

void print_disassembly(struct printer *printer, const struct instruction *instruction,
		       struct spot spot, u8 bits)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisFormatter formatter = att_formatter();
	ZydisDecoder decoder = decoder_for(bits);
	ZydisDecodedInstruction decoded;
	char assembly[256], *number;
	ZyanU64 target;

	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, instruction->bytes, instruction->size,
					       &decoded, operands)) ||
	    ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
							decoded.operand_count_visible, assembly,
							sizeof(assembly), spot.address, NULL))) {
		text_string(printer->text, "(bad)");
		return;
	}
	number = strstr(assembly, "0x");
	if (!number || !decoded.raw.imm[0].is_relative ||
	    ZYAN_FAILED(ZydisCalcAbsoluteAddress(&decoded, operands, spot.address, &target))) {
		text_string(printer->text, assembly);
		return;
	}
	/* A branch's target moves with its code, so the printer must know it for an address. */
	buffer_add(printer->text, assembly, number + 2 - assembly);
	spot.at.offset += target - spot.address;
	spot.address = target;
	print_address(printer, spot, 0);
}
