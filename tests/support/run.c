// SPDX-License-Identifier: MIT
#include "support/run.h"

#include "perfdata/format.h"
#include "support/arrays.h"

#define RETURN_STACK 64 /* calls that a CPU remembers */

struct position {
	const struct program *program;
	u32 index;
};

struct cpu {
	struct run *run;
	struct tracer *tracer;
	struct random random;
	struct position at;
	bool in_transaction;
	bool forgetful; /* compresses no older RET after one that it did not */
	struct position returns[RETURN_STACK];
	u32 top, depth;
	u32 psb_period;
	/* Chances in 10000, at each instruction. */
	u32 interrupts, transactions, overflows;
};

static const struct instruction *instruction_at(struct position at)
{
	return &at.program->instructions.at[at.index];
}

static u64 address_of(struct position at)
{
	return instruction_at(at)->address;
}

static bool happens(struct cpu *cpu, u32 chance)
{
	return random_below(&cpu->random, 10000) < chance;
}

static bool is_traced(const struct cpu *cpu, struct position at)
{
	return !cpu->run->filtered || at.index < at.program->boundary;
}

/* Only a far transfer can change the mode. */
static struct position anywhere(struct cpu *cpu, bool far)
{
	for (;;) {
		u32 which = cpu->run->filtered ? 0 : random_below(&cpu->random, RUN_PROGRAMS);
		struct position at = { &cpu->run->programs[which], 0 };

		at.index = random_below(&cpu->random, at.program->instructions.nr);
		if (far ? is_traced(cpu, at) : at.program->bits == cpu->at.program->bits)
			return at;
	}
}

static void psb_if_due(struct cpu *cpu, bool tracing)
{
	struct tracer *tracer = cpu->tracer;

	if (tracer->bytes.nr && tracer->bytes.nr - tracer->last_psb < cpu->psb_period)
		return;
	tracer_psb(tracer, (struct tracer_status){ tracing ? address_of(cpu->at) : 0,
						   cpu->at.program->bits, cpu->in_transaction });
	cpu->depth = 0;
}

static void put_mode(struct cpu *cpu, struct position at)
{
	tracer_flush(cpu->tracer);
	put_mode_exec(&cpu->tracer->bytes, at.program->bits, false);
}

/* Tracing is off. Time passes, and it comes on again somewhere. */
static void resume(struct cpu *cpu)
{
	int bits = cpu->at.program->bits;
	size_t last_psb = cpu->tracer->last_psb;

	if (random_percent(&cpu->random, 20))
		tracer_restate_time(cpu->tracer);
	tracer_pass_time(cpu->tracer, random_below(&cpu->random, 500));
	psb_if_due(cpu, false);
	cpu->at = anywhere(cpu, true);
	if (cpu->at.program->bits != bits || cpu->tracer->last_psb != last_psb ||
	    random_percent(&cpu->random, 30))
		put_mode(cpu, cpu->at);
	tracer_ip(cpu->tracer, HEADER_PGE, address_of(cpu->at), true);
}

/* False if the branch leaves the filter range: then the TIP.PGD is its only packet. */
static bool go(struct cpu *cpu, struct position to)
{
	if (!is_traced(cpu, to)) {
		tracer_ip(cpu->tracer, HEADER_PGD, address_of(to), true);
		cpu->depth = cpu->forgetful ? 0 : cpu->depth;
		resume(cpu);
		return false;
	}
	must_push(&cpu->run->branches, (struct run_branch){ address_of(cpu->at), address_of(to) });
	cpu->at = to;
	return true;
}

/* To other traced code, or to a privilege level that is not traced. */
static void go_far(struct cpu *cpu)
{
	struct position to = anywhere(cpu, true);

	if (!cpu->in_transaction && random_percent(&cpu->random, 50)) {
		tracer_ip(cpu->tracer, HEADER_PGD, 0, true);
		resume(cpu);
		return;
	}
	if (to.program->bits != cpu->at.program->bits)
		put_mode(cpu, to);
	go(cpu, to);
	tracer_ip(cpu->tracer, HEADER_TIP, address_of(to), true);
}

static void change_transaction(struct cpu *cpu, bool aborted)
{
	cpu->in_transaction = !cpu->in_transaction;
	tracer_flush(cpu->tracer);
	put_mode_tsx(&cpu->tracer->bytes, cpu->in_transaction, aborted);
	tracer_ip(cpu->tracer, HEADER_FUP, address_of(cpu->at), false);
}

static void interrupt(struct cpu *cpu)
{
	if (cpu->in_transaction)
		change_transaction(cpu, true);
	else
		tracer_ip(cpu->tracer, HEADER_FUP, address_of(cpu->at), true);
	go_far(cpu);
}

static void overflow(struct cpu *cpu)
{
	cpu->run->overflows++;
	cpu->depth = 0;
	cpu->in_transaction = false;
	tracer_overflow(cpu->tracer);
	if (random_percent(&cpu->random, 30)) {
		resume(cpu);
		return;
	}
	do
		cpu->at = anywhere(cpu, false);
	while (!is_traced(cpu, cpu->at));
	tracer_ip(cpu->tracer, HEADER_FUP, address_of(cpu->at), true);
}

static void remember_call(struct cpu *cpu, struct position next)
{
	cpu->returns[cpu->top++ % RETURN_STACK] = next;
	cpu->depth = MIN(cpu->depth + 1, RETURN_STACK);
}

static void run_return(struct cpu *cpu, struct position elsewhere)
{
	struct position to = elsewhere;
	bool expected = false;

	if (cpu->depth) {
		struct position caller = cpu->returns[--cpu->top % RETURN_STACK];

		cpu->depth--;
		expected = caller.program->bits == cpu->at.program->bits &&
			   random_percent(&cpu->random, 95);
		to = expected ? caller : elsewhere;
		if (cpu->forgetful && !expected)
			cpu->depth = 0;
	}
	if (!go(cpu, to))
		return;
	if (expected && cpu->run->compresses_returns)
		tracer_outcome(cpu->tracer, true);
	else
		tracer_ip(cpu->tracer, HEADER_TIP, address_of(to), true);
}

static void run_ptwrite(struct cpu *cpu)
{
	bool fup = random_percent(&cpu->random, 50);

	tracer_flush(cpu->tracer);
	put_extended(&cpu->tracer->bytes, HEADER_PTW4 | (fup ? HEADER_WITH_FUP : 0),
		     random_bits(&cpu->random), 4);
	if (fup)
		tracer_ip(cpu->tracer, HEADER_FUP, address_of(cpu->at), false);
}

/* True if a packet vouches for the instruction, and so for all before it. */
static bool run_instruction(struct cpu *cpu)
{
	const struct instruction *instruction = instruction_at(cpu->at);
	const struct position next = { cpu->at.program, cpu->at.index + 1 };
	const bool usual = random_percent(&cpu->random, instruction->habit);
	const struct position target = { cpu->at.program, instruction->target };
	const struct position chosen = usual ? target : anywhere(cpu, false);

	must_push(&cpu->run->instructions, instruction->address);
	if (instruction->operation == OP_CALL || instruction->operation == OP_INDIRECT_CALL)
		remember_call(cpu, next);
	switch (instruction->operation) {
	case OP_PTWRITE:
		run_ptwrite(cpu);
		/* fall through */
	case OP_PLAIN:
		cpu->at = next;
		return false;
	case OP_CALL_NEXT:
		go(cpu, next);
		return false;
	case OP_JUMP:
	case OP_CALL:
		go(cpu, target);
		return false;
	case OP_CONDITIONAL:
		if (!usual)
			cpu->at = next;
		if (!usual || go(cpu, target))
			tracer_outcome(cpu->tracer, usual);
		return true;
	case OP_INDIRECT_JUMP:
	case OP_INDIRECT_CALL:
		if (go(cpu, chosen))
			tracer_deferrable_tip(cpu->tracer, address_of(chosen));
		return true;
	case OP_RETURN:
		run_return(cpu, chosen);
		return true;
	default:
		go_far(cpu);
		return true;
	}
}

/* Something between 0 and @most, and 0 for half of the seeds. */
static u32 sometimes(struct cpu *cpu, u32 most)
{
	return random_percent(&cpu->random, 50) ? random_below(&cpu->random, most + 1) : 0;
}

static void choose_features(struct cpu *cpu, struct run_options options)
{
	struct tracer *tracer = cpu->tracer;
	struct random *random = &cpu->random;

	tracer->random = random;
	tracer->tnt_size = random_percent(random, 25) ? 47 : 6;
	tracer->pad_percent = sometimes(cpu, 30);
	tracer->defer_percent = sometimes(cpu, 100);
	tracer->tsc = random_percent(random, 85);
	tracer->mtc = tracer->tsc && random_percent(random, 80);
	tracer->cyc = random_percent(random, 40);
	tracer->mtc_shift = 3 * random_below(random, 4);
	tracer->numerator = 100 + random_below(random, 4);
	tracer->ratio = 8 + random_below(random, 32);
	tracer->now = 1e12 + random_below(random, 1 << 30);
	tracer->whole_status_ip = options.for_perf;
	cpu->forgetful = options.for_libipt;
	cpu->psb_period = 64 << random_below(random, 9);
	/* A decoder that starts at a PSB needs an MTC in the period before, to match perf's CYC
	 * times. */
	if (options.for_perf && tracer->cyc)
		cpu->psb_period = MAX(cpu->psb_period, 2048);
	cpu->interrupts = sometimes(cpu, 100);
	cpu->overflows = sometimes(cpu, 20);
	cpu->run->compresses_returns = random_percent(random, 75);
	cpu->run->filtered = random_percent(random, 15) && options.filters;
	cpu->transactions = cpu->run->filtered ? 0 : sometimes(cpu, 50);
	if (options.hops) {
		cpu->run->compresses_returns = false;
		tracer->defer_percent = cpu->overflows = cpu->transactions = 0;
	}
}

struct run run_make(struct run_options options)
{
	struct run run = { 0 };
	struct cpu cpu = { .run = &run,
			   .tracer = &run.tracer,
			   .random = random_seeded(options.seed) };
	const u32 length = options.length / 8 + random_below(&cpu.random, options.length);

	run.programs[0] = program_make(&cpu.random, 0x7f12fffff000, 64);
	run.programs[1] = program_make(&cpu.random, 0xf7f00000, 32);
	run.programs[2] =
		program_make(&cpu.random, options.kernel ? 0xffffffff81000000 : 0x40f000, 64);
	choose_features(&cpu, options);
	cpu.at = anywhere(&cpu, true);
	psb_if_due(&cpu, true);
	while (run.instructions.nr < length) {
		enum operation operation;

		psb_if_due(&cpu, true);
		tracer_pass_time(&run.tracer, random_below(&cpu.random, 6));
		operation = instruction_at(cpu.at)->operation;
		if (happens(&cpu, cpu.interrupts) || (cpu.in_transaction && operation == OP_FAR)) {
			interrupt(&cpu);
			continue;
		}
		if (operation == OP_PLAIN && happens(&cpu, cpu.transactions))
			change_transaction(&cpu, false);
		if (run_instruction(&cpu) && happens(&cpu, cpu.overflows))
			overflow(&cpu);
	}
	tracer_ip(&run.tracer, HEADER_FUP, address_of(cpu.at), true);
	tracer_ip(&run.tracer, HEADER_PGD, 0, true);
	run.tracer.random = NULL;
	return run;
}

u64 run_settings(const struct run *run)
{
	const struct tracer *tracer = &run->tracer;

	return PT_CONFIG_PT | PT_CONFIG_BRANCH | PT_CONFIG_PTW | tracer->tsc * PT_CONFIG_TSC |
	       tracer->mtc * PT_CONFIG_MTC | tracer->cyc * PT_CONFIG_CYC | tracer->mtc_shift << 14 |
	       !run->compresses_returns * PT_CONFIG_NORETCOMP;
}

void run_free(struct run *run)
{
	for (int i = 0; i < RUN_PROGRAMS; i++)
		program_free(&run->programs[i]);
	free(run->tracer.bytes.at);
	free(run->instructions.at);
	free(run->branches.at);
}
