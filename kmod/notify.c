// SPDX-License-Identifier: GPL-2.0
/* The events that take a CPU, or the whole machine, away from a trace. */
#include <linux/cpuhotplug.h>
#include <linux/reboot.h>
#include <linux/suspend.h>

#include "claim.h"
#include "notify.h"
#include "unit.h"

static int hotplug_state;

/* Runs on the CPU, before perf drops the claim. */
static int on_offline(unsigned int cpu)
{
	local_irq_disable();
	ptcap_unit_end(PTCAP_REASON_OFFLINE);
	local_irq_enable();
	return 0;
}

/* Nothing saves the PT registers across a sleep, and the clocks differ after it. */
static int on_power(struct notifier_block *block, unsigned long action, void *unused)
{
	switch (action) {
	case PM_SUSPEND_PREPARE:
	case PM_HIBERNATION_PREPARE:
	case PM_RESTORE_PREPARE:
		ptcap_claims_bar(PTCAP_REASON_SUSPEND);
		break;
	case PM_POST_SUSPEND:
	case PM_POST_HIBERNATION:
	case PM_POST_RESTORE:
		ptcap_claims_lift(PTCAP_REASON_SUSPEND);
		break;
	}
	return NOTIFY_OK;
}

/* kexec resets no CPU, and one left tracing would write into the next kernel. */
static int on_reboot(struct notifier_block *block, unsigned long action, void *unused)
{
	ptcap_claims_bar(PTCAP_REASON_REBOOT);
	return NOTIFY_OK;
}

static struct notifier_block power_notifier = { .notifier_call = on_power };
static struct notifier_block reboot_notifier = { .notifier_call = on_reboot };

int ptcap_notify_init(void)
{
	hotplug_state =
		cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "ptcap:online", NULL, on_offline);
	if (hotplug_state < 0)
		return hotplug_state;
	/* These fail only for a block that is registered already. */
	register_pm_notifier(&power_notifier);
	register_reboot_notifier(&reboot_notifier);
	return 0;
}

void ptcap_notify_exit(void)
{
	unregister_reboot_notifier(&reboot_notifier);
	unregister_pm_notifier(&power_notifier);
	cpuhp_remove_state_nocalls(hotplug_state);
}
