/* SPDX-License-Identifier: MIT */
#ifndef PTCAP_LIB_DECODER_H
#define PTCAP_LIB_DECODER_H

#include "lib/memory.h"
#include "lib/results.h"
#include "pt/engine.h"

#define DECODER_CHUNKS (8 * PT_LANES)

struct ptcap_decoder {
	struct memory memory;
	struct pt_rules rules;
	struct pt_code code;
	struct pt_engine *engine; /* NULL while there are no caches */
	u32 retired;		  /* blocks of code that has changed */
	bool stale;		  /* the engine may still know some of those */

	struct pt_collector collector;
	ARRAY(u8 *) counters; /* by edge, for a bitmap */
	u8 unused_counter;
	ARRAY(u64) counts; /* by edge, for exact counts */
	ARRAY(u32) counted;
	bool failed; /* memory ran out */

	struct decoder_chunk {
		struct pt_chunk pt;
		const struct space *space;
	} chunks[DECODER_CHUNKS];
	struct results results;
};

#endif
