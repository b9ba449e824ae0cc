// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <linux/io.h>
#include <linux/kdebug.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/panic_notifier.h>
#include <linux/pgtable.h>
#include <linux/sched/clock.h>
#include <linux/timekeeping.h>
#include <asm/tsc.h>

#include "compat.h"
#include "crash.h"
#include "session.h"
#include "unit.h"

#define MAX_SETTLE_SECONDS 30

static u64 load_time;

#ifdef CONFIG_KALLSYMS
#define SAME_FIELD(theirs, ours) \
	(offsetof(struct mod_kallsyms, theirs) == offsetof(struct ptcap_dump_symbols, ours))
static_assert(SAME_FIELD(symtab, symtab) && SAME_FIELD(num_symtab, count) &&
	      SAME_FIELD(strtab, strtab) && SAME_FIELD(typetab, typetab));

static void describe_modules(struct ptcap_dump_label *label)
{
	const int list = offsetof(struct module, list);

	label->module_list = (unsigned long)&THIS_MODULE->list;
	label->modules_start = MODULES_VADDR;
	label->module_name = (int)offsetof(struct module, name) - list;
	label->module_symbols = (int)offsetof(struct module, kallsyms) - list;
}
#else
static void describe_modules(struct ptcap_dump_label *label)
{
}
#endif

void ptcap_crash_label(struct ptcap_ring *ring)
{
	struct ptcap_dump_label *label = ring->label;

	*label = (struct ptcap_dump_label){
		.magic = PTCAP_DUMP_MAGIC,
		.self = virt_to_phys(label),
		.first_table = ring->topa.tables[0].phys,
		.status = virt_to_phys(ring->status),
		.tracing = virt_to_phys(&ring->tracing),
		.ring_size = ring->size,
		.config = (ring->session->ctl & ~PTCAP_CTL_TOPA) | PTCAP_CONFIG_PT,
		.mode = ring->session->mode,
		.cpu = ring->cpu,
		.tsc_khz = tsc_khz,
		.page_table_levels = pgtable_l5_enabled() ? 5 : 4,
		.top_entry = native_pgd_val(current->mm->pgd[PTRS_PER_PGD - 1]),
		.frame_mask = PTE_PFN_MASK,
		.load_time_address = (unsigned long)&load_time,
		.load_time = load_time,
		.caps = ptcap_caps,
	};
	describe_modules(label);
	local_irq_disable();
	label->tsc = rdtsc_ordered();
	label->time_ns = local_clock();
	local_irq_enable();
}

/* Otherwise the owner would re-arm or free the rings while the oops is still being printed. */
void ptcap_crash_settle(const struct ptcap_session *session)
{
	if (atomic_read(&session->freeze_reason) != PTCAP_REASON_OOPS)
		return;
	for (int seconds = 0; seconds < MAX_SETTLE_SECONDS; seconds++) {
		ssleep(1);
		if (!READ_ONCE(oops_in_progress))
			return;
	}
}

static int on_probe(struct kprobe *probe, struct pt_regs *regs)
{
	ptcap_unit_freeze_all();
	return 0;
}

static int on_die(struct notifier_block *block, unsigned long action, void *unused)
{
	if (action == DIE_OOPS)
		ptcap_unit_freeze_all();
	return NOTIFY_DONE;
}

static int on_panic(struct notifier_block *block, unsigned long action, void *unused)
{
	ptcap_unit_freeze_all();
	return NOTIFY_DONE;
}

/*
 * The notifiers come late: after the register dump, which can flush a ring, and for a panic after
 * kdump has started or the other CPUs have stopped. They serve where kprobes cannot be had.
 */
static struct kprobe probes[] = {
	{ .symbol_name = "oops_enter", .pre_handler = on_probe },
	{ .symbol_name = "panic", .pre_handler = on_probe },
};

static struct kprobe *probe_list[] = { &probes[0], &probes[1] };
static bool probing;

static struct notifier_block die_notifier = { .notifier_call = on_die, .priority = INT_MAX };
static struct notifier_block panic_notifier = { .notifier_call = on_panic, .priority = INT_MAX };

int ptcap_crash_init(void)
{
	load_time = ktime_get_real_ns();
	probing = !register_kprobes(probe_list, ARRAY_SIZE(probe_list));
	if (!probing) {
		pr_info("no kprobes, so a crash will freeze the rings late\n");
		register_die_notifier(&die_notifier);
		atomic_notifier_chain_register(&panic_notifier_list, &panic_notifier);
	}
	return 0;
}

void ptcap_crash_exit(void)
{
	if (probing) {
		unregister_kprobes(probe_list, ARRAY_SIZE(probe_list));
	} else {
		atomic_notifier_chain_unregister(&panic_notifier_list, &panic_notifier);
		unregister_die_notifier(&die_notifier);
	}
}
