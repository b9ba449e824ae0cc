// SPDX-License-Identifier: MIT
#include "pt/instruction.h"

#include <Zydis/Zydis.h>

#include "pt/flow.h"

static void leaves(struct pt_instruction *insn, enum pt_exit exit, u16 flags)
{
	insn->exit = exit;
	insn->flags = PT_BRANCH | flags;
}

static void classify(const ZydisDecodedInstruction *decoded, struct pt_instruction *insn)
{
	bool relative = decoded->raw.imm[0].is_relative;
	bool near = decoded->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR;
	enum pt_exit jump = relative ? PT_EXIT_DIRECT : PT_EXIT_INDIRECT;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		leaves(insn, jump, PT_CALL);
		insn->pushes = near;
		break;
	case ZYDIS_MNEMONIC_JMP:
		leaves(insn, jump, 0);
		break;
	case ZYDIS_MNEMONIC_RET:
		leaves(insn, near ? PT_EXIT_RETURN : PT_EXIT_INDIRECT, PT_RETURN);
		break;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
		leaves(insn, PT_EXIT_INDIRECT, PT_CALL | PT_SYSCALLRET);
		break;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		leaves(insn, PT_EXIT_INDIRECT, PT_RETURN | PT_SYSCALLRET);
		break;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_INTO:
		leaves(insn, PT_EXIT_INDIRECT, PT_CALL | PT_INTERRUPT);
		break;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
		leaves(insn, PT_EXIT_INDIRECT, PT_RETURN | PT_INTERRUPT);
		break;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		leaves(insn, PT_EXIT_INDIRECT, PT_CALL | PT_VMENTRY);
		break;
	case ZYDIS_MNEMONIC_XBEGIN: /* an abort reaches its target, with packets of its own */
		break;
	default:
		if (relative)
			leaves(insn, PT_EXIT_CONDITIONAL, PT_CONDITIONAL);
	}
}

/* ERETS and ERETU, which end every event in a kernel with FRED, are newer than Zydis 4.0. */
static bool is_event_return(const u8 *code, size_t size, int bits)
{
	return bits == 64 && size >= 4 && (load32(code) | 1) == 0xca010ff3;
}

static u8 head_size(const ZydisDecodedInstruction *decoded)
{
	/* There the opcode comes last. */
	if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
		return 0;
	if (decoded->raw.disp.size)
		return decoded->raw.disp.offset;
	return decoded->raw.imm[0].size ? decoded->raw.imm[0].offset : decoded->length;
}

bool pt_instruction_decode(const u8 *code, size_t size, int bits, struct pt_instruction *insn)
{
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	if (is_event_return(code, size, bits)) {
		*insn = (struct pt_instruction){ .size = 4 };
		leaves(insn, PT_EXIT_INDIRECT, PT_RETURN | PT_INTERRUPT);
		return true;
	}
	if (bits == 64)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else if (bits == 32)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
		return false;

	*insn = (struct pt_instruction){ .size = decoded.length, .head = head_size(&decoded) };
	classify(&decoded, insn);
	pt_instruction_aim(insn, code);
	return true;
}
