/* SPDX-License-Identifier: MIT */
/* What a symbol table alone says of where code came from, as addr2line reads it. */
#ifndef PTCAP_IMAGE_ORIGINS_H
#define PTCAP_IMAGE_ORIGINS_H

#include <gelf.h>

#include "base/array.h"

struct origin {
	u64 start, end; /* from a symbol to the end of its section */
	u64 size;	/* of the symbol */
	const char *file;
};

/* A zeroed one is empty; free(origins.list.at) releases it. */
struct origins {
	ARRAY(struct origin) list;
	bool loaded;
};

/*
 * The source file of the last symbol at or before @address in its section: "??" if that is not
 * known, and NULL if there is no such symbol. @elf is read at the first call.
 */
const char *origin_of(struct origins *origins, Elf *elf, u64 address);

#endif
