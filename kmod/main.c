// SPDX-License-Identifier: GPL-2.0
#include <linux/cpu.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/smp.h>
#include <asm/cpufeature.h>

#include "chardev.h"
#include "claim.h"
#include "crash.h"
#include "gate.h"
#include "hw.h"
#include "netlink.h"
#include "notify.h"
#include "unit.h"

/* Set up in this order, and taken down in the reverse. */
static const struct part {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ .init = ptcap_unit_init, .exit = ptcap_unit_exit },
	{ .init = ptcap_notify_init, .exit = ptcap_notify_exit },
	{ .init = ptcap_crash_init, .exit = ptcap_crash_exit },
	{ .init = ptcap_gate_init, .exit = ptcap_gate_exit },
	{ .init = ptcap_claim_init, .exit = ptcap_claim_exit },
	{ .init = ptcap_netlink_init, .exit = ptcap_netlink_exit },
	{ .init = ptcap_chardev_init, .exit = ptcap_chardev_exit },
};

static const char *__init why_no_pt(void)
{
	if (boot_cpu_data.x86_vendor != X86_VENDOR_INTEL)
		return "this is not an Intel CPU";
	if (boot_cpu_has(X86_FEATURE_HYPERVISOR))
		return "the hypervisor does not offer it to this virtual machine";
	return "this CPU lacks it (it came with Broadwell), or the firmware hides it";
}

static void identify(void *caps)
{
	ptcap_hw_identify(caps);
}

static int __init probe_cpus(void)
{
	bool first = true;
	unsigned int cpu;

	if (!boot_cpu_has(X86_FEATURE_INTEL_PT)) {
		pr_err("no Intel Processor Trace: %s\n", why_no_pt());
		return -ENODEV;
	}

	cpus_read_lock();
	for_each_online_cpu(cpu) {
		struct ptcap_caps own = {};

		smp_call_function_single(cpu, identify, &own, true);
		if (first)
			ptcap_caps = own;
		ptcap_caps_intersect(&ptcap_caps, &own);
		first = false;
	}
	cpus_read_unlock();

	if (ptcap_caps_derive(&ptcap_caps, (u64)totalram_pages() << PAGE_SHIFT)) {
		pr_err("this CPU's Intel Processor Trace cannot write to memory through ToPA\n");
		return -ENODEV;
	}
	return 0;
}

static void take_down(unsigned int count)
{
	while (count--)
		parts[count].exit();
}

static int __init ptcap_init(void)
{
	int err = probe_cpus();

	for (unsigned int i = 0; !err && i < ARRAY_SIZE(parts); i++) {
		err = parts[i].init();
		if (err)
			take_down(i);
	}
	return err;
}

static void __exit ptcap_exit(void)
{
	take_down(ARRAY_SIZE(parts));
}

module_init(ptcap_init);
module_exit(ptcap_exit);

MODULE_DESCRIPTION("Intel Processor Trace capture");
MODULE_LICENSE("GPL");
MODULE_VERSION(PTCAP_VERSION);
