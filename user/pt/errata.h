/* SPDX-License-Identifier: MIT */
/* Known departures from the manual, named as in Intel's specification updates. */
#ifndef PTCAP_PT_ERRATA_H
#define PTCAP_PT_ERRATA_H

#include "pt/config.h"

enum pt_erratum {
	/* A PSB+ just before a TIP.PGE may hold a FUP and a MODE.Exec, though tracing is off. */
	PT_BDM70 = 1 << 0,
	/* The TIP of a branch just before a transaction aborts may hold a wrong target. */
	PT_BDM64 = 1 << 1,
	/* An OVF may replace all but the first byte of a CYC. */
	PT_SKD007 = 1 << 2,
	/* The FUP or TIP.PGE that should follow an OVF may be missing. */
	PT_SKD010 = 1 << 3,
	/* A VM entry that turns tracing off may put a FUP before its TIP.PGD. */
	PT_SKD022 = 1 << 4,
	/* The TIP.PGD of a direct branch out of a filter range may lack its address. */
	PT_SKL014 = 1 << 5,
	/* An OVF may be followed by a TIP.PGD. */
	PT_APL11 = 1 << 6,
	/* An OVF may be followed by a FUP while a filter has tracing off. */
	PT_APL12 = 1 << 7,
	/* With a guest's TSC scaled or offset, a TMA is corrupt and a stray byte follows. */
	PT_SKZ84 = 1 << 8,
	/* The FUP of an event at an indirect branch may hold the next instruction's address. */
	PT_FUP_NEXT_IP = 1 << 9,
};

/* A mask of enum pt_erratum. A CPU that is unknown, or newer than the table, has none. */
u32 pt_errata(struct pt_cpu cpu);

#endif
