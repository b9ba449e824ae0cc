/* SPDX-License-Identifier: MIT */
/*
 * Counts the edges of traces without RET compression, on one thread.
 *
 * A hop leads from one address in the trace to the next. Where no return is compressed and no TIP
 * deferred, what it does follows from its own tokens, so all of a chunk's hops can be looked up at
 * once. The engine's steps each have to wait for the one before.
 */
#ifndef PTCAP_PT_HOPPER_H
#define PTCAP_PT_HOPPER_H

#include "pt/code.h"
#include "pt/hop_memo.h"

struct pt_hopper;

/*
 * The rules must ask for errors and for no time, and skip no guests. All chunks must have the same
 * space. @budget bounds the memo, in bytes. NULL when memory is out.
 */
struct pt_hopper *pt_hopper_new(struct pt_code *code, size_t budget,
				struct pt_collector *collector);
void pt_hopper_free(struct pt_hopper *hopper);

/*
 * Counts the chunk's instructions and edges. An interrupt's own edge is not to be relied on. False,
 * with nothing counted, if the chunk is not all hops: that takes the engine.
 */
bool pt_hopper_run(struct pt_hopper *hopper, const struct pt_chunk *chunk);

/* Gives the collector whatever counts it has not had yet. */
void pt_hopper_flush(struct pt_hopper *hopper);

/* After pt_code_forget(). */
void pt_hopper_forget(struct pt_hopper *hopper);

#endif
