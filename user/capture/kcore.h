/* SPDX-License-Identifier: MIT */
/* Copies the running kernel's code: its own, its modules', and what it generates. */
#ifndef PTCAP_CAPTURE_KCORE_H
#define PTCAP_CAPTURE_KCORE_H

#include "capture/copies.h"
#include "capture/sideband.h"
#include "image/live_memory.h"

struct kcore_symbol {
	u64 address, size, time;
};

/* Any thread may copy modules. */
struct kcore {
	struct copies *copies;
	struct live_memory memory;
	ARRAY(struct kcore_symbol) blank; /* announced, but not yet written by the kernel */
};

/* False, after a notice, if there will be no code. */
bool kcore_open(struct kcore *kcore, struct copies *copies);

/* Copies all that is there now, and adds the kernel's and the modules' mappings to @records. */
void kcore_copy_all(struct kcore *kcore, struct buffer *records);

/* Copies a module that was loaded at @time, while its initialization code is still there. */
void kcore_copy_module(struct kcore *kcore, const char *name, u64 time);

/* Copies the BPF program or trampoline that a record announces. Call the second every round. */
void kcore_see_symbol(struct kcore *kcore, const struct record_ksymbol *record);
void kcore_copy_blank(struct kcore *kcore);

void kcore_close(struct kcore *kcore);

#endif
