// SPDX-License-Identifier: GPL-2.0
/*
 * A claim is a CPU-wide event on perf's intel_pt PMU that is never enabled. It touches no MSR, but
 * that PMU is exclusive: while it exists perf cannot trace there, nor use LBR or BTS where those
 * conflict with PT. It also counts as an active event, so perf's NMI handler answers our PMIs.
 */
#include <linux/cpu.h>
#include <linux/perf_event.h>

#include "claim.h"
#include "unit.h"

static struct cpumask claimed_cpus;

/* Nests inside the CPU hotplug lock. */
static DEFINE_MUTEX(bar_lock);
static unsigned long bars; /* a bit for each reason */

static struct perf_event *claim_from_perf(unsigned int cpu, u32 pt_pmu_type)
{
	struct perf_event_attr attr = {
		.type = pt_pmu_type,
		.size = sizeof(attr),
		.disabled = 1,
		.exclude_kernel = 1,
	};
	struct perf_event *event;

	if (pt_pmu_type < PERF_TYPE_MAX)
		return ERR_PTR(-ENOENT);
	event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);
	if (IS_ERR(event)) {
		long err = PTR_ERR(event);

		return err == -EBUSY || err == -ENOMEM || err == -ENODEV ? event : ERR_PTR(-ENOENT);
	}
	/* The type is assigned at boot, and only user space can look it up. */
	if (!event->pmu->name || strcmp(event->pmu->name, "intel_pt")) {
		perf_event_release_kernel(event);
		return ERR_PTR(-ENOENT);
	}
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

int ptcap_claim(struct ptcap_ring *ring, u32 pt_pmu_type)
{
	int err;

	if (cpumask_test_and_set_cpu(ring->cpu, &claimed_cpus))
		return -EADDRINUSE;

	ring->claim = claim_from_perf(ring->cpu, pt_pmu_type);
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
