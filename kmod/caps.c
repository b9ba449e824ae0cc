// SPDX-License-Identifier: GPL-2.0
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/types.h>

#include "caps.h"
#include "topa.h"

enum {
	EAX,
	EBX,
	ECX,
	EDX
};

/* Leaf 0x14, subleaf 0. */
#define EBX_PSB_CYC (1U << 1)
#define EBX_IP_FILTER (1U << 2)
#define EBX_MTC (1U << 3)
#define EBX_PTWRITE (1U << 4)
#define EBX_POWER_EVENTS (1U << 5)
#define EBX_EVENT_TRACE (1U << 7)
#define EBX_TNT_DISABLE (1U << 8)
#define ECX_TOPA (1U << 0)
#define ECX_TOPA_MANY (1U << 1)
/* Subleaf 1. */
#define EAX_RANGES 7U

#define FIELD(shift) (0xfULL << (shift))
#define MTC_FIELDS (PTCAP_CONFIG_MTC | FIELD(PTCAP_CONFIG_MTC_PERIOD_SHIFT))
#define BASIC_FIELDS \
	(PTCAP_CONFIG_PT | PTCAP_CONFIG_TSC | PTCAP_CONFIG_NORETCOMP | PTCAP_CONFIG_BRANCH)

/* STOP works on whole regions, so a ring needs several. */
#define MIN_RING_SIZE (8 * PTCAP_PAGE_SIZE)
#define MAX_RING_SIZE (64ULL << 30)
/* The largest block of the page allocator. */
#define MAX_SINGLE_REGION (4ULL << 20)

static const struct {
	u32 ebx;
	u64 fields;
} features[] = {
	{ EBX_PSB_CYC, PTCAP_CONFIG_CYC | FIELD(PTCAP_CONFIG_CYC_THRESH_SHIFT) |
			       FIELD(PTCAP_CONFIG_PSB_PERIOD_SHIFT) },
	{ EBX_MTC, MTC_FIELDS },
	{ EBX_PTWRITE, PTCAP_CONFIG_PTW | PTCAP_CONFIG_FUP_ON_PTW },
	{ EBX_POWER_EVENTS, PTCAP_CONFIG_PWR_EVT },
	{ EBX_EVENT_TRACE, PTCAP_CONFIG_EVENT },
	{ EBX_TNT_DISABLE, PTCAP_CONFIG_NOTNT },
};

static u64 smaller(u64 a, u64 b)
{
	return a < b ? a : b;
}

static u64 config_fields(u32 ebx)
{
	u64 fields = BASIC_FIELDS;

	for (unsigned int i = 0; i < ARRAY_SIZE(features); i++)
		if (ebx & features[i].ebx)
			fields |= features[i].fields;
	return fields;
}

/* Everything in the leaf is a set of features, but for two counts. */
static u32 common_bits(unsigned int subleaf, unsigned int reg, u32 a, u32 b)
{
	u32 count = reg != EAX ? 0 : subleaf ? EAX_RANGES : ~0U;

	return (a & b & ~count) | smaller(a & count, b & count);
}

void ptcap_caps_intersect(struct ptcap_caps *caps, const struct ptcap_caps *other)
{
	for (unsigned int sub = 0; sub < 2; sub++) {
		for (unsigned int reg = EAX; reg <= EDX; reg++) {
			u32 ours = caps->cpuid_14[sub][reg], theirs = other->cpuid_14[sub][reg];

			if (ours != theirs)
				caps->flags |= PTCAP_CAP_HYBRID;
			caps->cpuid_14[sub][reg] = common_bits(sub, reg, ours, theirs);
		}
	}
}

bool ptcap_caps_cover(const struct ptcap_caps *own, const struct ptcap_caps *caps)
{
	for (unsigned int sub = 0; sub < 2; sub++) {
		for (unsigned int reg = EAX; reg <= EDX; reg++) {
			u32 wanted = caps->cpuid_14[sub][reg];

			if (common_bits(sub, reg, wanted, own->cpuid_14[sub][reg]) != wanted)
				return false;
		}
	}
	return true;
}

int ptcap_caps_derive(struct ptcap_caps *caps, u64 memory_bytes)
{
	const u32 *leaf = caps->cpuid_14[0];

	if (!(leaf[ECX] & ECX_TOPA))
		return -ENODEV;

	caps->abi_version = PTCAP_ABI_VERSION;
	caps->config_mask = config_fields(leaf[EBX]);
	if (leaf[EBX] & EBX_IP_FILTER)
		caps->addr_ranges = smaller(caps->cpuid_14[1][EAX] & EAX_RANGES, PTCAP_MAX_RANGES);
	caps->min_ring_size = MIN_RING_SIZE;
	caps->max_ring_size = smaller(MAX_RING_SIZE, memory_bytes / 2 & ~(PTCAP_PAGE_SIZE - 1));
	if (!(leaf[ECX] & ECX_TOPA_MANY)) {
		caps->flags |= PTCAP_CAP_SINGLE_REGION;
		caps->max_ring_size = MAX_SINGLE_REGION;
	}
	return 0;
}

/* Erratum BDM106: these fault when TraceEn is set without BranchEn. */
static bool is_broadwell(const struct ptcap_caps *caps)
{
	return caps->family == 6 && (caps->model == 0x3d || caps->model == 0x47 ||
				     caps->model == 0x4f || caps->model == 0x56);
}

static bool value_offered(u64 config, unsigned int shift, u32 offered)
{
	return offered >> (config >> shift & 0xf) & 1;
}

static int check_config(const struct ptcap_caps *caps, u64 config, u64 *ctl)
{
	const u32 *values = caps->cpuid_14[1];

	if (config & ~config_fields(~0U))
		return -EINVAL;
	if ((config & PTCAP_CONFIG_FUP_ON_PTW) && !(config & PTCAP_CONFIG_PTW))
		return -EINVAL;
	if (config & ~caps->config_mask)
		return -EOPNOTSUPP;
	/* A threshold or a PSB period of zero is always legal; an MTC period need not be. */
	if (!value_offered(config, PTCAP_CONFIG_CYC_THRESH_SHIFT, values[EBX] | 1) ||
	    !value_offered(config, PTCAP_CONFIG_PSB_PERIOD_SHIFT, values[EBX] >> 16 | 1))
		return -EOPNOTSUPP;
	if ((config & MTC_FIELDS) &&
	    !value_offered(config, PTCAP_CONFIG_MTC_PERIOD_SHIFT, values[EAX] >> 16))
		return -EOPNOTSUPP;

	if (!(config & PTCAP_CONFIG_PT))
		config |= PTCAP_CONFIG_BRANCH;
	if (!(config & PTCAP_CONFIG_BRANCH) && is_broadwell(caps))
		return -EOPNOTSUPP;
	/* Always ToPA: single-range output has errata TGL052, ADL037 and RPL017. */
	*ctl = (config & ~PTCAP_CONFIG_PT) | PTCAP_CTL_TOPA;
	return 0;
}

int ptcap_caps_check(const struct ptcap_caps *caps, const struct ptcap_setup *setup, u64 *ctl)
{
	u64 size = setup->ring_size;

	if (setup->mode < PTCAP_MODE_STREAM || setup->mode > PTCAP_MODE_LINEAR || setup->flags ||
	    setup->reserved[0] || setup->reserved[1] || size % PTCAP_PAGE_SIZE ||
	    setup->wakeup_bytes > size)
		return -EINVAL;
	if ((caps->flags & PTCAP_CAP_SINGLE_REGION) &&
	    (setup->mode == PTCAP_MODE_STREAM || (size & (size - 1))))
		return -EOPNOTSUPP;
	if (size < caps->min_ring_size || size > caps->max_ring_size)
		return -ERANGE;
	return check_config(caps, setup->config, ctl);
}

void ptcap_canonical_range(u64 start, u64 size, unsigned int address_bits, u64 range[2])
{
	u64 user_last = (1ULL << (address_bits - 1)) - 1, kernel_first = ~user_last;
	u64 last = start + smaller(size - 1, ~start);

	if (start > user_last && start < kernel_first)
		start = kernel_first;
	if (last > user_last && last < kernel_first)
		last = user_last;
	if (!size || last < start) {
		start = 0;
		last = 0;
	}
	range[0] = start;
	range[1] = last;
}
