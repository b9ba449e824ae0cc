/* SPDX-License-Identifier: MIT */
/* A PEBS record that the CPU wrote into the trace, as blocks of numbered items. */
#ifndef PTCAP_PT_PEBS_H
#define PTCAP_PT_PEBS_H

#include "base/types.h"

#define PEBS_BLOCK_TYPES 11
#define PEBS_BLOCK_ITEMS 32

/* An item's name is its block's type and its number in the block. */
#define PEBS_ITEM(type, number) ((type)*PEBS_BLOCK_ITEMS + (number))
#define PEBS_RIP PEBS_ITEM(1, 1) /* after the event */
#define PEBS_IP PEBS_ITEM(4, 0)	 /* that caused it */
#define PEBS_COUNTERS PEBS_ITEM(4, 1)
#define PEBS_TSC PEBS_ITEM(4, 2)
#define PEBS_ADDRESS PEBS_ITEM(5, 0)
#define PEBS_LATENCY PEBS_ITEM(5, 2)
#define PEBS_TRANSACTION PEBS_ITEM(5, 3)

/* Three items each (from, to and flags), ten to a block. */
#define PEBS_BRANCHES 30
#define PEBS_BRANCH(nth) PEBS_ITEM(8 + (nth) / 10, (nth) % 10 * 3)
#define PEBS_BRANCH_MISPREDICTED (1ULL << 63)
#define PEBS_BRANCH_IN_TX (1ULL << 62)
#define PEBS_BRANCH_ABORT (1ULL << 61)

/* Items that are absent read as zero. */
struct pebs {
	u64 items[PEBS_BLOCK_TYPES * PEBS_BLOCK_ITEMS];
	bool present[PEBS_BLOCK_TYPES * PEBS_BLOCK_ITEMS];
};

/* Reads the packets at @data, up to the BEP that ends the record. */
void pebs_parse(const u8 *data, size_t size, struct pebs *pebs);

#endif
