// SPDX-License-Identifier: MIT
#include "support/program.h"

#define NEAR 7 /* instructions that a one-byte displacement can always cross */

struct encoding {
	enum operation operation;
	u8 bits; /* the only mode that it is valid in, or 0 */
	u8 size;
	u8 displacement; /* bytes, at the end */
	const char *bytes;
};

#define BYTES(operation, bits, displacement, bytes)                     \
	{                                                               \
		operation, bits, sizeof(bytes) - 1, displacement, bytes \
	}

static const struct encoding plain[] = {
	BYTES(OP_PLAIN, 0, 0, "\x90"),
	BYTES(OP_PLAIN, 0, 0, "\x89\xc3"),
	BYTES(OP_PLAIN, 0, 0, "\x8b\x44\x24\xe8"),
	BYTES(OP_PLAIN, 0, 0, "\xf3\xa4"),
	BYTES(OP_PLAIN, 0, 0, "\xf3\x0f\x1e\xfa"),
	/* Lengths that depend on a prefix or on the mode. */
	BYTES(OP_PLAIN, 0, 0, "\x66\x68\xc3\xc3"),
	BYTES(OP_PLAIN, 0, 0, "\x68\xc3\xc3\xc3\xc3"),
	BYTES(OP_PLAIN, 0, 0, "\xf7\xc0\xeb\xeb\xeb\xeb"),
	BYTES(OP_PLAIN, 0, 0, "\x66\x66\x66\x66\x66\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00"),
	BYTES(OP_PLAIN, 0, 0, "\xc5\xfd\x70\xc0\xc3"),
	BYTES(OP_PLAIN, 0, 0, "\x62\xf1\x7c\x48\x10\x40\x74"),
	BYTES(OP_PLAIN, 64, 0, "\x48\xb8\xe8\xe8\xe8\xe8\xe8\xe8\xe8\xe8"),
	BYTES(OP_PLAIN, 64, 0, "\xa1\xc3\xc3\xc3\xc3\xc3\xc3\xc3\xc3"),
	BYTES(OP_PLAIN, 32, 0, "\xa1\xc3\xc3\xc3\xc3"),
	BYTES(OP_PLAIN, 32, 0, "\x48"),
	BYTES(OP_PLAIN, 32, 0, "\x67\x8b\x06\xc3\xc3"),
	BYTES(OP_PTWRITE, 0, 0, "\xf3\x0f\xae\xe0"),
};

static const struct encoding branches[] = {
	BYTES(OP_INDIRECT_JUMP, 0, 0, "\xff\xe0"),
	BYTES(OP_INDIRECT_JUMP, 0, 0, "\x3e\xff\x24\x24"),
	BYTES(OP_CONDITIONAL, 0, 1, "\x74?"),
	BYTES(OP_CONDITIONAL, 0, 1, "\x75?"),
	BYTES(OP_CONDITIONAL, 0, 1, "\x3e\x7c?"),
	BYTES(OP_CONDITIONAL, 0, 1, "\xe2?"),
	BYTES(OP_CONDITIONAL, 0, 1, "\xe3?"),
	BYTES(OP_CONDITIONAL, 0, 4, "\x0f\x84????"),
	BYTES(OP_CONDITIONAL, 0, 4, "\x0f\x85????"),
	BYTES(OP_CONDITIONAL, 0, 4, "\xf2\x0f\x8f????"),
	BYTES(OP_JUMP, 0, 1, "\xeb?"),
	BYTES(OP_JUMP, 0, 4, "\xe9????"),
	BYTES(OP_CALL, 0, 4, "\xe8????"),
	BYTES(OP_CALL, 0, 4, "\xf2\xe8????"),
	BYTES(OP_CALL_NEXT, 0, 0, "\xe8\0\0\0\0"),
	BYTES(OP_INDIRECT_CALL, 0, 0, "\xff\xd0"),
	BYTES(OP_INDIRECT_CALL, 0, 0, "\xff\x15\x10\0\0\0"),
	BYTES(OP_RETURN, 0, 0, "\xc3"),
	BYTES(OP_RETURN, 0, 0, "\xf3\xc3"),
	BYTES(OP_RETURN, 0, 0, "\xc2\x08\0"),
	BYTES(OP_FAR, 0, 0, "\xcd\x80"),
	BYTES(OP_FAR, 64, 0, "\x0f\x05"),
	BYTES(OP_FAR, 64, 0, "\x48\xcf"),
	BYTES(OP_FAR, 32, 0, "\x0f\x34"),
};

/* The weights differ from program to program: some only loop, some recurse without end. */
static const struct encoding *choose(struct random *random, int bits, u32 branchiness, u32 banned)
{
	for (;;) {
		const struct encoding *encoding =
			random_percent(random, branchiness) ?
				&branches[random_below(random, ARRAY_SIZE(branches))] :
				&plain[random_below(random, ARRAY_SIZE(plain))];

		if ((!encoding->bits || encoding->bits == bits) &&
		    !(banned >> encoding->operation & 1))
			return encoding;
	}
}

static u32 choose_target(struct random *random, const struct encoding *encoding, u32 at, u32 nr)
{
	bool direct = encoding->operation == OP_JUMP || encoding->operation == OP_CALL;
	u32 reach = encoding->displacement == 1 ? NEAR : nr;
	u32 first = direct ? at + 1 + (encoding->operation == OP_CALL) : at - MIN(at, reach);

	return first + random_below(random, MIN(nr, at + reach) - first);
}

struct program program_make(struct random *random, u64 address, int bits)
{
	static const u8 habits[] = { 0, 10, 50, 50, 80, 90, 97 };
	const u32 nr = 8 + random_below(random, 4U << random_below(random, 9));
	const u32 branchiness = 2 + random_below(random, 80);
	u32 banned = random_bits(random) & ~(1U << OP_PLAIN);
	struct program program = { .address = address, .bits = bits, .boundary = nr - nr / 4 };
	const struct encoding **encodings = calloc(nr, sizeof(const struct encoding *));

	banned &= random_bits(random);
	if (!encodings || !array_reserve(&program.instructions, nr))
		abort();
	program.instructions.nr = nr;
	for (u32 i = 0; i < nr; i++) {
		bool last = i + 2 >= nr || i + 1 == program.boundary;

		encodings[i] = last ? &branches[0] : choose(random, bits, branchiness, banned);
		program.instructions.at[i] = (struct instruction){
			.address = address + program.code.nr,
			.operation = encodings[i]->operation,
			.size = encodings[i]->size,
			.habit = habits[random_below(random, ARRAY_SIZE(habits))],
		};
		program.instructions.at[i].target = choose_target(random, encodings[i], i, nr);
		for (int k = 0; k < encodings[i]->size; k++)
			put_number(&program.code, encodings[i]->bytes[k], 1);
	}
	for (u32 i = 0; i < nr; i++) {
		const struct instruction *instruction = &program.instructions.at[i];
		u64 end = instruction->address + instruction->size;
		u64 distance = program.instructions.at[instruction->target].address - end;

		memcpy(program.code.at + (end - address) - encodings[i]->displacement, &distance,
		       encodings[i]->displacement);
	}
	free(encodings);
	return program;
}

void program_free(struct program *program)
{
	free(program->code.at);
	free(program->instructions.at);
}
