/* SPDX-License-Identifier: MIT */
/* Source lines from DWARF. One thread at a time may use each. */
#ifndef PTCAP_IMAGE_LINES_H
#define PTCAP_IMAGE_LINES_H

#include "image/binary.h"
#include "image/place.h"

/* Takes over @binary, which may be closed or have no usable DWARF. NULL when memory is out. */
struct lines *lines_new(const struct binary *binary, bool demangle);
void lines_free(struct lines *lines);

/* As place_source(). */
size_t lines_find(struct lines *lines, u64 address, struct source_line *found, size_t max);

#endif
