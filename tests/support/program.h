/* SPDX-License-Identifier: MIT */
/* Random x86 programs. They compute nothing: whoever runs one chooses how its branches go. */
#ifndef PTCAP_TESTS_PROGRAM_H
#define PTCAP_TESTS_PROGRAM_H

#include "support/encode.h"
#include "support/random.h"

enum operation {
	OP_PLAIN,
	OP_PTWRITE,
	OP_CALL_NEXT, /* reads the instruction pointer; PT keeps no return address for it */
	OP_CONDITIONAL,
	OP_JUMP,
	OP_CALL,
	OP_INDIRECT_JUMP,
	OP_INDIRECT_CALL,
	OP_RETURN,
	OP_FAR,
};

struct instruction {
	u64 address;
	enum operation operation;
	u8 size;
	u8 habit;   /* how often in 100 it takes its branch, or its usual target */
	u32 target; /* an index; direct jumps and calls go forward, so every loop needs a packet */
};

struct program {
	u64 address;
	int bits;
	byte_array code;
	ARRAY(struct instruction) instructions;
	/* An index at which a filter range can end: the instruction before never falls through. */
	u32 boundary;
};

struct program program_make(struct random *random, u64 address, int bits);
void program_free(struct program *program);

#endif
