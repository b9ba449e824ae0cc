/* SPDX-License-Identifier: GPL-2.0-only */
/* What the patched QEMU sees of the model. */
#ifndef PT_HOOKS_H
#define PT_HOOKS_H

/*
 * Set in hflags while TraceEn and ContextEn are, so that other code is translated without hooks.
 * Chained blocks must agree on it: it changes only where an instruction ends its block.
 */
#define HF_PT_MASK (1u << 29)

enum pt_branch {
	PT_NOT_TAKEN,
	PT_TAKEN,
	PT_JUMP,
	PT_CALL,
	PT_INDIRECT_JUMP,
	PT_INDIRECT_CALL,
	PT_RETURN,
	PT_FAR,
	PT_INTERRUPT,
	PT_CONTEXT, /* no branch: a write to CR3 or to IA32_RTIT_CTL */
};

uint64_t pt_tsc(void);
bool pt_counts_instructions(void);
bool pt_has_ptwrite(void);
void pt_cpuid(CPUX86State *env, uint32_t *eax, uint32_t *ebx, uint32_t *ecx, uint32_t *edx);
void pt_interrupt(CPUX86State *env, uint64_t from);

/* These return whether the MSR is the model's. A fault does not return. */
bool pt_rdmsr(CPUX86State *env, uint32_t msr, uintptr_t host_pc);
bool pt_wrmsr(CPUX86State *env, uint32_t msr, uint64_t value, uintptr_t host_pc);

#endif
