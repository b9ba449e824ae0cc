// SPDX-License-Identifier: GPL-2.0
/*
 * A claim is a CPU-wide event on perf's intel_pt PMU that is never enabled. It touches no MSR, but
 * that PMU is exclusive: while it exists perf cannot trace there, nor use LBR or BTS where those
 * conflict with PT. It also counts as an active event, so perf's NMI handler answers our PMIs.
 */
#include <linux/cpu.h>
#include <linux/cred.h>
#include <linux/perf_event.h>
#include <linux/sched/task.h>

#include "claim.h"
#include "gate.h"
#include "unit.h"

static u32 pt_pmu_type __ro_after_init;
static struct cred *claim_cred __ro_after_init;
static struct cpumask claimed_cpus;

/* Nests inside the CPU hotplug lock. */
static DEFINE_MUTEX(bar_lock);
static unsigned long bars; /* a bit for each reason */

int ptcap_claim_init(void)
{
	int type = ptcap_gate_find_pmu("intel_pt");

	if (type < 0) {
		pr_err("perf has no intel_pt PMU: was a debugger tracing at boot?\n");
		return type;
	}
	pt_pmu_type = type;
	claim_cred = prepare_kernel_cred(&init_task);
	return claim_cred ? 0 : -ENOMEM;
}

void ptcap_claim_exit(void)
{
	put_cred(claim_cred);
}

static struct perf_event *claim_from_perf(unsigned int cpu)
{
	struct perf_event_attr attr = {
		.type = pt_pmu_type,
		.size = sizeof(attr),
		.disabled = 1,
		.exclude_kernel = 1,
	};
	/* perf wants CAP_PERFMON for any CPU-wide event, but this one shows the caller nothing. */
	const struct cred *own = override_creds(claim_cred);
	struct perf_event *event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);

	revert_creds(own);
	return event;
}

static int attach(struct ptcap_ring *ring)
{
	int err;

	cpus_read_lock();
	mutex_lock(&bar_lock);
	if (bars)
		err = -ESHUTDOWN;
	else if (!(ring->claim->attach_state & PERF_ATTACH_CONTEXT))
		err = -ENODEV; /* the CPU has been offline since, and perf dropped the claim */
	else
		err = ptcap_unit_attach(ring);
	mutex_unlock(&bar_lock);
	cpus_read_unlock();
	return err;
}

int ptcap_claim(struct ptcap_ring *ring)
{
	int err;

	if (cpumask_test_and_set_cpu(ring->cpu, &claimed_cpus))
		return -EADDRINUSE;

	ring->claim = claim_from_perf(ring->cpu);
	err = PTR_ERR_OR_ZERO(ring->claim);
	if (!err) {
		err = attach(ring);
		if (!err)
			return 0;
		perf_event_release_kernel(ring->claim);
	}
	cpumask_clear_cpu(ring->cpu, &claimed_cpus);
	return err;
}

void ptcap_unclaim(struct ptcap_ring *ring)
{
	cpus_read_lock();
	ptcap_unit_detach(ring);
	cpus_read_unlock();
	perf_event_release_kernel(ring->claim);
	cpumask_clear_cpu(ring->cpu, &claimed_cpus);
}

static void end_here(void *reason)
{
	ptcap_unit_end(*(enum ptcap_reason *)reason);
}

void ptcap_claims_bar(enum ptcap_reason reason)
{
	mutex_lock(&bar_lock);
	bars |= BIT(reason);
	on_each_cpu(end_here, &reason, true);
	mutex_unlock(&bar_lock);
}

void ptcap_claims_lift(enum ptcap_reason reason)
{
	mutex_lock(&bar_lock);
	bars &= ~BIT(reason);
	mutex_unlock(&bar_lock);
}
