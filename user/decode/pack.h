/* SPDX-License-Identifier: MIT */
/* Copies a recording into a finished file that perf can read, with the code that it needs. */
#ifndef PTCAP_DECODE_PACK_H
#define PTCAP_DECODE_PACK_H

#include "base/buffer.h"
#include "decode/decode.h"

struct packed {
	u64 size, embedded;
	bool incomplete; /* some code was not found; the notices say which */
};

/* The recording must have been opened with @whole. @fd is an empty file. */
int pack(struct recording *recording, const struct decode_options *options, int fd,
	 const char *path, struct packed *packed, struct error *err);

/* Fills the feature section with what the recording embeds already, and what else it needs. */
int pack_code(struct recording *recording, const struct decode_options *options,
	      struct buffer *section, bool *incomplete, struct error *err);

#endif
