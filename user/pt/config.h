/* SPDX-License-Identifier: MIT */
/* What a decoder must know about the CPU that wrote a trace, and about its settings. */
#ifndef PTCAP_PT_CONFIG_H
#define PTCAP_PT_CONFIG_H

#include "base/types.h"

struct pt_cpu {
	u16 family; /* 0 when unknown */
	u8 model, stepping;
};

struct pt_config {
	struct pt_cpu cpu;
	u64 ctl;				    /* the settings, as bits of IA32_RTIT_CTL */
	u32 tsc_ctc_numerator, tsc_ctc_denominator; /* CPUID 0x15; 0 when unknown */
	u32 max_non_turbo_ratio;
};

#endif
