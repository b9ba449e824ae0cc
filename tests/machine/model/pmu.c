// SPDX-License-Identifier: GPL-2.0-only
/*
 * As much of the performance monitoring unit as perf's interrupt handler needs. With the `count`
 * switch its counters count retired instructions. They count nothing else, and never interrupt.
 */
#include "model.h"

#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "hw/i386/apic_internal.h"
#include "qemu/main-loop.h"
#include "tcg/helper-tcg.h"

enum {
	GENERAL_COUNTER = 0xc1,
	EVENT_SELECT = 0x186,
	FIXED_COUNTER = 0x309,
	FIXED_CONTROL = 0x38d,
	GLOBAL_STATUS = 0x38e,
	GLOBAL_CONTROL = 0x38f,
	GLOBAL_STATUS_RESET = 0x390,
};

#define STATUS_TOPA_PMI BIT_ULL(55)
#define COUNTER_MASK MAKE_64BIT_MASK(0, 48)
#define RDPMC_FIXED BIT(30)

#define SELECT_INSTRUCTIONS 0x00c0
#define SELECT_USER BIT(16)
#define SELECT_OS BIT(17)
#define SELECT_ENABLE BIT(22)

#define MAX_PMI_DELAY 20000

bool pt_counts_instructions(void)
{
	return switches[COUNT];
}

static void update_counters(struct pt *pt)
{
	struct pmu *pmu = &pt->pmu;
	uint64_t kernel = pt->env->pt_retired[0] - pmu->counted[0];
	uint64_t user = pt->env->pt_retired[1] - pmu->counted[1];

	for (int i = 0; i < GENERAL_COUNTERS; i++) {
		uint64_t select = pmu->select[i];

		if (pmu->global_control & BIT(i) && select & SELECT_ENABLE &&
		    (uint16_t)select == SELECT_INSTRUCTIONS)
			pmu->counter[i] += (select & SELECT_OS ? kernel : 0) +
					   (select & SELECT_USER ? user : 0);
	}
	if (pmu->global_control & BIT_ULL(32))
		pmu->counter[GENERAL_COUNTERS] +=
			(pmu->fixed_control & 1 ? kernel : 0) + (pmu->fixed_control & 2 ? user : 0);
	pmu->counted[0] += kernel;
	pmu->counted[1] += user;
}

static uint64_t *find_counter(struct pmu *pmu, uint32_t msr)
{
	if (msr - GENERAL_COUNTER < GENERAL_COUNTERS)
		return &pmu->counter[msr - GENERAL_COUNTER];
	if (msr - FIXED_COUNTER < FIXED_COUNTERS)
		return &pmu->counter[GENERAL_COUNTERS + msr - FIXED_COUNTER];
	return NULL;
}

static uint64_t *find_control(struct pmu *pmu, uint32_t msr)
{
	if (msr - EVENT_SELECT < GENERAL_COUNTERS)
		return &pmu->select[msr - EVENT_SELECT];
	if (msr == FIXED_CONTROL)
		return &pmu->fixed_control;
	return msr == GLOBAL_CONTROL ? &pmu->global_control : NULL;
}

bool pmu_read(struct pt *pt, uint32_t msr, uint64_t *value)
{
	const uint64_t *counter = find_counter(&pt->pmu, msr);
	const uint64_t *control = find_control(&pt->pmu, msr);

	update_counters(pt);
	if (counter)
		*value = *counter & COUNTER_MASK;
	else if (control)
		*value = *control;
	else if (msr == GLOBAL_STATUS)
		*value = pt->pmu.global_status;
	else
		return false;
	return true;
}

bool pmu_write(struct pt *pt, uint32_t msr, uint64_t value)
{
	uint64_t *counter = find_counter(&pt->pmu, msr);
	uint64_t *control = find_control(&pt->pmu, msr);

	update_counters(pt);
	if (counter)
		*counter = msr < FIXED_COUNTER ? (int32_t)value : value;
	else if (control)
		*control = value;
	else if (msr == GLOBAL_STATUS_RESET)
		pt->pmu.global_status &= ~value;
	else
		return false;
	return true;
}

void helper_pt_rdpmc(CPUX86State *env)
{
	uint32_t index = env->regs[R_ECX];
	uint32_t msr = (index & RDPMC_FIXED ? FIXED_COUNTER : GENERAL_COUNTER) + (uint16_t)index;

	if ((env->hflags & HF_CPL_MASK && !(env->cr[4] & CR4_PCE_MASK)) ||
	    !find_counter(&trace_unit(env)->pmu, msr))
		raise_exception_ra(env, EXCP0D_GPF, GETPC());
	pt_rdmsr(env, msr, GETPC());
}

/* Delivery masks the APIC's entry, until the handler unmasks it. Linux always asks for an NMI. */
void pmu_deliver_pmi(struct pt *pt)
{
	uint32_t *entry = &APIC_COMMON(env_archcpu(pt->env)->apic_state)->lvt[APIC_LVT_PERFORM];
	bool locked = qemu_mutex_iothread_locked();

	pt->pmu.pmi_delay = 0;
	pt->pmu.global_status |= STATUS_TOPA_PMI;
	if (!locked)
		qemu_mutex_lock_iothread();
	if (!(*entry & APIC_LVT_MASKED) && extract32(*entry, 8, 3) == APIC_DM_NMI) {
		*entry |= APIC_LVT_MASKED;
		timing_allow_mid_block();
		cpu_interrupt(env_cpu(pt->env), CPU_INTERRUPT_NMI);
	}
	if (!locked)
		qemu_mutex_unlock_iothread();
}

void pmu_request_pmi(struct pt *pt)
{
	if (switches[DROP_PMI] && random_below(pt, 2))
		return;
	if (!switches[LATE_PMI])
		pmu_deliver_pmi(pt);
	else if (!pt->pmu.pmi_delay)
		pt->pmu.pmi_delay = 1 + random_below(pt, MAX_PMI_DELAY);
}
