// SPDX-License-Identifier: GPL-2.0-only
/* The IA32_RTIT registers, and every reason for which an access to them faults. */
#include "model.h"

#include "tcg/helper-tcg.h"

enum {
	PLATFORM_INFO = 0xce,
	OUTPUT_BASE = 0x560,
	OUTPUT_MASK_PTRS = 0x561,
	CTL = 0x570,
	STATUS = 0x571,
	CR3_MATCH = 0x572,
	FIRST_ADDRESS = 0x580,
	LAST_ADDRESS = 0x587,
};

#define STATUS_FILTER BIT_ULL(0)
#define STATUS_CONTEXT BIT_ULL(1)
#define STATUS_TRIGGER BIT_ULL(2)
#define STATUS_ERROR BIT_ULL(4)
#define STATUS_STOPPED BIT_ULL(5)
#define STATUS_BYTE_COUNT MAKE_64BIT_MASK(32, 17)

static bool is_pt_register(uint32_t msr)
{
	return msr >= OUTPUT_BASE && msr <= LAST_ADDRESS;
}

static bool exists(const struct pt *pt, uint32_t msr)
{
	if (switches[NO_PT])
		return false;
	if (msr >= FIRST_ADDRESS)
		return capabilities(pt)->filters && msr < FIRST_ADDRESS + 2 * ADDRESS_RANGES;
	return msr <= OUTPUT_MASK_PTRS || (msr >= CTL && msr <= CR3_MATCH);
}

static uint64_t *address_register(struct pt *pt, uint32_t msr)
{
	return &pt->range[(msr - FIRST_ADDRESS) / 2][msr % 2];
}

static uint64_t read_status(const struct pt *pt)
{
	uint64_t status = (pt->error ? STATUS_ERROR : 0) | (pt->stopped ? STATUS_STOPPED : 0);

	if (triggered(pt))
		status |= STATUS_TRIGGER | (pt->flow.in_context ? STATUS_CONTEXT : 0) |
			  (pt->flow.in_filter ? STATUS_FILTER : 0);
	if (capabilities(pt)->timing)
		status |= (uint64_t)pt->bytes_since_psb << 32 & STATUS_BYTE_COUNT;
	return status;
}

static uint64_t read_register(struct pt *pt, uint32_t msr)
{
	bool stale = switches[STALE_POINTERS] && pt->ctl & CTL_TRACE;

	switch (msr) {
	case OUTPUT_BASE:
		return stale ? pt->output.base_at_start : pt->output.base;
	case OUTPUT_MASK_PTRS:
		return stale ? pt->output.pointers_at_start : output_pointers(&pt->output);
	case CTL:
		return pt->ctl;
	case STATUS:
		return read_status(pt);
	case CR3_MATCH:
		return pt->cr3_match;
	default:
		return *address_register(pt, msr);
	}
}

static uint64_t writable_ctl_bits(const struct capabilities *can)
{
	uint64_t bits = CTL_TRACE | CTL_OS | CTL_USER | CTL_CR3_FILTER | CTL_TOPA | CTL_TSC |
			CTL_NO_RET_COMPRESSION | CTL_BRANCH;

	if (can->timing)
		bits |= CTL_CYC | CTL_MTC | 15 << CTL_MTC_PERIOD | 15 << CTL_CYC_THRESHOLD |
			15 << CTL_PSB_PERIOD;
	if (can->ptwrite)
		bits |= CTL_PTW | CTL_FUP_ON_PTW;
	if (can->filters)
		bits |= MAKE_64BIT_MASK(CTL_RANGE_USE, 4 * ADDRESS_RANGES);
	return bits;
}

static bool offered(uint64_t ctl, unsigned int field, uint16_t choices)
{
	return (choices | 1) >> ctl_field(ctl, field) & 1;
}

static const char *ctl_fault(const struct pt *pt, uint64_t ctl)
{
	const struct capabilities *can = capabilities(pt);

	if (ctl & ~writable_ctl_bits(can))
		return "reserved or unsupported bits";
	if (!offered(ctl, CTL_MTC_PERIOD, can->mtc_periods))
		return "unsupported MTC period";
	if (!offered(ctl, CTL_CYC_THRESHOLD, can->cyc_thresholds))
		return "unsupported CYC threshold";
	if (!offered(ctl, CTL_PSB_PERIOD, can->psb_periods))
		return "unsupported PSB period";
	for (int i = 0; i < ADDRESS_RANGES; i++) {
		if (range_use(ctl, i) > RANGE_STOP)
			return "reserved use of an address range";
	}
	if (!(ctl & CTL_TRACE))
		return NULL;
	if (pt->ctl & CTL_TRACE && ctl != pt->ctl)
		return "changed while tracing";
	if (switches[VMXON])
		return "TraceEn in VMX operation";
	if (!can->many_regions && !(ctl & CTL_TOPA))
		return "single-range output is unsupported";
	if (switches[BROADWELL] && !(ctl & CTL_BRANCH))
		return "BranchEn is clear (erratum BDM106)";
	return NULL;
}

static const char *write_fault(const struct pt *pt, uint32_t msr, uint64_t value)
{
	uint64_t reserved;

	if (!exists(pt, msr))
		return "no such register";
	if (msr == CTL)
		return ctl_fault(pt, value);
	if (pt->ctl & CTL_TRACE)
		return "written while tracing";

	switch (msr) {
	case OUTPUT_BASE:
		reserved = ~0ull << env_archcpu(pt->env)->phys_bits | 0x7f;
		break;
	case OUTPUT_MASK_PTRS:
		return NULL;
	case STATUS:
		reserved = ~(STATUS_FILTER | STATUS_CONTEXT | STATUS_TRIGGER | STATUS_ERROR |
			     STATUS_STOPPED | (capabilities(pt)->timing ? STATUS_BYTE_COUNT : 0));
		break;
	case CR3_MATCH:
		reserved = 0x1f;
		break;
	default:
		return is_canonical(value) ? NULL : "not a canonical address";
	}
	return value & reserved ? "reserved bits" : NULL;
}

/* Clears TraceEn with no packet to say so, as VMXON does. */
void trace_abort(struct pt *pt)
{
	output_flush(pt);
	pt->ctl &= ~CTL_TRACE;
	flow_update_hooks(pt);
	if (pt->pmu.pmi_delay)
		pmu_deliver_pmi(pt);
}

static void write_ctl(struct pt *pt, uint64_t ctl)
{
	const unsigned int wrmsr_size = 2;
	bool was_tracing = pt->ctl & CTL_TRACE;

	if (was_tracing && !(ctl & CTL_TRACE)) {
		flow_stop(pt, pt->env->eip);
		trace_abort(pt);
	}
	pt->ctl = ctl;
	if (!was_tracing && ctl & CTL_TRACE) {
		/* A CPU with no byte count starts every trace with a PSB. */
		if (!capabilities(pt)->timing)
			pt->bytes_since_psb = 0;
		output_start(pt);
		flow_start(pt, pt->env->eip + wrmsr_size);
	}
}

static void write_register(struct pt *pt, uint32_t msr, uint64_t value)
{
	switch (msr) {
	case OUTPUT_BASE:
		pt->output.base = value;
		break;
	case OUTPUT_MASK_PTRS:
		pt->output.index = value;
		pt->output.offset = value >> 32;
		break;
	case CTL:
		write_ctl(pt, value);
		break;
	case STATUS:
		pt->error = value & STATUS_ERROR;
		pt->stopped = value & STATUS_STOPPED;
		pt->bytes_since_psb = value >> 32;
		break;
	case CR3_MATCH:
		pt->cr3_match = value;
		break;
	default:
		*address_register(pt, msr) = value;
	}
}

bool pt_rdmsr(CPUX86State *env, uint32_t msr, uintptr_t host_pc)
{
	struct pt *pt = trace_unit(env);
	uint64_t value;

	if (is_pt_register(msr)) {
		if (!exists(pt, msr)) {
			report(pt, "#GP", "read of MSR %#x: no such register", msr);
			raise_exception_ra(env, EXCP0D_GPF, host_pc);
		}
		value = read_register(pt, msr);
	} else if (msr == PLATFORM_INFO) {
		value = BUS_RATIO << 8;
	} else if (!pmu_read(pt, msr, &value)) {
		return false;
	}
	env->regs[R_EAX] = (uint32_t)value;
	env->regs[R_EDX] = value >> 32;
	return true;
}

bool pt_wrmsr(CPUX86State *env, uint32_t msr, uint64_t value, uintptr_t host_pc)
{
	struct pt *pt = trace_unit(env);
	const char *fault;

	if (!is_pt_register(msr))
		return pmu_write(pt, msr, value);

	fault = write_fault(pt, msr, value);
	if (fault) {
		report(pt, "#GP", "write of %#" PRIx64 " to MSR %#x: %s", value, msr, fault);
		raise_exception_ra(env, EXCP0D_GPF, host_pc);
	}
	write_register(pt, msr, value);
	return true;
}
