/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A model of Intel Processor Trace for QEMU's software CPU, after the Intel SDM, volume 3C.
 * It shares no header with the code that it tests, so that a wrong constant cannot agree with
 * itself.
 */
#ifndef PT_MODEL_H
#define PT_MODEL_H

#include "qemu/osdep.h"
#include "cpu.h"
#include "hooks.h"

#define MAX_CPUS 8
#define ADDRESS_RANGES 2
#define RETURN_STACK_SIZE 64
#define LONG_TNT_BITS 47
#define HELD_BYTES 4096
#define GENERAL_COUNTERS 4
#define FIXED_COUNTERS 3

/* The TSC runs at 200 MHz, near the emulated instruction rate, and the core at the same speed. */
#define NS_PER_TSC 5
#define BUS_RATIO 2
#define TSC_PER_CRYSTAL 100

#define CTL_TRACE BIT_ULL(0)
#define CTL_CYC BIT_ULL(1)
#define CTL_OS BIT_ULL(2)
#define CTL_USER BIT_ULL(3)
#define CTL_FUP_ON_PTW BIT_ULL(5)
#define CTL_CR3_FILTER BIT_ULL(7)
#define CTL_TOPA BIT_ULL(8)
#define CTL_MTC BIT_ULL(9)
#define CTL_TSC BIT_ULL(10)
#define CTL_NO_RET_COMPRESSION BIT_ULL(11)
#define CTL_PTW BIT_ULL(12)
#define CTL_BRANCH BIT_ULL(13)

/* Where the four-bit fields of IA32_RTIT_CTL start. */
enum {
	CTL_MTC_PERIOD = 14,
	CTL_CYC_THRESHOLD = 19,
	CTL_PSB_PERIOD = 24,
	CTL_RANGE_USE = 32
};
enum range_use {
	RANGE_UNUSED,
	RANGE_FILTER,
	RANGE_STOP
};

enum model_switch {
	HOLD_OUTPUT,
	STALE_POINTERS,
	CACHE_TOPA,
	LATE_PMI,
	DROP_PMI,
	OVERFLOW,
	LONG_TNT,
	DEFER_TIP,
	PADDING,
	WIDE_IP,
	BDM70,
	BROADWELL,
	HYBRID,
	VMXON,
	POISON,
	COUNT,
	LOG,
	NO_PT,
	SWITCHES
};

struct capabilities {
	bool filters; /* address ranges */
	bool timing;  /* MTC, CYC and a choice of PSB period */
	bool ptwrite;
	bool many_regions;
	uint16_t mtc_periods, cyc_thresholds, psb_periods;
};

struct output {
	uint64_t base;	/* of the table, or of the single range */
	uint32_t index; /* the low half of OUTPUT_MASK_PTRS: a table offset, or the range's mask */
	uint64_t offset;
	uint64_t base_at_start, pointers_at_start;

	uint8_t *region; /* in QEMU's memory */
	uint64_t size;
	uint64_t interrupt_at; /* an offset, or 0 for none */
	bool stop_when_full;
	uint64_t cached_table[512];

	struct held_byte {
		uint8_t *place;
		uint8_t value;
	} held[HELD_BYTES];
	uint64_t held_in, held_out;
};

struct encoder {
	uint64_t last_ip;
	bool last_ip_known;
	int mode; /* as last reported, or -1 */
	uint64_t tnt;
	unsigned int tnt_count;
	uint64_t deferred[LONG_TNT_BITS];
	unsigned int deferred_count;
};

struct flow {
	bool in_context, in_filter;
	bool enabled; /* PacketEn */
	uint64_t returns[RETURN_STACK_SIZE];
	unsigned int return_top, return_count;
	unsigned int lost_branches; /* still to be dropped by an overflow */
};

struct timing {
	uint64_t mtc; /* periods of the crystal clock, as last reported */
	uint64_t cyc; /* the TSC up to which cycles are reported */
	int branches_to_poll;
};

struct pmu {
	uint64_t select[GENERAL_COUNTERS], fixed_control, global_control, global_status;
	uint64_t counter[GENERAL_COUNTERS + FIXED_COUNTERS];
	uint64_t counted[2];	/* pt_retired, when the counters were last brought up to date */
	unsigned int pmi_delay; /* in branches */
};

/* One CPU's trace unit. Only that CPU's thread touches it while the machine runs. */
struct pt {
	CPUX86State *env;
	uint64_t ctl, cr3_match, range[ADDRESS_RANGES][2];
	bool stopped, error;
	uint32_t bytes_since_psb;
	struct flow flow;
	struct encoder encoder;
	struct timing timing;
	struct pmu pmu;
	uint64_t random;
	uint64_t logged_instructions;
	struct output output;
};

extern struct pt trace_units[MAX_CPUS];
extern bool switches[SWITCHES];
extern FILE *branch_log;

static inline struct pt *trace_unit(CPUX86State *env)
{
	return &trace_units[env_cpu(env)->cpu_index];
}

static inline unsigned int ctl_field(uint64_t ctl, unsigned int start)
{
	return ctl >> start & 15;
}

static inline enum range_use range_use(uint64_t ctl, unsigned int range)
{
	return ctl_field(ctl, CTL_RANGE_USE + 4 * range);
}

/* TriggerEn */
static inline bool triggered(const struct pt *pt)
{
	return pt->ctl & CTL_TRACE && !pt->stopped && !pt->error;
}

static inline bool is_canonical(uint64_t address)
{
	return sextract64(address, 0, 48) == address;
}

/* control.c */
uint32_t random_below(struct pt *pt, uint32_t limit);
void report(const struct pt *pt, const char *kind, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* cpuid.c */
const struct capabilities *capabilities(const struct pt *pt);

/* msr.c */
void trace_abort(struct pt *pt);

/* flow.c */
void flow_start(struct pt *pt, uint64_t ip);
void flow_stop(struct pt *pt, uint64_t ip);
void flow_update_hooks(struct pt *pt);

/* packet.c */
enum ip_packet {
	TIP = 0x0d,
	TIP_PGE = 0x11,
	TIP_PGD = 0x01,
	FUP = 0x1d
};
void packet_reset(struct pt *pt);
void packet_tnt(struct pt *pt, bool taken);
void packet_flush_tnt(struct pt *pt);
bool packet_defer_tip(struct pt *pt, uint64_t ip);
void packet_ip(struct pt *pt, enum ip_packet type, uint64_t ip);
void packet_without_ip(struct pt *pt, enum ip_packet type);
void packet_mode(struct pt *pt);
void packet_pip(struct pt *pt);
void packet_psb(struct pt *pt);
void packet_psbend(struct pt *pt);
void packet_ovf(struct pt *pt);
void packet_trace_stop(struct pt *pt);
void packet_ptw(struct pt *pt, uint64_t value, unsigned int size, bool fup_follows);
void packet_tsc(struct pt *pt, uint64_t tsc);
void packet_tma(struct pt *pt, uint64_t crystal, unsigned int fast_counter);
void packet_cbr(struct pt *pt, uint8_t ratio);
void packet_mtc(struct pt *pt, uint8_t periods);
void packet_cyc(struct pt *pt, uint64_t cycles);

/* timing.c */
void timing_allow_mid_block(void);
void timing_start(struct pt *pt);
void timing_report(struct pt *pt);
void timing_poll(struct pt *pt);
void timing_stamp(struct pt *pt);

/* output.c */
void output_start(struct pt *pt);
void output_write(struct pt *pt, const uint8_t *bytes, unsigned int size);
void output_flush(struct pt *pt);
uint64_t output_pointers(const struct output *output);

/* pmu.c */
bool pmu_read(struct pt *pt, uint32_t msr, uint64_t *value);
bool pmu_write(struct pt *pt, uint32_t msr, uint64_t value);
void pmu_request_pmi(struct pt *pt);
void pmu_deliver_pmi(struct pt *pt);

/* stale_code.c */
void forget_stale_breakpoint(CPUX86State *env, uint64_t ip);

/* branch_log.c */
void log_begin(struct pt *pt, uint64_t to);
void log_branch(struct pt *pt, enum pt_branch kind, uint64_t from, uint64_t to);
void log_overflow(struct pt *pt, uint64_t from);

#endif
