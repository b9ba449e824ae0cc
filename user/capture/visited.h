/* SPDX-License-Identifier: MIT */
/*
 * The pages whose addresses a trace spells out. Control reaches another file only through an
 * indirect branch, so every file that ran has one of them, and no code is needed to find them.
 */
#ifndef PTCAP_CAPTURE_VISITED_H
#define PTCAP_CAPTURE_VISITED_H

#include "base/array.h"

#define VISITED_RECENT 4096

/* A zeroed one is empty. */
struct visited {
	ARRAY(u64) pages;
	size_t settled;	     /* so many are sorted and distinct */
	ARRAY(u64) last_ips; /* by stream */
	u64 recent[VISITED_RECENT];
	bool failed; /* memory ran out, so every range counts as visited */
};

/* Takes the next whole packets of a stream. */
void visited_scan(struct visited *visited, u32 stream, const u8 *data, size_t size);
bool visited_any(struct visited *visited, u64 start, u64 length);
void visited_free(struct visited *visited);

#endif
