# SPDX-License-Identifier: GPL-2.0-only
i386_softmmu_ss.add(files(
  'branch_log.c',
  'control.c',
  'cpuid.c',
  'flow.c',
  'msr.c',
  'output.c',
  'packet.c',
  'pmu.c',
  'stale_code.c',
  'timing.c',
))
