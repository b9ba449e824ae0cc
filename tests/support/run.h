/* SPDX-License-Identifier: MIT */
/* A made-up run of random programs: its trace, and what really happened. */
#ifndef PTCAP_TESTS_RUN_H
#define PTCAP_TESTS_RUN_H

#include "support/program.h"
#include "support/tracer.h"

#define RUN_PROGRAMS 3

struct run_branch {
	u64 from, to;
};

struct run {
	struct program programs[RUN_PROGRAMS]; /* the second is 32-bit */
	struct tracer tracer;
	bool compresses_returns;
	bool filtered; /* only the first program is traced, up to its boundary */
	/* What was traced. A branch is listed if tracing was on at both its ends. */
	ARRAY(u64) instructions;
	ARRAY(struct run_branch) branches;
	u32 overflows;
};

struct run_options {
	u32 seed;
	u32 length;  /* about the most instructions to run */
	bool kernel; /* put a program at a kernel address */
	/* libipt, unlike the manual, keeps its return stack as it is at an uncompressed RET or a
	 * TIP.PGD. */
	bool for_libipt;
	/* perf expands the address in a PSB+ from the one before the PSB. */
	bool for_perf;
	bool filters; /* let some seeds use an address filter */
	bool hops;    /* no RET compression, deferred TIPs, overflows or transactions */
};

/* Each seed has its own mix of features. */
struct run run_make(struct run_options options);
/* The PT event's attr.config that would have given this trace. */
u64 run_settings(const struct run *run);
void run_free(struct run *run);

#endif
