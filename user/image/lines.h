/* SPDX-License-Identifier: MIT */
/* Source lines from DWARF. One thread at a time may use each. */
#ifndef PTCAP_IMAGE_LINES_H
#define PTCAP_IMAGE_LINES_H

#include <elfutils/libdw.h>

#include "image/binary.h"
#include "image/line_table.h"

/* Takes over @binary, which may be closed or have no usable DWARF. NULL when memory is out. */
struct lines *lines_new(const struct binary *binary, bool demangle);
void lines_free(struct lines *lines);

/* As place_source(). */
size_t lines_find(struct lines *lines, u64 address, struct source_line *found, size_t max);

/* As place_origin(). @code, which may be NULL, serves if there is no debug file. */
const char *lines_origin(struct lines *lines, const struct binary *code, u64 address);

/* As place_line_table(). */
bool lines_table(struct lines *lines, struct line_table *table);

/* For that. The first is NULL without DWARF; the last makes a path of @unit absolute. */
Dwarf *lines_dwarf(const struct lines *lines);
const char *lines_raw_name(Dwarf_Die *die);
const char *lines_path(struct lines *lines, Dwarf_Die *unit, const char *path);

#endif
