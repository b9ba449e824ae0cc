/* SPDX-License-Identifier: MIT */
/* The --itrace option: which events to make from a trace. */
#ifndef PTCAP_DECODE_ITRACE_H
#define PTCAP_DECODE_ITRACE_H

#include "decode/decode.h"

#define ITRACE_MAX_SIZE 1024 /* of a call chain, or of a list of last branches */

enum itrace_unit {
	ITRACE_NANOSECONDS,
	ITRACE_INSTRUCTIONS,
	ITRACE_TICKS,
};

struct itrace {
	bool given; /* the defaults no longer apply */
	bool off;   /* --no-itrace */
	bool instructions, cycles;
	enum itrace_unit unit;
	u64 period; /* 0: every instruction */
	bool branches, calls, returns;
	bool transactions, ptwrites, power, pebs, interrupts;
	bool errors, hide_overflows, hide_lost;
	bool log, log_errors_only, log_to_stdout;
	bool log_all_records, log_no_records;
	bool chains, add_chains; /* on the events made here; on the recorded ones */
	bool last_branches, add_last_branches;
	u32 chain_size, last_branches_size;
	u64 skip;
	int quick;
	bool approximate_ipc, timeless;
	char foreign[8]; /* the letters given that only other hardware has a use for */
};

/* Adds @text to a zeroed or earlier @itrace. NULL adds the defaults. */
int itrace_parse(struct itrace *itrace, const char *text, struct error *err);

/* The branches that are asked for, as a mask of enum pt_flag. */
u16 itrace_branch_mask(const struct itrace *itrace);

/* Sets the period of instruction samples. */
void itrace_want_samples(const struct itrace *itrace, const struct recording *recording,
			 struct wants *wants);

static inline bool itrace_every_instruction(const struct itrace *itrace)
{
	return (itrace->instructions || itrace->cycles) &&
	       (!itrace->period || (itrace->period == 1 && itrace->unit == ITRACE_INSTRUCTIONS));
}

/* Whether each instruction of an edge has a line. */
static inline bool itrace_lists_instructions(const struct itrace *itrace,
					     const struct recording *recording)
{
	return itrace_every_instruction(itrace) && !itrace->quick &&
	       !(recording->config.ctl & PT_CONFIG_NOTNT);
}

static inline bool itrace_hides(const struct itrace *itrace, enum pt_error error)
{
	return (error == PT_ERROR_OVERFLOW && itrace->hide_overflows) ||
	       (error == PT_ERROR_LOST && itrace->hide_lost);
}

/* Does it ask for what only a list of events can show? */
static inline bool itrace_shapes_events(const struct itrace *itrace)
{
	return itrace->instructions || itrace->cycles || itrace->branches || itrace->transactions ||
	       itrace->ptwrites || itrace->power || itrace->pebs || itrace->interrupts ||
	       itrace->chains || itrace->add_chains || itrace->last_branches ||
	       itrace->add_last_branches || itrace->skip || itrace->approximate_ipc ||
	       itrace->hide_overflows || itrace->hide_lost;
}

#endif
