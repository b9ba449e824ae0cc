/* SPDX-License-Identifier: MIT */
/*
 * The text of each edge after the head of its lines, printed once. In another process with the same
 * code only the addresses are rewritten. One thread uses a cache at a time.
 */
#ifndef PTCAP_OUTPUT_SCRIPT_FRAGMENTS_H
#define PTCAP_OUTPUT_SCRIPT_FRAGMENTS_H

#include "output/script_plan.h"

#define CACHED_BASES 64

enum fragment_form {
	FRAGMENT_LINE,	/* one line's body, or nothing */
	FRAGMENT_LINES, /* for each line, its u32 size and its body */
	FRAGMENT_CALL,	/* the u32 sizes of what precedes the name and of the name; the body */
};

struct fragment {
	u32 space; /* that it is right for; 0 when there is none */
	u32 at, size;
	u32 patches; /* the index after the first of them; 0 when there are none */
};

struct fragments {
	const struct styles *styles;
	enum fragment_form form;
	size_t budget;		   /* bytes; at that the cache starts afresh */
	ARRAY(struct fragment) of; /* by edge */
	struct text text;
	patch_list patches;
	struct {
		const struct region *region;
		u32 space;
		u64 base;
	} bases[CACHED_BASES];
};

void fragments_init(struct fragments *cache, const struct styles *styles, size_t budget);
void fragments_free(struct fragments *cache);

/* Makes the edge's fragment right for the slice. The cache's text and array may move. */
bool fragment_update(struct fragments *cache, const struct slice *slice,
		     const struct pt_edge *edges, u32 number);

#endif
