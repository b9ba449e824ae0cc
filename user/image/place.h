/* SPDX-License-Identifier: MIT */
/*
 * From code to names. Tables load at first use, and any thread may call. Strings live as long as
 * the recording and are not escaped.
 */
#ifndef PTCAP_IMAGE_PLACE_H
#define PTCAP_IMAGE_PLACE_H

#include "base/location.h"

/* One object for each symbol of each image, so pointers can be compared. */
struct symbol {
	u64 start, end; /* in the terms of place.address */
	const char *raw_name;
	const char *_Atomic shown; /* private: use place_name() */
	u8 binding;		   /* STB_* */
	bool data, plt, in_module;
};

struct place {
	struct image *image; /* NULL where nothing is mapped; then so are the other pointers */
	const char *dso;     /* as perf script prints it: a path, "[kernel.kallsyms]", "[vdso]" */
	const char *dso_long, *dso_short;
	u64 address; /* an offset in the file; the address itself in the kernel or JIT code */
	struct symbol *symbol; /* or NULL */
	u64 offset;	       /* from its start */
	bool kernel;
};

struct place place_of(struct location at);
/* The same with no symbol, which spares loading the table. */
struct place place_image_of(struct location at);

/* The name of the place's symbol, demangled unless the options forbid it. NULL with no symbol. */
const char *place_name(const struct place *place);

/* For the kernel, the file that its code is read from; otherwise dso_long. It needs an image. */
const char *place_long_name(const struct place *place);

/* Without a line: the source file that the symbol table suggests, "??", or NULL if it is silent. */
const char *place_origin(const struct place *place);

/* The address that objdump and addr2line use for the place. */
u64 place_link_address(const struct place *place);

struct source_line {
	const char *function; /* demangled like place_name(); NULL when unknown */
	const char *path;
	u32 line;
};

/*
 * Fills up to @max lines, and returns how many: first the place's own, then the call site of each
 * function that was inlined around it. Returns 0 without usable debug information.
 */
size_t place_source(const struct place *place, struct source_line *lines, size_t max);

#endif
