// SPDX-License-Identifier: MIT
#include "support/tracer.h"

#define NO_LAST_IP 0xa5a5a5a5a5a5a5a5ULL /* shares no upper bytes with an address */

static void pad(struct tracer *tracer)
{
	if (random_percent(tracer->random, tracer->pad_percent))
		put_number(&tracer->bytes, 0, 1 + random_below(tracer->random, 9));
}

static void report_cycles(struct tracer *tracer)
{
	if (tracer->cyc && tracer->cycles)
		put_cyc(&tracer->bytes, tracer->cycles);
	tracer->cycles = 0;
	pad(tracer);
}

static void put_compressed(struct tracer *tracer, enum ip_header header, u64 ip)
{
	u64 changed = ip ^ tracer->last_ip;
	int form = !(changed >> 16) ? 1 : !(changed >> 32) ? 2 : 3;

	if (random_percent(tracer->random, 10))
		form = changed >> 48 || random_percent(tracer->random, 50) ? 6 : 4;
	put_ip(&tracer->bytes, header, ip ? form : 0, ip);
	tracer->last_ip = ip ? ip : tracer->last_ip;
}

void tracer_flush(struct tracer *tracer)
{
	if (!tracer->nr_outcomes)
		return;
	report_cycles(tracer);
	put_tnt(&tracer->bytes, tracer->outcomes, tracer->nr_outcomes);
	for (int i = 0; i < tracer->nr_deferred; i++)
		put_compressed(tracer, HEADER_TIP, tracer->deferred[i]);
	tracer->nr_outcomes = tracer->nr_deferred = 0;
}

void tracer_outcome(struct tracer *tracer, bool taken)
{
	tracer->outcomes = tracer->outcomes << 1 | taken;
	if (++tracer->nr_outcomes == tracer->tnt_size)
		tracer_flush(tracer);
}

void tracer_ip(struct tracer *tracer, enum ip_header header, u64 ip, bool timed)
{
	tracer_flush(tracer);
	if (timed)
		report_cycles(tracer);
	put_compressed(tracer, header, ip);
}

void tracer_deferrable_tip(struct tracer *tracer, u64 ip)
{
	if (tracer->nr_outcomes && tracer->nr_deferred < (int)ARRAY_SIZE(tracer->deferred) &&
	    random_percent(tracer->random, tracer->defer_percent))
		tracer->deferred[tracer->nr_deferred++] = ip;
	else
		tracer_ip(tracer, HEADER_TIP, ip, true);
}

static u64 crystal(const struct tracer *tracer)
{
	return (u64)tracer->now * TRACER_DENOMINATOR / tracer->numerator;
}

void tracer_pass_time(struct tracer *tracer, u32 cycles)
{
	while (cycles) {
		u32 step = MIN(cycles, 8);
		u64 before = crystal(tracer) >> tracer->mtc_shift;

		cycles -= step;
		tracer->cycles += step;
		tracer->now += (double)step * TRACER_BASE_RATIO / tracer->ratio;
		if (!tracer->mtc || crystal(tracer) >> tracer->mtc_shift == before)
			continue;
		/* An MTC may overtake outcomes that are waiting. */
		if (random_percent(tracer->random, 50))
			tracer_flush(tracer);
		report_cycles(tracer);
		put_mtc(&tracer->bytes, before + 1);
	}
}

static void put_time(struct tracer *tracer)
{
	u64 ticks = crystal(tracer), tsc = (u64)tracer->now;

	report_cycles(tracer);
	if (tracer->tsc)
		put_tsc(&tracer->bytes, tsc);
	if (tracer->tsc && tracer->mtc)
		put_tma(&tracer->bytes, ticks,
			tsc - ticks * tracer->numerator / TRACER_DENOMINATOR);
	put_extended(&tracer->bytes, HEADER_CBR, tracer->ratio, 2);
}

void tracer_restate_time(struct tracer *tracer)
{
	tracer_flush(tracer);
	tracer->now += random_below(tracer->random, 1 << 20);
	if (random_percent(tracer->random, 30))
		tracer->ratio = 8 + random_below(tracer->random, 32);
	put_time(tracer);
}

void tracer_psb(struct tracer *tracer, struct tracer_status status)
{
	bool time_first = !tracer->bytes.nr || random_percent(tracer->random, 50);

	tracer_flush(tracer);
	tracer->last_psb = tracer->bytes.nr;
	tracer->last_ip = 0;
	put_psb(&tracer->bytes);
	if (time_first)
		put_time(tracer);
	if (status.ip) {
		put_mode_tsx(&tracer->bytes, status.in_transaction, false);
		put_mode_exec(&tracer->bytes, status.bits, false);
		pad(tracer);
		if (tracer->whole_status_ip)
			tracer->last_ip = NO_LAST_IP;
		put_compressed(tracer, HEADER_FUP, status.ip);
	}
	if (!time_first)
		put_time(tracer);
	put_extended(&tracer->bytes, HEADER_PSBEND, 0, 0);
}

void tracer_overflow(struct tracer *tracer)
{
	tracer_flush(tracer);
	put_extended(&tracer->bytes, HEADER_OVF, 0, 0);
	tracer->last_ip = NO_LAST_IP;
}
