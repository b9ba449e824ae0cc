/* SPDX-License-Identifier: GPL-2.0 */
/* What a CPU can trace, from its CPUID values. Pure: the unit tests build it in user space. */
#ifndef PTCAP_CAPS_H
#define PTCAP_CAPS_H

#include <uapi/ptcap.h>

#define PTCAP_MAX_RANGES 4

/* IA32_RTIT_CTL. Its other fields are where PTCAP_CONFIG_* has them. */
#define PTCAP_CTL_TRACE_EN (1ULL << 0)
#define PTCAP_CTL_OS (1ULL << 2)
#define PTCAP_CTL_USER (1ULL << 3)
#define PTCAP_CTL_TOPA (1ULL << 8)
#define PTCAP_CTL_FILTER(range) (1ULL << (32 + 4 * (range)))
#define PTCAP_CTL_STOP(range) (2ULL << (32 + 4 * (range)))

/* Narrows @caps to what a CPU with @other can do as well. */
void ptcap_caps_intersect(struct ptcap_caps *caps, const struct ptcap_caps *other);
/* Whether a CPU with @own can do all that @caps offers. */
bool ptcap_caps_cover(const struct ptcap_caps *own, const struct ptcap_caps *caps);
/* Works out the flags, masks and limits from cpuid_14. -ENODEV without ToPA. */
int ptcap_caps_derive(struct ptcap_caps *caps, u64 memory_bytes);
/* Checks @setup, so that no MSR write can fault, and gives its share of IA32_RTIT_CTL. */
int ptcap_caps_check(const struct ptcap_caps *caps, const struct ptcap_setup *setup, u64 *ctl);
/* The canonical addresses within a range, both ends included. None gives 0 to 0. */
void ptcap_canonical_range(u64 start, u64 size, unsigned int address_bits, u64 range[2]);

#endif
