/* SPDX-License-Identifier: MIT */
/* Decodes chunks on one thread, by repeating memoised steps wherever it can. */
#ifndef PTCAP_PT_ENGINE_H
#define PTCAP_PT_ENGINE_H

#include "pt/code.h"
#include "pt/memo.h"

/* Chunks decoded side by side. A call should bring several times as many. */
#define PT_LANES 8

struct pt_engine;

/* @budget bounds the memo, in bytes; with 0 the plain walker does all. NULL when memory is out. */
struct pt_engine *pt_engine_new(struct pt_code *code, size_t budget);
void pt_engine_free(struct pt_engine *engine);

/* Fills in each chunk's results. With rules.counts_only, their edges go to the counts instead. */
void pt_engine_run(struct pt_engine *engine, struct pt_chunk *const *chunks, size_t nr_chunks);

/*
 * If it was made with rules.counts_only: how often each edge has run, by number. The caller may
 * change them, and must clear them after any run without that rule.
 */
u64 *pt_engine_counts(struct pt_engine *engine);

/* After pt_code_forget(). */
void pt_engine_forget(struct pt_engine *engine);

#endif
