/* SPDX-License-Identifier: MIT */
/*
 * Makes entries of embedded code. Each call appends whole entries to @out, or on failure none, and
 * touches nothing else, so any thread may call. Entries can be kept and used in many files.
 */
#ifndef PTCAP_IMAGE_EMBED_H
#define PTCAP_IMAGE_EMBED_H

#include "base/error.h"
#include "image/embedded.h"

struct embed_origin {
	enum embedded_kind kind;
	const char *path;   /* as the MMAP record has it; may be NULL for the kernel's kinds */
	struct build_id id; /* as that record has it, if it does */
	u64 inode;	    /* otherwise its inode, or 0 */
	u64 address;	    /* of kernel text */
	/* Perf time from which kernel text or symbols hold; 0 for what was there at the start. */
	u64 time;
};

/* Keeps all of @bytes. */
int embed_bytes(struct buffer *out, const struct embed_origin *origin, struct bytes bytes,
		struct error *err);

/*
 * Keeps the code and symbols of an ELF file, and those in its installed debug file if it is
 * stripped; all of any other file. Fails if its build-id is not the origin's.
 */
int embed_file(struct buffer *out, const struct embed_origin *origin, int fd, struct error *err);

/* Keeps what decoding needs of one open file. */
int embed_binary(struct buffer *out, const struct embed_origin *origin, const struct binary *binary,
		 struct error *err);

/* The TSC and CLOCK_MONOTONIC as they are now. They place a jitdump that is not stamped by TSC. */
int embed_clock(struct buffer *out, struct error *err);

/* Entries go in the FEATURE_PTCAP section, which this starts if it is empty... */
void embed_in_section(struct buffer *section, struct bytes entries);
/* ...or among the records, where pipes and unfinished files have them too. Not in both. */
void embed_in_records(struct buffer *records, struct bytes entries);

#endif
