/* SPDX-License-Identifier: MIT */
/* The memory of a crashed kernel, in an ELF dump: kdump's /proc/vmcore, or QEMU's. */
#ifndef PTCAP_IMAGE_VMCORE_H
#define PTCAP_IMAGE_VMCORE_H

#include "base/buffer.h"
#include "base/error.h"
#include "uapi/ptcap_dump.h"

#define VMCORE_PAGE 4096
/* The kernel and its modules lie from here up. */
#define VMCORE_KERNEL_MAP 0xffffffff80000000ULL

struct vmcore_segment {
	u64 address, size, offset;
};

/* It is read piece by piece: a crash kernel has no room for the page tables of a mapping. */
struct vmcore {
	int fd;
	u64 file_size;
	ARRAY(struct vmcore_segment) segments; /* physical memory, in order, without overlaps */
	struct buffer info;		       /* the VMCOREINFO note; empty if there is none */
};

/* Close it even after a failure. */
int vmcore_open(struct vmcore *core, const char *path, struct error *err);
void vmcore_close(struct vmcore *core);

/* False if the dump lacks some of it; that part then reads as zeros. */
bool vmcore_read(const struct vmcore *core, u64 physical, void *to, size_t size);

/* A VMCOREINFO value such as "SYMBOL(_stext)", written in @base. */
bool vmcore_info(const struct vmcore *core, const char *key, int base, u64 *value);

/* The kernel's view of memory, through the page tables that a label names. */
struct vmcore_view {
	const struct vmcore *core;
	const struct ptcap_dump_label *label;
};

struct vmcore_mapping {
	u64 physical;
	u64 size; /* from the address to the end of its page or hole */
	bool present, executable;
};

struct vmcore_mapping vmcore_translate(struct vmcore_view view, u64 address);
bool vmcore_read_virtual(struct vmcore_view view, u64 address, void *to, size_t size);

/* Both add lines like those of /proc/kallsyms. False if the dump does not have the kernel's. */
bool vmcore_kernel_symbols(struct vmcore_view view, struct buffer *out);
void vmcore_module_symbols(struct vmcore_view view, struct buffer *out);

#endif
