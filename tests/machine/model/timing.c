// SPDX-License-Identifier: GPL-2.0-only
/* The clocks, and the packets that report them. Nothing ticks: each event catches up instead. */
#include "model.h"

#include "sysemu/cpu-timers.h"

/* An MTC holds eight bits, so a decoder cannot bridge many more missing ones than this. */
#define MAX_MTC_GAP 200

/* When instructions pace the clock, QEMU wants to be told before a block reads it or interrupts. */
void timing_allow_mid_block(void)
{
	if (current_cpu)
		current_cpu->can_do_io = true;
}

uint64_t pt_tsc(void)
{
	timing_allow_mid_block();
	return cpus_get_virtual_clock() / NS_PER_TSC;
}

static uint64_t now(const struct pt *pt)
{
	return pt_tsc() + pt->env->tsc_offset;
}

static uint64_t mtc_period(const struct pt *pt)
{
	return TSC_PER_CRYSTAL << ctl_field(pt->ctl, CTL_MTC_PERIOD);
}

static void report_cycles(struct pt *pt, uint64_t tsc)
{
	uint64_t threshold = MAX(BIT_ULL(ctl_field(pt->ctl, CTL_CYC_THRESHOLD)) / 2, 1);

	if (!(pt->ctl & CTL_CYC) || tsc < pt->timing.cyc + threshold)
		return;
	packet_cyc(pt, tsc - pt->timing.cyc);
	pt->timing.cyc = tsc;
}

void timing_start(struct pt *pt)
{
	pt->timing.cyc = now(pt);
}

/* The whole time, as at the start of a trace, in PSB+ and after a sleep. */
void timing_report(struct pt *pt)
{
	uint64_t tsc = now(pt);

	if (pt->ctl & CTL_TSC) {
		report_cycles(pt, tsc);
		packet_tsc(pt, tsc);
		if (pt->ctl & CTL_MTC)
			packet_tma(pt, tsc / TSC_PER_CRYSTAL, tsc % TSC_PER_CRYSTAL);
	}
	packet_cbr(pt, BUS_RATIO);
	pt->timing.mtc = tsc / mtc_period(pt);
}

static void report_crystal(struct pt *pt, uint64_t tsc)
{
	uint64_t mtc = tsc / mtc_period(pt);

	if (!(pt->ctl & CTL_MTC) || mtc <= pt->timing.mtc)
		return;
	if (mtc - pt->timing.mtc > MAX_MTC_GAP && pt->ctl & CTL_TSC) {
		timing_report(pt);
		return;
	}
	report_cycles(pt, mtc * mtc_period(pt));
	packet_mtc(pt, mtc);
	pt->timing.mtc = mtc;
}

/* Sends the latest MTC, if one is due. */
void timing_poll(struct pt *pt)
{
	if (pt->ctl & CTL_MTC)
		report_crystal(pt, now(pt));
}

/* Precedes each group of packets that is eligible for a CYC. */
void timing_stamp(struct pt *pt)
{
	uint64_t tsc;

	if (!(pt->ctl & CTL_CYC))
		return;
	tsc = now(pt);
	report_crystal(pt, tsc);
	report_cycles(pt, tsc);
}
