// SPDX-License-Identifier: MIT
#include "pt/errata.h"

#define BIG_CORE (PT_BDM70 | PT_SKD022)

static const struct {
	u16 family;
	u32 errata;
	u8 models[16];
} generations[] = {
	/* Broadwell */
	{ 6, PT_BDM70 | PT_BDM64, { 0x3d, 0x47, 0x4f, 0x56 } },
	/* Skylake to Comet Lake */
	{ 6, BIG_CORE | PT_SKL014 | PT_SKD007 | PT_SKD010, { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 } },
	/* Cannon Lake to Rocket Lake */
	{ 6, BIG_CORE | PT_SKL014, { 0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8 } },
	/* Skylake and Ice Lake servers */
	{ 6, BIG_CORE | PT_SKL014 | PT_SKZ84, { 0x55, 0x6a, 0x6c } },
	/* Sapphire Rapids to Diamond Rapids */
	{ 6, BIG_CORE | PT_SKZ84, { 0x8f, 0xad, 0xae, 0xcf } },
	{ 19, BIG_CORE | PT_SKZ84, { 0x01 } },
	/* Hybrids, from Alder Lake on */
	{ 6,
	  BIG_CORE | PT_APL11,
	  { 0x97, 0x9a, 0xaa, 0xac, 0xb5, 0xb7, 0xba, 0xbd, 0xbf, 0xc5, 0xc6, 0xcc, 0xd5 } },
	{ 18, BIG_CORE | PT_APL11, { 0x01, 0x03 } },
	/* Goldmont */
	{ 6, PT_APL11 | PT_APL12 | PT_FUP_NEXT_IP, { 0x5c } },
	{ 6, PT_APL11 | PT_APL12, { 0x5f } },
	/* Later Atoms */
	{ 6, PT_APL11, { 0x7a, 0x86, 0x96, 0x9c, 0xaf, 0xb6, 0xdd } },
};

u32 pt_errata(struct pt_cpu cpu)
{
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++)
		if (cpu.family == generations[i].family && cpu.model &&
		    memchr(generations[i].models, cpu.model, sizeof(generations[i].models)))
			return generations[i].errata;
	return 0;
}
