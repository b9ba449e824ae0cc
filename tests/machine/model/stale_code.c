// SPDX-License-Identifier: GPL-2.0-only
/*
 * Works around a race in QEMU 7.2: a block that one CPU translates while another writes to it stays
 * in use. Linux patches its text through a passing INT3, so it would then trap there for ever.
 */
#include "model.h"

#include "exec/exec-all.h"

#define INT3 0xcc

/* Linux retries an instruction whose breakpoint has gone, so it is enough to forget afterwards. */
void forget_stale_breakpoint(CPUX86State *env, uint64_t ip)
{
	CPUState *cpu = env_cpu(env);
	uint8_t opcode;

	if (cpu->exception_index == EXCP03_INT3 && env->exception_next_eip == ip + 1 &&
	    !cpu_memory_rw_debug(cpu, ip, &opcode, 1, false) && opcode != INT3)
		tb_flush(cpu);
}
