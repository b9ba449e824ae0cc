/* SPDX-License-Identifier: MIT */
/* Packs a flow into packets, using at random the freedom that the manual leaves to a CPU. */
#ifndef PTCAP_TESTS_TRACER_H
#define PTCAP_TESTS_TRACER_H

#include "support/encode.h"
#include "support/random.h"

#define TRACER_BASE_RATIO 24
#define TRACER_DENOMINATOR 2

/* Zero it and fill in the first group. */
struct tracer {
	struct random *random;
	int tnt_size; /* 6 or 47 */
	u32 pad_percent, defer_percent;
	bool tsc, mtc, cyc;
	bool whole_status_ip; /* never compress the address in a PSB+ */
	u32 mtc_shift, numerator;

	byte_array bytes;
	size_t last_psb;
	u64 last_ip;
	u64 outcomes;
	int nr_outcomes, nr_deferred;
	u64 deferred[8];
	double now; /* in TSC ticks */
	u64 cycles; /* not yet reported */
	u32 ratio;
};

/* What a PSB+ reports. */
struct tracer_status {
	u64 ip; /* 0 while tracing is off */
	int bits;
	bool in_transaction;
};

void tracer_psb(struct tracer *tracer, struct tracer_status status);
void tracer_pass_time(struct tracer *tracer, u32 cycles);
/* As after a sleep: the time, and perhaps a new frequency. */
void tracer_restate_time(struct tracer *tracer);
void tracer_outcome(struct tracer *tracer, bool taken);
/* A TIP that may wait until the current TNT packet is full. */
void tracer_deferrable_tip(struct tracer *tracer, u64 ip);
/* Writes out what is waiting. Call it before adding a packet to @bytes directly. */
void tracer_flush(struct tracer *tracer);
/* An @ip of 0 is suppressed. With @timed, a CYC may come first. */
void tracer_ip(struct tracer *tracer, enum ip_header header, u64 ip, bool timed);
void tracer_overflow(struct tracer *tracer);

#endif
