/* SPDX-License-Identifier: MIT */
/* The functions that ran, and what each edge means for a stack of calls to them. */
#ifndef PTCAP_DECODE_FUNCTIONS_H
#define PTCAP_DECODE_FUNCTIONS_H

#include "base/lookup.h"
#include "base/text.h"
#include "image/place.h"
#include "pt/flow.h"

/* Stands on a stack for any number of calls that the trace does not show. */
#define FUNCTION_UNCERTAIN 0
#define UNCERTAIN_NAME "[uncertain]"

enum function_trait {
	FUNCTION_KERNEL = 1,
	FUNCTION_STUB = 2,     /* it only passes a call on */
	FUNCTION_COLD = 4,     /* a part that the compiler split off */
	FUNCTION_SWITCHES = 8, /* from one coroutine to another */
	FUNCTION_UNWINDS = 16,
	FUNCTION_PLT = 32,
};

/* Where there are no symbols, it starts where the unwind tables say, or where a call goes. */
struct function {
	struct location at; /* somewhere in it */
	u32 body; /* its own number; if only a call marks its start, that of the code around it */
	u32 name, dso; /* among the names, which are printable */
	u32 traits;
};

enum step_type {
	STEP_UNSEEN,
	STEP_PLAIN,
	STEP_CALL,
	STEP_RETURN,
	STEP_PASS,   /* out of a PLT stub */
	STEP_JUMP,   /* to another function */
	STEP_SWITCH, /* out of a function that switches coroutines */
	STEP_RESUME, /* from the kernel to a program */
	STEP_BEGIN,
	STEP_PAUSE, /* tracing ends, and should resume at the site */
	STEP_EXIT,  /* tracing ends as the function does */
	STEP_NOWHERE,
};

/* A site is a number for a place in the code, the same in every process, and never 0. */
struct step {
	u64 site;     /* where the edge leads; for a call or a pause, where to come back to */
	u32 function; /* that it leads to */
	u8 type;      /* enum step_type */
	bool entry;   /* it leads to the function's first instruction */
	bool indirect;
	bool returns;
};

struct functions {
	struct function *at;
	size_t nr, room;
	struct lookup lookup;
	struct names names;
	struct buffer scratch;
	bool failed; /* memory ran out */
};

bool functions_init(struct functions *functions);
void functions_free(struct functions *functions);

/* The function that holds @at, or failing that one for all unmarked code of its image. */
u32 function_at(struct functions *functions, struct location at);

/* The number of @name, made printable. */
u32 functions_name(struct functions *functions, const char *name);

static inline const char *function_name(const struct functions *functions, u32 function)
{
	return functions->names.at[functions->at[function].name];
}

static inline const char *function_dso(const struct functions *functions, u32 function)
{
	return functions->names.at[functions->at[function].dso];
}

/* A pt_sieve: false for an edge that stays in its function and leaves the stack alone. */
bool edge_moves_stack(const struct pt_edge *edge);
struct step edge_step(struct functions *functions, const struct pt_edge *edge);

#endif
