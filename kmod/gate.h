/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PTCAP_GATE_H
#define PTCAP_GATE_H

/* Sets ptcap_caps.gate_pmu_type. */
int ptcap_gate_init(void);
void ptcap_gate_exit(void);

/* The type number of another PMU, or -ENODEV. */
int ptcap_gate_find_pmu(const char *name);

#endif
