/* SPDX-License-Identifier: MIT */
#ifndef PTCAP_LIB_DECODER_H
#define PTCAP_LIB_DECODER_H

#include "lib/counting.h"
#include "lib/memory.h"
#include "pt/engine.h"
#include "pt/hopper.h"

#define DECODER_CHUNKS (8 * PT_LANES)

struct ptcap_decoder {
	struct memory memory;
	struct pt_rules rules;
	struct pt_code code;
	struct pt_engine *engine; /* NULL while there are no caches */
	struct pt_hopper *hopper; /* for counts; it leaves the engine what it cannot do */
	u32 retired;		  /* blocks of code that has changed, and links to them */
	bool stale;		  /* the two may still know some of those */
	u32 refusals;		  /* by the hopper, in a row */
	u32 rest;		  /* chunks until it is asked again */
	bool failed;		  /* memory ran out */
	struct counting counting;

	struct decoder_chunk {
		struct pt_chunk pt;
		const struct space *space;
	} chunks[DECODER_CHUNKS];
	struct results results;
};

#endif
