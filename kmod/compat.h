/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between kernels. Kbuild probes the headers and defines the HAVE_ names. */
#ifndef PTCAP_COMPAT_H
#define PTCAP_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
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

#ifndef HAVE_wrmsrq_safe
#define rdmsrq_safe rdmsrl_safe
#define wrmsrq_safe wrmsrl_safe
#endif

#endif
