/* SPDX-License-Identifier: MIT */
/* Code that came into being with no record to say so: JIT functions, and later kernel text. */
#ifndef PTCAP_DECODE_CHANGES_H
#define PTCAP_DECODE_CHANGES_H

#include "decode/timeline.h"

struct change {
	u64 time;
	u64 order;
	s32 pid;
	struct image_region jit; /* with no image, it is the piece instead */
	size_t piece;
};

struct changes {
	struct timeline *timeline;
	ARRAY(struct change) waiting;
	size_t done; /* of those */
	size_t nr_pieces;
	const struct trie *dumps; /* those that were read, by image */
};

/* Reads the jitdump that @entry maps, if it does. */
void changes_add_jitdump(struct changes *changes, const struct sideband *entry);
/* Call after adding, and when more code has been embedded. */
void changes_update(struct changes *changes);

/* The next one if it is due by @time, or NULL. */
const struct change *changes_take(struct changes *changes, u64 time);
void change_apply(struct changes *changes, const struct change *change, u64 tsc);

#endif
