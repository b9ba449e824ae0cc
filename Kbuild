# SPDX-License-Identifier: GPL-2.0

PTCAP_VERSION := 0.1.0

obj-m := ptcap.o
ptcap-y := $(addprefix kmod/,caps.o chardev.o claim.o crash.o gate.o hw.o main.o netlink.o \
	notify.o ring.o session.o stream.o topa.o trigger.o unit.o)

# Stable kernels take changes from newer ones, so compat.h goes by what the headers hold.
probe = $(if $(shell grep -lsw $(1) $(srctree)/$(2)),-DHAVE_$(1))

ccflags-y := -I$(src)/include -DPTCAP_VERSION='"$(PTCAP_VERSION)"' -D'pr_fmt(fmt)="ptcap: " fmt' \
	$(call probe,vm_flags_mod,include/linux/mm.h) \
	$(call probe,hrtimer_setup,include/linux/hrtimer.h) \
	$(call probe,perf_event_pmu_context,include/linux/perf_event.h) \
	$(call probe,wrmsrq_safe,arch/x86/include/asm/msr.h)
