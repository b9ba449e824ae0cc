/* SPDX-License-Identifier: MIT */
/*
 * Which task a CPU's kernel trace belongs to. The kernel records a switch a little before it makes
 * it, so the task changes when both the record and the jump to __switch_to have been seen.
 */
#ifndef PTCAP_DECODE_SWITCHES_H
#define PTCAP_DECODE_SWITCHES_H

#include "decode/recording.h"
#include "pt/flow.h"

struct switches {
	enum {
		SWITCH_NOT_TRACING,
		SWITCH_UNKNOWN, /* the trace may have begun between a record and its jump */
		SWITCH_TRACING,
		SWITCH_AWAITS_RECORD, /* the stream must wait for it */
		SWITCH_AWAITS_JUMP,
	} state;
	const struct task *current, *next;
};

/* For a record of this CPU that names a current task. */
void switches_record(struct switches *switches, const struct sideband *record);
void switches_point(struct switches *switches, enum pt_switch_point point);

#endif
