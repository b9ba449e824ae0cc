/* SPDX-License-Identifier: MIT */
/* Has the walker take one hop alone, to learn what it does. */
#ifndef PTCAP_PT_LESSON_H
#define PTCAP_PT_LESSON_H

#include "pt/hop_memo.h"
#include "pt/walker.h"

/* A zeroed one needs its code and its chunk. */
struct pt_lesson {
	struct pt_code *code;
	const struct pt_chunk *chunk; /* that the hop is from */
	struct pt_chunk own;	      /* gets the hop's edges */
	struct pt_walker walker;      /* gets its instructions */
	struct pt_caches caches;
};

/*
 * The opening token holds the mode in place of its compression. An open hop's key gets its end.
 * False if the tokens are no hop: they give an error, or leave more state than their last implies.
 */
bool pt_lesson_take(struct pt_lesson *lesson, struct pt_hop_key *key);

#endif
