/* SPDX-License-Identifier: MIT */
/* From the name of a function to its place, for filters and triggers. */
#ifndef PTCAP_CAPTURE_LOOKUP_H
#define PTCAP_CAPTURE_LOOKUP_H

#include "base/buffer.h"
#include "capture/near.h"
#include "image/symbols.h"

#define LOOKUP_MAX 32

/* Symbols are at file offsets, or for the kernel at addresses. */
struct lookup {
	const char *path; /* not owned; NULL for the kernel */
	struct binary code, debug;
	struct symbols symbols;
};

struct matches {
	size_t nr;
	struct symbol *at[LOOKUP_MAX]; /* by address */
};

/* Opens @path, unless @fd is that file already. Close it even after a failure. */
int lookup_open(struct lookup *lookup, const char *path, int fd, struct error *err);
int lookup_open_kernel(struct lookup *lookup, struct error *err);
void lookup_close(struct lookup *lookup);

/* The functions called near->wanted, mangled or not. With none, @near gets the similar ones. */
struct matches lookup_find(const struct lookup *lookup, struct near *near);

/* The error for a name that lookup_find() did not find in @where. */
int lookup_failure(const struct near *near, const char *where, struct error *err);

#endif
