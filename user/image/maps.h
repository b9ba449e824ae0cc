/* SPDX-License-Identifier: MIT */
/* What is mapped where. A struct maps is a value: copy it to keep a version, then change it. */
#ifndef PTCAP_IMAGE_MAPS_H
#define PTCAP_IMAGE_MAPS_H

#include "base/location.h"
#include "image/kernel.h"

/* Kernel addresses during one tenancy. Regions over them share it. */
struct kernel_text {
	struct kernel_tenancy tenancy;
	/* Mappings of the old bytes at each place that is ever patched. */
	const struct trie *holes;
	u64 batch; /* once decoding has seen it, it can get no more holes */
};

/* Every struct region is one of these. */
struct image_region {
	struct region region;
	struct image *image;
	u64 first, end;	 /* the offsets that it covers */
	u64 shift;	 /* from an offset to place.address */
	bool fixed;	 /* its offsets are addresses */
	bool hole;	 /* stands in a hole of @text */
	const u8 *bytes; /* its code from @first, if it has its own */
	struct kernel_text *text;
	const struct trie *pages;  /* or its code by page */
	struct image_region *next; /* with the same hash */
};

struct mapping {
	u64 start, end;
	const struct image_region *region;
	u32 era; /* that of its maps when it was made */
};

/* Code that changes often lies in the overlay, so that it does not break up what is under it. */
struct maps {
	const struct trie *overlay, *base; /* mappings, by start */
	const struct trie *by_region;	   /* those whose region is not fixed */
	u32 era; /* counts execs. An older mapping gives way to a new one of the same region. */
};

#define MAPS_PAGE 4096

static inline const struct image_region *region_of(const struct region *region)
{
	return (const struct image_region *)region;
}

/* A region whose offsets are the addresses from @start to @end. */
struct image_region region_fixed(struct image *image, u64 start, u64 end);

/* Each of these changes does nothing when the images' arena has failed. */
void maps_add(struct images *images, struct maps *maps, u64 start, struct image_region shape);
void maps_add_overlay(struct images *images, struct maps *maps, struct image_region shape);
void maps_cut_overlay(struct images *images, struct maps *maps, u64 start, u64 end);
/* Maps a file from @offset on. With @pinned, the region is for this address alone. */
void maps_add_file(struct images *images, struct maps *maps, struct image *image, u64 start,
		   u64 end, u64 offset, bool pinned);
/* Adds a mapping of a fixed region to a bare layer, in which it must overlap nothing. */
void layer_add(struct images *images, const struct trie **layer, struct image_region shape);

/* The first mapping of a layer that has any of these addresses, or NULL. */
const struct mapping *layer_overlap(const struct trie *layer, u64 start, u64 end);
const struct mapping *layer_find(const struct trie *layer, u64 address);
const struct mapping *maps_find(const struct maps *maps, u64 address);

#endif
