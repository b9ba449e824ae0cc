/* SPDX-License-Identifier: MIT */
/* Which events a user wants to see: by time, CPU, thread and place in the code. */
#ifndef PTCAP_OUTPUT_SELECTION_H
#define PTCAP_OUTPUT_SELECTION_H

#include "base/size.h"
#include "decode/time_spans.h"

typedef ARRAY(char *) name_list;

/* Adds "a,b"; an entry "file://PATH" stands for that file's lines. */
int name_list_add(name_list *list, const char *text, struct error *err);
/* @name may be NULL. */
bool name_list_has(const name_list *list, const char *name);
void name_list_free(name_list *list);

/* An empty list selects everything. */
struct selection {
	time_spans times;
	id_list cpus, pids, tids;
	name_list comms, dsos;
	name_list symbols;    /* names, or addresses in hex */
	ARRAY(u64) addresses; /* those symbols that can be read as one */
	u64 address_range;    /* bytes selected from each */
};

int selection_add_symbols(struct selection *selection, const char *text, struct error *err);

static inline bool selects_cpu(const struct selection *selection, s32 cpu)
{
	return !selection->cpus.nr || cpu == -1 || id_list_has(&selection->cpus, cpu);
}

/* Sets @until to the first TSC at which the answer may differ. */
bool selects_task(const struct selection *selection, const struct task *task, u64 tsc, u64 *until);
bool selects_code(const struct selection *selection, struct location at, u64 address);

/* A slice's CPU, thread and time; for edges, the time of the first. The code is not looked at. */
bool selects_slice(const struct selection *selection, const struct recording *recording,
		   const struct slice *slice);

/*
 * The same edge by edge: cuts the next selected part off the front of @rest, a copy of a
 * SLICE_EDGES. False when none is left.
 */
bool selection_next(const struct selection *selection, const struct recording *recording,
		    struct slice *rest, struct slice *part);

/* Does the selection leave out some times, CPUs or threads? */
static inline bool selection_has_moments(const struct selection *selection)
{
	return selection->times.nr || selection->cpus.nr || selection->pids.nr ||
	       selection->tids.nr || selection->comms.nr;
}

static inline bool selection_has_code(const struct selection *selection)
{
	return selection->dsos.nr || selection->symbols.nr;
}

void selection_free(struct selection *selection);

#endif
