// SPDX-License-Identifier: GPL-2.0
/*
 * STOP marks give safety, a timer gives progress, and the PMI only cuts latency: if one is lost,
 * the next tick makes up for it. All three, and the gates, lead to service(), which runs on the
 * unit's own CPU with interrupts off and so needs no lock.
 */
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/moduleparam.h>
#include <linux/percpu.h>
#include <linux/smp.h>
#include <asm/nmi.h>
#include <asm/tsc.h>

#include "compat.h"
#include "session.h"
#include "stream.h"
#include "unit.h"

#define MIN_TICK_US 100U
#define MAX_BACKOFF 3
#define MIN_PMI_INTERVAL_US 20
#define CRASH_WAIT_MS 20

static unsigned int tick_us = 1000;
module_param(tick_us, uint, 0644);
MODULE_PARM_DESC(tick_us, "Microseconds between visits to a busy stream (default 1000)");

struct unit {
	struct ptcap_ring *ring;
	struct list_head gates;
	bool following; /* one of the gates is open for the ring's session */

	struct hrtimer tick;
	bool ticking;
	unsigned int backoff; /* the tick is 2^this times slower */
	u64 head_at_tick;

	struct irq_work after_nmi;
	u64 nmi_tsc;

	call_single_data_t kick;
	/* The only fields that other CPUs write. */
	atomic_t kick_pending;
	bool crashed;
};

static DEFINE_PER_CPU(struct unit, units);

static ktime_t tick_period(const struct unit *unit)
{
	return (u64)max(READ_ONCE(tick_us), MIN_TICK_US) * NSEC_PER_USEC << unit->backoff;
}

static bool needs_tick(const struct unit *unit)
{
	return unit->following && unit->ring->armed &&
	       unit->ring->session->mode == PTCAP_MODE_STREAM;
}

static struct ptcap_gate *open_gate(struct unit *unit)
{
	struct ptcap_gate *gate;

	list_for_each_entry(gate, &unit->gates, node)
		if (gate->session == unit->ring->session && READ_ONCE(gate->open))
			return gate;
	return NULL;
}

static void service(struct unit *unit)
{
	struct ptcap_ring *ring = unit->ring;
	struct ptcap_gate *gate;

	lockdep_assert_irqs_disabled();
	if (!ring)
		return;

	ptcap_stream_pause(ring);
	if (ptcap_session_state(ring->session) != PTCAP_STATE_RUNNING)
		ptcap_stream_disarm(ring, atomic_read(&ring->session->freeze_reason));
	if (ptcap_stream_readable(ring))
		ptcap_session_wake(ring->session);

	gate = open_gate(unit);
	WRITE_ONCE(unit->following, !!gate);
	/* Closing a gate leaves the timer be: most reopen before it expires. */
	if (!unit->ticking && needs_tick(unit)) {
		unit->ticking = true;
		hrtimer_start(&unit->tick, tick_period(unit), HRTIMER_MODE_REL_PINNED_HARD);
	}
	/* Last, so that a trace of the kernel holds little of ours. */
	if (gate && ring->armed)
		ptcap_stream_resume(ring, &gate->scope);
}

/* A quiet stream is visited less often. If it bursts, the PMI brings the pace back. */
static void pace(struct unit *unit)
{
	const struct ptcap_ring *ring = unit->ring;
	u64 written = ring->head - unit->head_at_tick;

	if (ring->stalled || written > ring->size / 8)
		unit->backoff = 0;
	else if (written < ring->size / 16 && unit->backoff < MAX_BACKOFF)
		unit->backoff++;
	unit->head_at_tick = ring->head;
}

static enum hrtimer_restart on_tick(struct hrtimer *timer)
{
	struct unit *unit = container_of(timer, struct unit, tick);

	if (needs_tick(unit))
		service(unit);
	unit->ticking = needs_tick(unit);
	if (!unit->ticking)
		return HRTIMER_NORESTART;
	pace(unit);
	hrtimer_forward_now(timer, tick_period(unit));
	return HRTIMER_RESTART;
}

/*
 * The claim keeps perf's handler awake, and that one acknowledges the PMI and unmasks it. By now
 * the status bit is gone, so any NMI might have been ours.
 */
static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	struct unit *unit = this_cpu_ptr(&units);
	struct ptcap_ring *ring = READ_ONCE(unit->ring);
	u64 now;

	if (!ring || !READ_ONCE(ring->tracing) || ring->session->mode != PTCAP_MODE_STREAM)
		return NMI_DONE;
	now = rdtsc();
	if (now - unit->nmi_tsc >= tsc_khz * MIN_PMI_INTERVAL_US / USEC_PER_MSEC) {
		unit->nmi_tsc = now;
		irq_work_queue(&unit->after_nmi);
	}
	return NMI_DONE;
}

static void after_nmi(struct irq_work *work)
{
	service(container_of(work, struct unit, after_nmi));
}

static void freeze_for_crash(struct unit *unit)
{
	if (unit->ring)
		ptcap_session_freeze(unit->ring->session, PTCAP_REASON_OOPS, 0);
	service(unit);
	WRITE_ONCE(unit->crashed, false);
}

static void on_kick(void *data)
{
	struct unit *unit = data;

	/* A full barrier: a kick that found this set has its cause seen below. */
	atomic_xchg(&unit->kick_pending, 0);
	if (READ_ONCE(unit->crashed))
		freeze_for_crash(unit);
	else
		service(unit);
}

void ptcap_unit_kick(unsigned int cpu)
{
	struct unit *unit = per_cpu_ptr(&units, cpu);

	if (!atomic_xchg(&unit->kick_pending, 1) &&
	    smp_call_function_single_async(cpu, &unit->kick))
		atomic_set(&unit->kick_pending, 0);
}

void ptcap_unit_freeze_all(void)
{
	unsigned int cpu, waited = 0;
	unsigned long flags;

	local_irq_save(flags);
	freeze_for_crash(this_cpu_ptr(&units));
	for_each_online_cpu(cpu) {
		if (cpu != smp_processor_id() && READ_ONCE(per_cpu_ptr(&units, cpu)->ring)) {
			WRITE_ONCE(per_cpu_ptr(&units, cpu)->crashed, true);
			ptcap_unit_kick(cpu);
		}
	}
	/* One that has interrupts off may never answer. Its head is found from the ring later. */
	for_each_online_cpu(cpu)
		while (READ_ONCE(per_cpu_ptr(&units, cpu)->crashed) && waited++ < CRASH_WAIT_MS)
			mdelay(1);
	local_irq_restore(flags);
}

static bool held_by(const struct unit *unit, const struct ptcap_session *session)
{
	const struct ptcap_ring *ring = READ_ONCE(unit->ring);

	return ring && ring->session == session;
}

/* A fuzzer restarts a session of one CPU all the time, and that way is much the shorter. */
static void on_its_cpus(struct ptcap_session *session, smp_call_func_t function)
{
	if (session->nr_cpus == 1)
		smp_call_function_single(session->last_cpu, function, session, true);
	else
		on_each_cpu_mask(session->cpus, function, session, true);
}

static void service_for(void *session)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (held_by(unit, session))
		service(unit);
}

void ptcap_unit_service_all(struct ptcap_session *session)
{
	on_its_cpus(session, service_for);
}

static void flush_for(void *session)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (!held_by(unit, session))
		return;
	if (unit->ring->session->mode == PTCAP_MODE_RING)
		unit->ring->fresh = true;
	service(unit);
}

void ptcap_unit_flush_all(struct ptcap_session *session)
{
	on_its_cpus(session, flush_for);
}

static void arm_for(void *session)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (!held_by(unit, session) || ptcap_ring_ended(unit->ring))
		return;
	ptcap_stream_arm(unit->ring);
	unit->backoff = 0;
	unit->head_at_tick = unit->ring->head;
	service(unit);
}

void ptcap_unit_arm_all(struct ptcap_session *session)
{
	on_its_cpus(session, arm_for);
}

void ptcap_unit_add_gate(struct ptcap_gate *gate)
{
	list_add_tail(&gate->node, &this_cpu_ptr(&units)->gates);
}

void ptcap_unit_remove_gate(struct ptcap_gate *gate)
{
	list_del(&gate->node);
}

void ptcap_unit_set_gate(struct ptcap_gate *gate, bool open)
{
	WRITE_ONCE(gate->open, open);
	/* perf may throttle a whole group from the NMI of one of its members. */
	if (in_nmi())
		irq_work_queue(&this_cpu_ptr(&units)->after_nmi);
	else
		service_for(gate->session);
}

struct ptcap_ring *ptcap_unit_ring(void)
{
	return READ_ONCE(this_cpu_ptr(&units)->ring);
}

bool ptcap_unit_follows(const struct ptcap_session *session)
{
	struct unit *unit = this_cpu_ptr(&units);

	return held_by(unit, session) && READ_ONCE(unit->following);
}

void ptcap_unit_end(enum ptcap_reason reason)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (!unit->ring)
		return;
	ptcap_stream_close(unit->ring, reason);
	WRITE_ONCE(unit->following, false);
	WRITE_ONCE(unit->ring, NULL);
	/* Its handler runs on this CPU, so not now. Left queued, hotplug would move it. */
	hrtimer_try_to_cancel(&unit->tick);
	unit->ticking = false;
}

struct attachment {
	struct ptcap_ring *ring;
	int err;
};

static void attach_here(void *data)
{
	struct attachment *attachment = data;
	struct ptcap_caps own = {};

	/* A CPU that was offline at load had no say in the capabilities. */
	ptcap_hw_identify(&own);
	if (ptcap_caps_cover(&own, &ptcap_caps))
		attachment->err = ptcap_stream_open(attachment->ring);
	else
		attachment->err = -EOPNOTSUPP;
	if (attachment->err)
		return;
	atomic_inc(&attachment->ring->session->live_rings);
	WRITE_ONCE(this_cpu_ptr(&units)->ring, attachment->ring);
}

int ptcap_unit_attach(struct ptcap_ring *ring)
{
	struct attachment attachment = { .ring = ring, .err = -ENODEV };

	smp_call_function_single(ring->cpu, attach_here, &attachment, true);
	return attachment.err;
}

static void detach_here(void *ring)
{
	if (ptcap_unit_ring() == ring)
		ptcap_unit_end(PTCAP_REASON_NONE);
}

void ptcap_unit_detach(struct ptcap_ring *ring)
{
	/* A CPU that is offline let go of its ring on the way down. */
	smp_call_function_single(ring->cpu, detach_here, ring, true);
}

int ptcap_unit_init(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct unit *unit = per_cpu_ptr(&units, cpu);

		INIT_LIST_HEAD(&unit->gates);
		hrtimer_setup(&unit->tick, on_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
		unit->after_nmi = IRQ_WORK_INIT_HARD(after_nmi);
		INIT_CSD(&unit->kick, on_kick, unit);
	}
	return register_nmi_handler(NMI_LOCAL, on_nmi, 0, KBUILD_MODNAME);
}

static void do_nothing_here(void *unused)
{
}

void ptcap_unit_exit(void)
{
	unsigned int cpu;

	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
	for_each_possible_cpu(cpu)
		irq_work_sync(&per_cpu_ptr(&units, cpu)->after_nmi);
	/* Kicks are not waited for, and a synchronous call may overtake one: hence twice. */
	on_each_cpu(do_nothing_here, NULL, true);
	on_each_cpu(do_nothing_here, NULL, true);
}
