/* SPDX-License-Identifier: MIT */
/* Seeded random numbers for property tests: the same on every machine. */
#ifndef PTCAP_TESTS_RANDOM_H
#define PTCAP_TESTS_RANDOM_H

#include <stdlib.h>

#include "base/types.h"

struct random {
	unsigned short state[3];
};

static inline struct random random_seeded(u32 seed)
{
	u32 mixed = seed * 0x9e3779b1U;

	return (struct random){ { 0x330e, mixed, mixed >> 16 } };
}

static inline u64 random_bits(struct random *random)
{
	u64 high = (u32)jrand48(random->state);

	return high << 32 | (u32)jrand48(random->state);
}

static inline u32 random_below(struct random *random, u32 bound)
{
	return (u64)(u32)jrand48(random->state) * bound >> 32;
}

static inline bool random_percent(struct random *random, u32 percent)
{
	return random_below(random, 100) < percent;
}

#endif
