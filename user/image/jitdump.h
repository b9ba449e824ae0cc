/* SPDX-License-Identifier: MIT */
/* The code that a JIT compiler wrote down as it made it, in a file called jit-PID.dump. */
#ifndef PTCAP_IMAGE_JITDUMP_H
#define PTCAP_IMAGE_JITDUMP_H

#include "base/trie.h"
#include "base/reader.h"

struct jit_load {
	u64 stamp;
	u64 address;
	u64 index; /* the compiler's number for it */
	const char *name;
	struct bytes code;
};

struct jitdump {
	bool tsc_stamps; /* otherwise they are CLOCK_MONOTONIC */
	bool cut;
	ARRAY(struct jit_load) loads; /* code that moved is here again; they point into the file */
};

/* A compiler announces its dump by mapping it. */
bool is_jitdump_path(const char *path);

/* Returns 0, -EINVAL for something that is no jitdump, or -ENOMEM. Free the loads either way. */
int jitdump_parse(struct jitdump *dump, struct bytes file);

#endif
