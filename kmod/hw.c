// SPDX-License-Identifier: GPL-2.0
/* Every access catches faults: under VMX, or a hypervisor, legal ones can fail too. */
#include <linux/cache.h>
#include <asm/barrier.h>
#include <asm/processor.h>

#include "compat.h"
#include "hw.h"

#define LEAF_PT 0x14
#define LEAF_TSC 0x15

#define MSR_RANGE(range, end) (MSR_IA32_RTIT_ADDR0_A + 2 * (range) + (end))

struct ptcap_caps ptcap_caps __ro_after_init;

static u64 read_msr_or_zero(u32 msr)
{
	u64 value;

	return rdmsrq_safe(msr, &value) ? 0 : value;
}

void ptcap_hw_identify(struct ptcap_caps *caps)
{
	u32 *leaf = caps->cpuid_14[0], *sub = caps->cpuid_14[1];
	u32 unused[2];

	caps->family = boot_cpu_data.x86;
	caps->model = boot_cpu_data.x86_model;
	caps->stepping = boot_cpu_data.x86_stepping;
	cpuid_count(LEAF_PT, 0, &leaf[0], &leaf[1], &leaf[2], &leaf[3]);
	if (leaf[0])
		cpuid_count(LEAF_PT, 1, &sub[0], &sub[1], &sub[2], &sub[3]);
	if (boot_cpu_data.cpuid_level >= LEAF_TSC)
		cpuid(LEAF_TSC, &caps->tsc_ctc_den, &caps->tsc_ctc_num, &unused[0], &unused[1]);
	caps->max_nonturbo_ratio = read_msr_or_zero(MSR_PLATFORM_INFO) >> 8 & 0xff;
}

static void read_output(struct ptcap_regs *regs)
{
	regs->cursor.base = read_msr_or_zero(MSR_IA32_RTIT_OUTPUT_BASE);
	regs->cursor.mask_ptrs = read_msr_or_zero(MSR_IA32_RTIT_OUTPUT_MASK);
	regs->status = read_msr_or_zero(MSR_IA32_RTIT_STATUS);
}

int ptcap_hw_save(struct ptcap_hw *hw)
{
	struct ptcap_regs *regs = &hw->saved;

	regs->scope.ctl = read_msr_or_zero(MSR_IA32_RTIT_CTL);
	if (regs->scope.ctl & PTCAP_CTL_TRACE_EN)
		return -EBUSY;

	read_output(regs);
	hw->nr_ranges = ptcap_caps.addr_ranges;
	for (unsigned int i = 0; i < hw->nr_ranges; i++)
		for (unsigned int end = 0; end < 2; end++)
			regs->scope.ranges[i][end] = read_msr_or_zero(MSR_RANGE(i, end));
	hw->now = *regs;
	return 0;
}

static bool update(u32 msr, u64 *now, u64 value)
{
	if (*now != value && wrmsrq_safe(msr, value))
		return false;
	*now = value;
	return true;
}

/* Goes on past a fault, so that a restore does all it can. */
static bool program(struct ptcap_hw *hw, const struct ptcap_scope *scope,
		    struct ptcap_cursor cursor, u64 status)
{
	struct ptcap_regs *now = &hw->now;
	bool ok = update(MSR_IA32_RTIT_OUTPUT_BASE, &now->cursor.base, cursor.base);

	ok &= update(MSR_IA32_RTIT_OUTPUT_MASK, &now->cursor.mask_ptrs, cursor.mask_ptrs);
	ok &= update(MSR_IA32_RTIT_STATUS, &now->status, status);
	for (unsigned int i = 0; i < hw->nr_ranges; i++)
		for (unsigned int end = 0; end < 2; end++)
			ok &= update(MSR_RANGE(i, end), &now->scope.ranges[i][end],
				     scope->ranges[i][end]);
	return ok;
}

/*
 * perf remembers what it last wrote to the output and range registers, and skips writing the same
 * again. With our values left there, it would trace through our freed tables.
 */
void ptcap_hw_restore(struct ptcap_hw *hw)
{
	program(hw, &hw->saved.scope, hw->saved.cursor, hw->saved.status);
	wrmsrq_safe(MSR_IA32_RTIT_CTL, hw->saved.scope.ctl);
}

bool ptcap_hw_start(struct ptcap_hw *hw, const struct ptcap_scope *scope,
		    struct ptcap_cursor cursor, bool fresh)
{
	/* A zero status clears Stopped, and its PacketByteCnt of zero asks for a PSB. */
	return program(hw, scope, cursor, fresh ? 0 : hw->now.status) &&
	       !wrmsrq_safe(MSR_IA32_RTIT_CTL, scope->ctl | PTCAP_CTL_TRACE_EN);
}

bool ptcap_hw_halt(void)
{
	u64 ctl = read_msr_or_zero(MSR_IA32_RTIT_CTL);

	if (!(ctl & PTCAP_CTL_TRACE_EN))
		return false;
	wrmsrq_safe(MSR_IA32_RTIT_CTL, ctl & ~PTCAP_CTL_TRACE_EN);
	return true;
}

void ptcap_hw_collect(struct ptcap_hw *hw)
{
	/*
	 * Trace output is weakly ordered, so smp_wmb() would not do. This puts it before the store
	 * of the head, which pairs with the reader's acquire.
	 */
	wmb();
	read_output(&hw->now);
}

bool ptcap_hw_tracing(void)
{
	return read_msr_or_zero(MSR_IA32_RTIT_CTL) & PTCAP_CTL_TRACE_EN;
}
