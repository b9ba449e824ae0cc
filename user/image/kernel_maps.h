/* SPDX-License-Identifier: MIT */
/* How the kernel's mappings follow what the sideband says. Times are perf's. */
#ifndef PTCAP_IMAGE_KERNEL_MAPS_H
#define PTCAP_IMAGE_KERNEL_MAPS_H

#include "image/maps.h"

struct kernel_maps {
	struct images *images;
	struct maps maps;
	u64 batch; /* raise it whenever decoding may have used the regions made so far */
};

/* Covers the kernel's addresses, since a copy of its memory can hold more than records name. */
void kernel_maps_start(struct kernel_maps *kernel, u64 start);

/* The kernel itself or a module. For the kernel, @anchor is where the symbol in its name was. */
void kernel_maps_add(struct kernel_maps *kernel, const char *path, struct build_id id, u64 start,
		     u64 end, u64 anchor);
void kernel_maps_add_symbol(struct kernel_maps *kernel, const char *name, u64 start, u64 end,
			    u64 time);
void kernel_maps_remove_symbol(struct kernel_maps *kernel, u64 start, u64 time);

/* From now on these addresses hold the code that was copied at the piece's time. */
void kernel_maps_renew(struct kernel_maps *kernel, const struct kernel_piece *piece);

void kernel_maps_poke(struct kernel_maps *kernel, u64 address, struct bytes before,
		      struct bytes after);

#endif
