// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ground truth: a line for each taken branch while packets are enabled.
 *
 *	CPU CR3 FS-BASE INSTRUCTIONS KIND FROM TO
 *
 * INSTRUCTIONS retired since the CPU's previous line. FROM is 0 where tracing begins, and TO where
 * it ends with the target hidden. CR3 tells processes apart, and the FS base threads.
 */
#include "model.h"

/* With page-table isolation, a process has a second root in the next page. */
#define CR3_PROCESS_MASK (~0x1fffull)

static uint64_t retired(const struct pt *pt)
{
	return pt->env->pt_retired[0] + pt->env->pt_retired[1];
}

static void write_line(struct pt *pt, const char *kind, uint64_t from, uint64_t to)
{
	const CPUX86State *env = pt->env;

	if (!branch_log || !switches[LOG])
		return;
	fprintf(branch_log, "%td %llx %" PRIx64 " %" PRIu64 " %s %" PRIx64 " %" PRIx64 "\n",
		pt - trace_units, env->cr[3] & CR3_PROCESS_MASK, env->segs[R_FS].base,
		retired(pt) - pt->logged_instructions, kind, from, to);
	pt->logged_instructions = retired(pt);
}

void log_begin(struct pt *pt, uint64_t to)
{
	pt->logged_instructions = retired(pt);
	write_line(pt, "begin", 0, to);
}

void log_branch(struct pt *pt, enum pt_branch kind, uint64_t from, uint64_t to)
{
	static const char *const names[] = {
		[PT_TAKEN] = "jcc",
		[PT_JUMP] = "jmp",
		[PT_CALL] = "call",
		[PT_INDIRECT_JUMP] = "jmp",
		[PT_INDIRECT_CALL] = "call",
		[PT_RETURN] = "return",
		[PT_FAR] = "far",
		[PT_INTERRUPT] = "interrupt",
		[PT_CONTEXT] = "end",
	};

	write_line(pt, names[kind], from, to);
}

void log_overflow(struct pt *pt, uint64_t from)
{
	write_line(pt, "overflow", from, 0);
}
