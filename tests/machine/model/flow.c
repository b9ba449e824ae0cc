// SPDX-License-Identifier: GPL-2.0-only
/* Which packets each change of control flow produces. */
#include "model.h"

#include "exec/helper-proto.h"

/* Reading the clock costs as much as a few traced branches. */
#define BRANCHES_PER_POLL 16

#define BRANCHES_PER_OVERFLOW 50000
#define MAX_LOST_BRANCHES 500

struct branch {
	enum pt_branch kind;
	uint64_t from, next, to;
};

static bool in_context(const struct pt *pt)
{
	if (pt->ctl & CTL_CR3_FILTER && (pt->env->cr[3] ^ pt->cr3_match) >> 5)
		return false;
	return pt->ctl & (pt->env->hflags & HF_CPL_MASK ? CTL_USER : CTL_OS);
}

void flow_update_hooks(struct pt *pt)
{
	pt->flow.in_context = pt->ctl & CTL_TRACE && in_context(pt);
	if (pt->flow.in_context)
		pt->env->hflags |= HF_PT_MASK;
	else
		pt->env->hflags &= ~HF_PT_MASK;
}

/* Whether a range with this use holds the IP; or `otherwise`, if no range has that use. */
static bool in_range(const struct pt *pt, enum range_use use, uint64_t ip, bool otherwise)
{
	for (int i = 0; i < ADDRESS_RANGES; i++) {
		if (range_use(pt->ctl, i) != use)
			continue;
		if (ip >= pt->range[i][0] && ip <= pt->range[i][1])
			return true;
		otherwise = false;
	}
	return otherwise;
}

static void push_return(struct flow *flow, uint64_t ip)
{
	flow->returns[++flow->return_top % RETURN_STACK_SIZE] = ip;
	flow->return_count = MIN(flow->return_count + 1, RETURN_STACK_SIZE);
}

/* Returns whether the return goes where its call said. */
static bool pop_return(struct flow *flow, uint64_t ip)
{
	if (!flow->return_count)
		return false;
	flow->return_count--;
	return flow->returns[flow->return_top-- % RETURN_STACK_SIZE] == ip;
}

/* Whatever follows belongs to a later instruction than the pending TNT bits. */
static void begin_packets(struct pt *pt)
{
	packet_flush_tnt(pt);
	timing_stamp(pt);
}

static void send_psb(struct pt *pt, bool with_ip, uint64_t ip)
{
	packet_flush_tnt(pt);
	packet_psb(pt);
	timing_report(pt);
	if (pt->ctl & CTL_OS && pt->flow.in_context)
		packet_pip(pt);
	if (with_ip) {
		packet_mode(pt);
		packet_ip(pt, FUP, ip);
	}
	packet_psbend(pt);
	pt->flow.return_count = 0;
}

static void send_psb_if_due(struct pt *pt, uint64_t ip)
{
	if (pt->bytes_since_psb >= 2048u << ctl_field(pt->ctl, CTL_PSB_PERIOD))
		send_psb(pt, pt->flow.enabled, ip);
}

static void enable_packets(struct pt *pt, uint64_t ip)
{
	/* Erratum BDM70: a PSB+ just before TIP.PGE may claim that packets are already enabled. */
	if (switches[BDM70] && !random_below(pt, 8))
		send_psb(pt, true, ip);
	begin_packets(pt);
	packet_mode(pt);
	packet_ip(pt, TIP_PGE, ip);
	log_begin(pt, ip);
}

static void disable_packets(struct pt *pt, const struct branch *branch)
{
	/* The target shows only if it was the address filter that ruled it out. */
	bool visible = pt->flow.in_context;

	begin_packets(pt);
	if (branch->kind == PT_INTERRUPT)
		packet_ip(pt, FUP, branch->from);
	if (visible)
		packet_ip(pt, TIP_PGD, branch->to);
	else
		packet_without_ip(pt, TIP_PGD);
	log_branch(pt, branch->kind, branch->from, visible ? branch->to : 0);
}

static void send_branch(struct pt *pt, const struct branch *branch, bool expected_return)
{
	switch (branch->kind) {
	case PT_TAKEN:
		packet_tnt(pt, true);
		break;
	case PT_RETURN:
		if (expected_return && !(pt->ctl & CTL_NO_RET_COMPRESSION)) {
			packet_tnt(pt, true);
			break;
		}
		begin_packets(pt);
		packet_ip(pt, TIP, branch->to);
		break;
	case PT_INDIRECT_JUMP:
	case PT_INDIRECT_CALL:
		if (packet_defer_tip(pt, branch->to))
			break;
		begin_packets(pt);
		packet_ip(pt, TIP, branch->to);
		break;
	case PT_FAR:
	case PT_INTERRUPT:
		begin_packets(pt);
		if (branch->kind == PT_INTERRUPT)
			packet_ip(pt, FUP, branch->from);
		packet_mode(pt);
		packet_ip(pt, TIP, branch->to);
		break;
	case PT_CONTEXT:
		return;
	default:
		break;
	}
	log_branch(pt, branch->kind, branch->from, branch->to);
}

/* Keeps the stack of return addresses as a decoder would. Returns what pop_return() does. */
static bool track_calls(struct flow *flow, const struct branch *branch)
{
	/* A direct call to the next instruction only fetches the IP. */
	if (branch->kind == PT_INDIRECT_CALL ||
	    (branch->kind == PT_CALL && branch->to != branch->next))
		push_return(flow, branch->next);
	return branch->kind == PT_RETURN && pop_return(flow, branch->to);
}

/* Address ranges are compared only with the targets of taken branches and of events. */
static void take_branch(struct pt *pt, const struct branch *branch)
{
	struct flow *flow = &pt->flow;
	bool was_enabled = flow->enabled;
	bool expected_return = was_enabled && track_calls(flow, branch);
	bool stop = flow->in_context && in_range(pt, RANGE_STOP, branch->to, false);

	flow->in_filter = in_range(pt, RANGE_FILTER, branch->to, true);
	flow->enabled = pt->ctl & CTL_BRANCH && flow->in_context && flow->in_filter && !stop;

	if (was_enabled && flow->enabled)
		send_branch(pt, branch, expected_return);
	else if (was_enabled)
		disable_packets(pt, branch);
	else if (flow->enabled)
		enable_packets(pt, branch->to);

	if (stop) {
		packet_trace_stop(pt);
		pt->stopped = true;
	}
}

/* Ends an overflow before the instruction at `ip`, or leaves packets off until the next TIP.PGE. */
static void end_overflow(struct pt *pt, uint64_t ip, bool resume)
{
	pt->flow.lost_branches = 0;
	pt->flow.return_count = 0;
	pt->flow.enabled = resume;
	packet_ovf(pt);
	if (resume) {
		packet_ip(pt, FUP, ip);
		log_begin(pt, ip);
	}
}

/* Returns whether an overflow swallows this near branch. Filtered traces are too thin to overflow.
 */
static bool overflows(struct pt *pt, uint64_t from)
{
	struct flow *flow = &pt->flow;

	if (flow->lost_branches) {
		if (--flow->lost_branches)
			return true;
		end_overflow(pt, from, true);
	} else if (switches[OVERFLOW] && flow->enabled && !(pt->ctl >> CTL_RANGE_USE) &&
		   !random_below(pt, BRANCHES_PER_OVERFLOW)) {
		flow->lost_branches = 1 + random_below(pt, MAX_LOST_BRANCHES);
		packet_reset(pt);
		log_overflow(pt, from);
		return true;
	}
	return false;
}

static void count_down_pmi(struct pt *pt)
{
	if (pt->pmu.pmi_delay && !--pt->pmu.pmi_delay)
		pmu_deliver_pmi(pt);
}

void helper_pt_near(CPUX86State *env, uint32_t kind, target_ulong from, uint32_t size,
		    target_ulong to)
{
	const struct branch branch = { kind, from, from + size, to };
	struct pt *pt = trace_unit(env);

	count_down_pmi(pt);
	if (!triggered(pt) || overflows(pt, from))
		return;
	if (--pt->timing.branches_to_poll <= 0) {
		pt->timing.branches_to_poll = BRANCHES_PER_POLL;
		timing_poll(pt);
	}
	if (kind != PT_NOT_TAKEN)
		take_branch(pt, &branch);
	else if (pt->flow.enabled)
		packet_tnt(pt, false);
	send_psb_if_due(pt, to);
}

/* An event that may have changed the privilege level or the address space. */
static void change_context(struct pt *pt, enum pt_branch kind, uint64_t from, uint64_t to)
{
	const struct branch branch = { .kind = kind, .from = from, .to = to };

	if (!(pt->ctl & CTL_TRACE))
		return;
	flow_update_hooks(pt);
	count_down_pmi(pt);
	if (!triggered(pt))
		return;
	if (pt->flow.lost_branches)
		end_overflow(pt, from, pt->flow.in_context);
	timing_poll(pt);
	if (kind == PT_CONTEXT && pt->ctl & CTL_OS && pt->flow.in_context) {
		begin_packets(pt);
		packet_pip(pt);
	}
	if (kind != PT_CONTEXT || pt->ctl & CTL_CR3_FILTER)
		take_branch(pt, &branch);
	send_psb_if_due(pt, to);
}

void helper_pt_far(CPUX86State *env, target_ulong from)
{
	change_context(trace_unit(env), PT_FAR, from, env->eip);
}

void helper_pt_write_cr3(CPUX86State *env, target_ulong next)
{
	change_context(trace_unit(env), PT_CONTEXT, next, next);
}

void pt_interrupt(CPUX86State *env, uint64_t from)
{
	forget_stale_breakpoint(env, from);
	change_context(trace_unit(env), PT_INTERRUPT, from, env->eip);
}

void helper_pt_write(CPUX86State *env, target_ulong ip, target_ulong value, uint32_t size)
{
	struct pt *pt = trace_unit(env);

	if (!triggered(pt) || !(pt->ctl & CTL_PTW) || !pt->flow.in_filter || pt->flow.lost_branches)
		return;
	begin_packets(pt);
	packet_ptw(pt, value, size, pt->ctl & CTL_FUP_ON_PTW);
	if (pt->ctl & CTL_FUP_ON_PTW)
		packet_ip(pt, FUP, ip);
}

/* TraceEn has been set, and `ip` is the next instruction. */
void flow_start(struct pt *pt, uint64_t ip)
{
	const struct branch branch = { .kind = PT_CONTEXT, .to = ip };

	pt->flow = (struct flow){};
	flow_update_hooks(pt);
	if (!triggered(pt))
		return;
	packet_reset(pt);
	timing_start(pt);
	if (pt->bytes_since_psb)
		timing_report(pt);
	else
		send_psb(pt, false, 0);
	take_branch(pt, &branch);
}

/* The instruction at `ip` is clearing TraceEn. */
void flow_stop(struct pt *pt, uint64_t ip)
{
	if (!triggered(pt))
		return;
	if (pt->flow.lost_branches)
		end_overflow(pt, ip, false);
	if (!pt->flow.enabled)
		return;
	timing_poll(pt);
	begin_packets(pt);
	packet_ip(pt, FUP, ip);
	packet_without_ip(pt, TIP_PGD);
	log_branch(pt, PT_CONTEXT, ip, 0);
}
