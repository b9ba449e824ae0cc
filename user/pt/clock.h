/* SPDX-License-Identifier: MIT */
/*
 * Tells the time from a stream's packets. TSC gives it outright; TMA ties it to the crystal clock,
 * whose ticks MTC then reports; CYC counts core cycles between those. The estimates are perf's,
 * rounding included, so that the two print the same times.
 */
#ifndef PTCAP_PT_CLOCK_H
#define PTCAP_PT_CLOCK_H

#include "pt/config.h"
#include "pt/packet.h"

struct pt_time {
	u64 tsc;
	u64 cycles; /* since the start of the scan, counted while tracing was on */
};

struct pt_crystal {
	u32 numerator, denominator; /* TSC ticks for each of its own; 0 / 0 when unknown */
	u8 shift;		    /* an MTC shows this bit and the 7 above it */
	bool tied;		    /* a TMA has followed the last TSC */
	bool from_tma;		    /* @mtc is the TMA's, which may lack the top bits */
	u8 mtc;
	u64 origin, ticks; /* the TSC at some tick, and the ticks from there to @mtc */
};

struct pt_clock {
	struct pt_time now; /* never runs backwards */
	u64 reference;	    /* a nearby TSC, until the stream gives one */
	u64 stated;	    /* by the last TSC packet, which can lag @now */
	struct pt_crystal crystal;

	u32 base_ratio; /* the core:bus ratio at which a cycle is one TSC tick */
	u8 ratio;	/* the current one; 0 when unknown */
	double nominal; /* TSC ticks a cycle, by the ratios */
	bool measured;	/* @rate is not the nominal one, but what the next MTC shows */
	double rate;	/* negative when unknown */
	double anchor;	/* a time at which the cycle count was exact; 0 when there is none */
	u64 elapsed;	/* cycles since then */

	/* In a stream without CYC, cycles are reckoned from the time that passed since @mark. */
	bool has_cyc;
	double cycles_per_tick;
	struct pt_time mark;

	bool tracing, in_psb, overflowed;
	bool after_cyc; /* the last packet, PAD aside, was a CYC */
};

void pt_clock_start(struct pt_clock *clock, const struct pt_config *config, u64 reference);

/*
 * Takes in any packet but PAD; @rest is the data after it, and @item_size the block state there.
 * True if the packet gave a new reading, even an unchanged one.
 */
bool pt_clock_packet(struct pt_clock *clock, const struct pt_packet *packet, const u8 *rest,
		     size_t size, u8 item_size);

/* What follows is the same, a packet type at a time, for the vector scanner to inline. */

/* True while TNT, TIP and FUP packets mean nothing to the clock but that they are no CYC. */
static inline bool pt_clock_steady(const struct pt_clock *clock)
{
	return !clock->in_psb && !clock->overflowed;
}

static inline u64 pt_crystal_to_tsc(const struct pt_crystal *crystal, u64 ticks)
{
	u32 n = crystal->numerator, d = crystal->denominator;

	return likely(d == 1) ? ticks * n : ticks / d * n + ticks % d * n / d;
}

/* The time of the next MTC. */
static inline u64 pt_crystal_advance(struct pt_crystal *crystal, u8 mtc)
{
	u32 wrap = 256;

	/* A TMA holds 16 bits of the count, so it knows fewer than 8 of those a slow MTC shows. */
	if (unlikely(crystal->from_tma) && crystal->shift > 8)
		wrap >>= crystal->shift - 8;
	crystal->from_tma = false;
	crystal->ticks += (((mtc - crystal->mtc - 1U) & (wrap - 1)) + 1) << crystal->shift;
	crystal->mtc = mtc;
	return crystal->origin + pt_crystal_to_tsc(crystal, crystal->ticks);
}

/* Signed conversions are single instructions. Only damaged data comes near their limits. */
static inline double pt_real(u64 count)
{
	return (double)(s64)(count & INT64_MAX);
}

static inline u64 pt_at_least(u64 floor, double estimate)
{
	u64 whole = (s64)(estimate < 0x1p62 ? estimate : 0x1p62);

	return MAX(floor, whole);
}

static inline void pt_clock_reckon_cycles(struct pt_clock *clock)
{
	double since;
	u64 cycles;

	if (clock->has_cyc || !clock->tracing)
		return;
	since = pt_real(clock->now.tsc - clock->mark.tsc) * clock->cycles_per_tick;
	/* A whole number of cycles must not lose one to the ratio's rounding. */
	cycles = clock->mark.cycles + pt_at_least(0, since + 1e-6);
	if ((s64)(cycles - clock->now.cycles) > 0)
		clock->now.cycles = cycles;
}

/* A CYC just before a TSC or an MTC makes the count exact at that packet's time. */
static inline void pt_clock_anchor(struct pt_clock *clock)
{
	clock->anchor = pt_real(clock->now.tsc);
	clock->elapsed = 0;
	clock->measured = false;
	clock->rate = clock->ratio ? clock->nominal : -1;
}

/* How the time depends on the cycles that CYC packets count, until another packet intervenes. */
struct pt_pace {
	struct pt_time start;
	double anchor, rate;
	u64 elapsed, counted;
};

static inline struct pt_pace pt_clock_pace(const struct pt_clock *clock)
{
	bool known = clock->anchor > 0 && clock->rate >= 0;

	return (struct pt_pace){
		.start = clock->now,
		.anchor = known ? clock->anchor : 0,
		.rate = known ? clock->rate : 0,
		.elapsed = clock->elapsed,
		.counted = clock->tracing ? ~0ULL : 0,
	};
}

static inline struct pt_time pt_pace_after(const struct pt_pace *pace, u64 cycles)
{
	return (struct pt_time){
		.tsc = pt_at_least(pace->start.tsc,
				   pace->anchor + pt_real(pace->elapsed + cycles) * pace->rate),
		.cycles = pace->start.cycles + (cycles & pace->counted),
	};
}

/* For one CYC, or the sum of several. */
static inline void pt_clock_cyc(struct pt_clock *clock, u64 cycles)
{
	struct pt_pace pace = pt_clock_pace(clock);

	clock->now = pt_pace_after(&pace, cycles);
	clock->elapsed += cycles;
	clock->has_cyc = true;
}

/* The crystal must be tied. After a CYC, anchor the clock and survey what follows. */
static inline void pt_clock_mtc(struct pt_clock *clock, u8 mtc)
{
	u64 tsc = pt_crystal_advance(&clock->crystal, mtc);

	clock->now.tsc = MAX(clock->now.tsc, tsc);
	pt_clock_reckon_cycles(clock);
}

static inline void pt_clock_tracing(struct pt_clock *clock, bool on)
{
	clock->tracing = on;
	if (on) {
		clock->overflowed = false;
		clock->mark = clock->now;
	}
}

/*
 * A look ahead from one MTC that follows a CYC to the next such, which measures how long the
 * cycles between them really took. A packet after which the core may have stood still ends it.
 */
struct pt_survey {
	struct pt_crystal crystal;
	u64 tsc, cycles;
	u16 ratio; /* from a CBR on the way */
	bool after_cyc;
};

static inline struct pt_survey pt_survey_start(const struct pt_clock *clock)
{
	return (struct pt_survey){ .crystal = clock->crystal,
				   .tsc = clock->now.tsc,
				   .after_cyc = true };
}

/* True if the survey is over. */
static inline bool pt_survey_mtc(struct pt_survey *survey, struct pt_clock *clock, u8 mtc)
{
	u64 tsc = pt_crystal_advance(&survey->crystal, mtc);
	double rate, nominal;

	if (tsc < survey->tsc)
		return true;
	survey->tsc = tsc;
	if (!survey->after_cyc || !survey->cycles)
		return survey->after_cyc;
	rate = pt_real(tsc - clock->now.tsc) / pt_real(survey->cycles);
	nominal = survey->ratio ? (double)clock->base_ratio / survey->ratio : clock->nominal;
	/* Cycles much slower than the ratio says mean that the core did stop. */
	if (!(survey->ratio || clock->ratio) || rate <= nominal ||
	    (nominal > 0 && rate / nominal <= 1.25)) {
		clock->rate = rate;
		clock->measured = true;
	}
	return true;
}

/* Carries a survey on through the packets at @data, to its end. */
void pt_survey_finish(struct pt_survey *survey, struct pt_clock *clock, const u8 *data, size_t size,
		      u8 item_size);

#endif
