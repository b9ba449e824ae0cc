/* SPDX-License-Identifier: MIT */
/*
 * Steps that a lane has repeated, but whose edges and times are not yet in its flow. Finding the
 * next step needs neither, so they are written later, many at once, in a loop of their own.
 */
#ifndef PTCAP_PT_JOURNAL_H
#define PTCAP_PT_JOURNAL_H

#include "pt/memo.h"
#include "pt/walker.h"

#define PT_JOURNAL_STEPS 96

struct pt_journal_step {
	struct pt_yield yield;
	bool time_follows;
};

struct pt_journal {
	struct pt_journal_step *end;
	const struct pt_time *time; /* the first that follows one of the steps */
	struct pt_journal_step steps[PT_JOURNAL_STEPS];
};

/* Empties it, before the walker takes a token, or the memo drops its @lists. */
void pt_journal_write(struct pt_journal *journal, struct pt_walker *w, const u32 *lists);

#endif
