/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * What ptcap.ko leaves in memory for the reader of a crash dump. Each live ring
 * has a label at the start of a page, to be found by searching. It tells all
 * that would otherwise take the kernel's debug information.
 */
#ifndef _UAPI_PTCAP_DUMP_H
#define _UAPI_PTCAP_DUMP_H

#include "ptcap.h"

#define PTCAP_DUMP_MAGIC 0x31676e6972637470ULL /* "ptcring1" */

/*
 * The CPU does not count laps. In ring mode two of these words, which no
 * packets can spell, end the ring until the first lap wipes them out.
 */
#define PTCAP_LAP_MARK 0xfe02fe02fe02fe02ULL

struct ptcap_dump_label {
	__u64 magic;

	/* Physical addresses. */
	__u64 self;
	__u64 first_table; /* ToPA */
	__u64 status;	   /* struct ptcap_ring_status */
	__u64 tracing;	   /* a byte; if set, the status's head is out of date */

	__u64 ring_size;
	__u64 config; /* PTCAP_CONFIG_* */
	__u32 mode;
	__u32 cpu;

	/* A moment before the trace, by the TSC and by the kernel log's clock. */
	__u64 tsc, time_ns;
	__u32 tsc_khz;

	/* The last top-level entry of the page tables, which maps all kernel code. */
	__u32 page_table_levels;
	__u64 top_entry;
	__u64 frame_mask; /* the address bits of an entry */

	/* Memory can outlast a boot. The label is current if this address holds this value. */
	__u64 load_time_address, load_time;

	/* The list of modules; its one entry below modules_start is the head. */
	__u64 module_list, modules_start;
	/* Where a module's name and its pointer to struct mod_kallsyms are, from its entry. */
	__s32 module_name, module_symbols;

	struct ptcap_caps caps;
};

/* The start of struct mod_kallsyms. */
struct ptcap_dump_symbols {
	__u64 symtab;
	__u32 count, padding;
	__u64 strtab, typetab;
};

#endif
