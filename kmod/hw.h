/* SPDX-License-Identifier: GPL-2.0 */
/* The only access to CPUID and the MSRs. Everything acts on this CPU, with interrupts off. */
#ifndef PTCAP_HW_H
#define PTCAP_HW_H

#include <linux/types.h>

#include "caps.h"
#include "topa.h"

/* IA32_RTIT_STATUS. */
#define PTCAP_STATUS_ERROR (1ULL << 4)
#define PTCAP_STATUS_STOPPED (1ULL << 5)

/* What to trace: IA32_RTIT_CTL without TraceEn, and the address ranges that it names. */
struct ptcap_scope {
	u64 ctl;
	u64 ranges[PTCAP_MAX_RANGES][2];
};

struct ptcap_regs {
	struct ptcap_scope scope;
	struct ptcap_cursor cursor;
	u64 status;
};

struct ptcap_hw {
	struct ptcap_regs saved; /* as perf left them */
	struct ptcap_regs now;	 /* spares writes, which are slow */
	unsigned int nr_ranges;
};

/* What all CPUs can do. Constant once the module has loaded. */
extern struct ptcap_caps ptcap_caps;

/* Fills in the fields that come from this CPU. */
void ptcap_hw_identify(struct ptcap_caps *caps);

/* -EBUSY if somebody is tracing. */
int ptcap_hw_save(struct ptcap_hw *hw);
void ptcap_hw_restore(struct ptcap_hw *hw);

/* With @fresh, the output begins with a PSB. Returns false if the CPU refuses. */
bool ptcap_hw_start(struct ptcap_hw *hw, const struct ptcap_scope *scope,
		    struct ptcap_cursor cursor, bool fresh);
/* Clears TraceEn and returns whether it was set. Safe in any context. */
bool ptcap_hw_halt(void);
/* After a halt: makes the output visible, and reads the cursor and status into hw->now. */
void ptcap_hw_collect(struct ptcap_hw *hw);
bool ptcap_hw_tracing(void);

#endif
