/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between kernels. Kbuild probes the headers and defines the HAVE_ names. */
#ifndef PTCAP_COMPAT_H
#define PTCAP_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/kmemleak.h>
#include <linux/mm.h>
#include <linux/perf_event.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <asm/msr.h>

#ifndef HAVE_vm_flags_mod
static inline void vm_flags_mod(struct vm_area_struct *vma, unsigned long set, unsigned long clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#ifndef HAVE_hrtimer_setup
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifdef HAVE_perf_event_pmu_context
static inline void unregister_and_free_pmu(struct pmu *pmu)
{
	perf_pmu_unregister(pmu);
	kfree(pmu);
}
#else
/*
 * Here a context keeps pointing at the PMU of its first event after that event has gone, holding no
 * reference. Living tasks are given the PMU that perf itself would substitute at their next switch.
 * Contexts on no task, which are only ever read from, cannot be found: for those the struct stays.
 */
static inline void unregister_and_free_pmu(struct pmu *pmu)
{
	struct pmu *lasting = raw_cpu_ptr(pmu->pmu_cpu_context)->ctx.pmu;
	struct task_struct *process, *thread;

	rcu_read_lock();
	for_each_process_thread(process, thread) {
		struct perf_event_context *ctx =
			READ_ONCE(thread->perf_event_ctxp[perf_sw_context]);

		if (ctx)
			cmpxchg(&ctx->pmu, pmu, lasting);
	}
	rcu_read_unlock();
	perf_pmu_unregister(pmu);
	pmu->pmu_disable_count = lasting->pmu_disable_count;
	kmemleak_not_leak(pmu);
}
#endif

#ifndef HAVE_wrmsrq_safe
#define rdmsrq_safe rdmsrl_safe
#define wrmsrq_safe wrmsrl_safe
#endif

#endif
