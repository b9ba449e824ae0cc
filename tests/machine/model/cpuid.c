// SPDX-License-Identifier: GPL-2.0-only
/* What the CPU says it can do. */
#include "model.h"

/* Skylake's, with PTWRITE added. */
static const struct capabilities full = {
	.filters = true,
	.timing = true,
	.ptwrite = true,
	.many_regions = true,
	.mtc_periods = 0x249,
	.cyc_thresholds = 0x3fff,
	.psb_periods = 0x3f,
};

/* The odd CPUs of a hybrid machine. */
static const struct capabilities lesser = {
	.filters = true,
	.timing = true,
	.many_regions = true,
	.mtc_periods = 0x049,
	.cyc_thresholds = 0x00ff,
	.psb_periods = 0x0f,
};

static const struct capabilities broadwell;

const struct capabilities *capabilities(const struct pt *pt)
{
	if (switches[BROADWELL])
		return &broadwell;
	return switches[HYBRID] && (pt - trace_units) % 2 ? &lesser : &full;
}

/* Translated code is shared between CPUs, so the instruction exists on all or on none. */
bool pt_has_ptwrite(void)
{
	return !switches[NO_PT] && !switches[BROADWELL];
}

static void describe_pt(const struct capabilities *can, uint32_t subleaf, uint32_t *eax,
			uint32_t *ebx, uint32_t *ecx)
{
	const uint32_t cr3_filter = BIT(0), topa = BIT(0), single_range = BIT(2);

	if (subleaf == 0) {
		*eax = can->timing;
		*ebx = cr3_filter | can->timing << 1 | can->filters << 2 | can->timing << 3 |
		       can->ptwrite << 4;
		*ecx = topa | (can->many_regions ? BIT(1) | single_range : 0);
	} else if (subleaf == 1) {
		*eax = can->mtc_periods << 16 | (can->filters ? ADDRESS_RANGES : 0);
		*ebx = can->psb_periods << 16 | can->cyc_thresholds;
	}
}

void pt_cpuid(CPUX86State *env, uint32_t *eax, uint32_t *ebx, uint32_t *ecx, uint32_t *edx)
{
	uint32_t subleaf = env->regs[R_ECX];

	switch ((uint32_t)env->regs[R_EAX]) {
	case 7:
		if (subleaf == 0 && !switches[NO_PT])
			*ebx |= BIT(25);
		break;
	case 0xa:
		/* Perfmon version 4, with 48-bit counters and seven architectural events. */
		*eax = 4 | GENERAL_COUNTERS << 8 | 48 << 16 | 7 << 24;
		*ebx = *ecx = 0;
		*edx = FIXED_COUNTERS | 48 << 5;
		break;
	case 0x14:
		*eax = *ebx = *ecx = *edx = 0;
		if (!switches[NO_PT])
			describe_pt(capabilities(trace_unit(env)), subleaf, eax, ebx, ecx);
		break;
	case 0x15:
		/* Given the crystal's frequency, Linux would take it for the APIC timer's. */
		*eax = 2;
		*ebx = 2 * TSC_PER_CRYSTAL;
		*ecx = *edx = 0;
		break;
	case 0x80000007:
		*edx |= BIT(8); /* invariant TSC */
		break;
	}
}
