// SPDX-License-Identifier: GPL-2.0
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/nospec.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>
#include <asm/tsc.h>

#include "claim.h"
#include "compat.h"
#include "crash.h"
#include "session.h"
#include "stream.h"
#include "trigger.h"
#include "unit.h"

LIST_HEAD(ptcap_sessions);
DEFINE_MUTEX(ptcap_sessions_lock);
static u64 last_id;

/* Gates run under the runqueue lock, where nobody can be woken directly. */
static void wake_readers(struct irq_work *work)
{
	wake_up_interruptible_all(&container_of(work, struct ptcap_session, wake)->readers);
}

void ptcap_session_wake(struct ptcap_session *session)
{
	if (wq_has_sleeper(&session->readers))
		irq_work_queue(&session->wake);
}

static void spread_freeze(struct irq_work *work)
{
	struct ptcap_session *session = container_of(work, struct ptcap_session, spread_freeze);
	unsigned int cpu;

	for_each_cpu(cpu, session->cpus)
		ptcap_unit_kick(cpu);
	ptcap_session_wake(session);
}

bool ptcap_session_freeze(struct ptcap_session *session, enum ptcap_reason reason, u64 duration_ns)
{
	if (ptcap_session_state(session) != PTCAP_STATE_RUNNING ||
	    atomic_cmpxchg(&session->freeze_reason, PTCAP_REASON_NONE, reason) != PTCAP_REASON_NONE)
		return false;

	ptcap_stream_halt(ptcap_unit_ring());
	session->freeze.cpu = smp_processor_id();
	session->freeze.tid = task_pid_nr_ns(current, ns_of_pid(session->owner));
	session->freeze.tsc = rdtsc_ordered();
	session->freeze.duration_ns = duration_ns;
	atomic_cmpxchg(&session->state, PTCAP_STATE_RUNNING, PTCAP_STATE_FROZEN);
	irq_work_queue(&session->spread_freeze);
	return true;
}

void ptcap_session_ring_ended(struct ptcap_session *session, enum ptcap_reason reason)
{
	if (atomic_dec_and_test(&session->live_rings)) {
		WRITE_ONCE(session->end_reason, reason);
		atomic_set_release(&session->state, PTCAP_STATE_ENDED);
	}
	ptcap_session_wake(session);
}

static void release(struct kref *ref)
{
	struct ptcap_session *session = container_of(ref, struct ptcap_session, ref);

	put_pid(session->owner);
	free_cpumask_var(session->cpus);
	kfree(session->rings);
	kfree(session);
}

struct ptcap_session *ptcap_session_get(struct ptcap_session *session)
{
	kref_get(&session->ref);
	return session;
}

void ptcap_session_put(struct ptcap_session *session)
{
	kref_put(&session->ref, release);
}

struct ptcap_session *ptcap_session_open(void)
{
	struct ptcap_session *session = kzalloc(sizeof(*session), GFP_KERNEL_ACCOUNT);

	if (!session)
		return NULL;
	kref_init(&session->ref);
	session->rings = kcalloc(nr_cpu_ids, sizeof(struct ptcap_ring *), GFP_KERNEL_ACCOUNT);
	if (!session->rings || !zalloc_cpumask_var(&session->cpus, GFP_KERNEL_ACCOUNT)) {
		ptcap_session_put(session);
		return NULL;
	}

	session->owner = get_pid(task_tgid(current));
	session->uid = current_euid();
	session->privileged = perfmon_capable();
	mutex_init(&session->lock);
	init_waitqueue_head(&session->readers);
	init_irq_work(&session->wake, wake_readers);
	session->spread_freeze = IRQ_WORK_INIT_HARD(spread_freeze);

	mutex_lock(&ptcap_sessions_lock);
	session->id = ++last_id;
	list_add_tail(&session->node, &ptcap_sessions);
	mutex_unlock(&ptcap_sessions_lock);
	return session;
}

void ptcap_session_close(struct ptcap_session *session)
{
	unsigned int cpu;

	mutex_lock(&ptcap_sessions_lock);
	list_del(&session->node);
	mutex_unlock(&ptcap_sessions_lock);

	ptcap_crash_settle(session);
	for_each_cpu(cpu, session->cpus) {
		ptcap_unclaim(session->rings[cpu]);
		ptcap_ring_free(session->rings[cpu]);
	}
	ptcap_triggers_free(session->triggers);
	/* Only CPUs that hold a ring queue these, and the first queues the second. */
	irq_work_sync(&session->spread_freeze);
	irq_work_sync(&session->wake);
	ptcap_session_put(session);
}

int ptcap_session_setup(struct ptcap_session *session, const struct ptcap_setup *setup)
{
	int err;

	if (session->mode)
		return -EALREADY;
	err = ptcap_caps_check(&ptcap_caps, setup, &session->ctl);
	if (err)
		return err;

	session->ring_size = setup->ring_size;
	session->wakeup_bytes = setup->wakeup_bytes ?: setup->ring_size / 4;
	/* Pairs with ptcap_session_mode(). */
	smp_store_release(&session->mode, setup->mode);
	return 0;
}

struct ptcap_ring *ptcap_session_ring(const struct ptcap_session *session, unsigned long cpu)
{
	if (cpu >= nr_cpu_ids)
		return NULL;
	/* Pairs with the release in ptcap_session_add_cpu(). */
	return smp_load_acquire(&session->rings[array_index_nospec(cpu, nr_cpu_ids)]);
}

int ptcap_session_add_cpu(struct ptcap_session *session, const struct ptcap_cpu *arg)
{
	struct ptcap_ring *ring;
	int err;

	if (arg->reserved)
		return -EINVAL;
	if (!session->mode || session->started)
		return -EBADFD;
	if (arg->cpu >= nr_cpu_ids || !cpu_online(arg->cpu))
		return -ENODEV;
	if (ptcap_session_ring(session, arg->cpu))
		return -EEXIST;

	ring = ptcap_ring_alloc(session, arg->cpu, session->ring_size);
	if (IS_ERR(ring))
		return PTR_ERR(ring);
	err = ptcap_claim(ring);
	if (err) {
		ptcap_ring_free(ring);
		return err;
	}
	ptcap_crash_label(ring);
	/* Pairs with ptcap_session_ring(). */
	smp_store_release(&session->rings[ring->cpu], ring);
	cpumask_set_cpu(ring->cpu, session->cpus);
	session->last_cpu = ring->cpu;
	session->nr_cpus++;
	return 0;
}

int ptcap_session_start(struct ptcap_session *session)
{
	enum ptcap_run_state was = ptcap_session_state(session);

	if (!session->nr_cpus)
		return -EBADFD;
	if (was == PTCAP_STATE_STOPPED) {
		ptcap_crash_settle(session);
		atomic_set(&session->freeze_reason, PTCAP_REASON_NONE);
		was = atomic_cmpxchg(&session->state, PTCAP_STATE_STOPPED, PTCAP_STATE_RUNNING);
	}
	if (was != PTCAP_STATE_STOPPED)
		return was == PTCAP_STATE_ENDED ? -ESHUTDOWN : -EBADFD;

	session->started = true;
	ptcap_unit_arm_all(session);
	return 0;
}

void ptcap_session_stop(struct ptcap_session *session)
{
	int was = atomic_read(&session->state);

	do {
		if (was == PTCAP_STATE_ENDED)
			break;
	} while (!atomic_try_cmpxchg(&session->state, &was, PTCAP_STATE_STOPPED));
	/* This also outwaits a freeze under way, which runs with interrupts off. */
	ptcap_unit_service_all(session);
}

void ptcap_session_report(struct ptcap_session *session, struct ptcap_state *state)
{
	state->state = ptcap_session_state(session);
	if (state->state != PTCAP_STATE_RUNNING)
		state->reason = atomic_read(&session->freeze_reason);
	if (state->reason) {
		state->cpu = session->freeze.cpu;
		state->tid = session->freeze.tid;
		state->tsc = session->freeze.tsc;
		state->duration_ns = session->freeze.duration_ns;
	}
	if (state->state == PTCAP_STATE_ENDED)
		state->reason = READ_ONCE(session->end_reason);
	ptcap_triggers_report(session->triggers, state);
}

__poll_t ptcap_session_poll(struct ptcap_session *session)
{
	enum ptcap_run_state state;
	__poll_t events = 0;
	unsigned int cpu;

	/* Joining the queue comes before looking; pairs with wq_has_sleeper(). */
	smp_mb();
	state = ptcap_session_state(session);
	if (state == PTCAP_STATE_FROZEN || state == PTCAP_STATE_ENDED)
		events = EPOLLPRI;
	for_each_cpu(cpu, session->cpus) {
		struct ptcap_ring *ring = ptcap_session_ring(session, cpu);

		if (ring && ptcap_stream_readable(ring))
			return events | EPOLLIN | EPOLLRDNORM;
	}
	return events;
}
