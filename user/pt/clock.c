// SPDX-License-Identifier: MIT
#include "pt/clock.h"

#include "pt/sync.h"

#define CTL_MTC_FREQ(ctl) ((ctl) >> 14 & 0xf)

void pt_clock_start(struct pt_clock *clock, const struct pt_config *config, u64 reference)
{
	u32 n = config->tsc_ctc_numerator, d = config->tsc_ctc_denominator;

	*clock = (struct pt_clock){
		.reference = reference,
		.crystal.shift = CTL_MTC_FREQ(config->ctl),
		.base_ratio = config->max_non_turbo_ratio,
		.rate = -1,
	};
	if (n && d) {
		/* Most CPUs have a whole ratio, which saves two divisions for each MTC. */
		clock->crystal.numerator = n % d ? n : n / d;
		clock->crystal.denominator = n % d ? d : 1;
	}
}

static void take_tsc(struct pt_clock *clock, u64 low)
{
	bool first = !clock->now.tsc;

	clock->stated = pt_full_tsc(low, first ? clock->reference : clock->now.tsc);
	clock->now.tsc = MAX(clock->now.tsc, clock->stated);
	clock->crystal.tied = false;
	if (first)
		clock->mark = clock->now;
	if (clock->after_cyc)
		pt_clock_anchor(clock);
}

static void take_tma(struct pt_clock *clock, u32 count, u32 fast_counter)
{
	struct pt_crystal *crystal = &clock->crystal;

	if (!crystal->denominator)
		return;
	/* Outside a PSB+, a TSC and TMA mean that the core has been asleep. */
	if (clock->tracing && !clock->in_psb)
		clock->mark = clock->now;
	else
		pt_clock_reckon_cycles(clock);
	crystal->tied = crystal->from_tma = true;
	crystal->mtc = count >> crystal->shift;
	crystal->ticks = 0;
	crystal->origin = clock->stated - fast_counter -
			  pt_crystal_to_tsc(crystal, count % (1U << crystal->shift));
}

static void take_cbr(struct pt_clock *clock, u8 ratio)
{
	if (ratio == clock->ratio)
		return;
	clock->ratio = ratio;
	clock->nominal = ratio ? (double)clock->base_ratio / ratio : 0;
	clock->cycles_per_tick = clock->base_ratio ? (double)ratio / clock->base_ratio : 0;
	if (!clock->measured)
		clock->rate = ratio ? clock->nominal : -1;
	clock->anchor = pt_real(clock->now.tsc);
	clock->elapsed = 0;
	if (clock->tracing)
		clock->mark = clock->now;
}

void pt_survey_finish(struct pt_survey *survey, struct pt_clock *clock, const u8 *data, size_t size,
		      u8 item_size)
{
	struct pt_packet packet;

	for (size_t at = 0; pt_packet_parse(data + at, size - at, &item_size, &packet);
	     at += packet.size) {
		switch (packet.type) {
		case PT_PACKET_PAD:
			continue;
		case PT_PACKET_CYC:
			survey->cycles += packet.payload;
			break;
		case PT_PACKET_MTC:
			if (pt_survey_mtc(survey, clock, packet.payload))
				return;
			break;
		case PT_PACKET_CBR:
			if (survey->ratio && survey->ratio != packet.payload)
				return;
			survey->ratio = packet.payload;
			break;
		case PT_PACKET_BAD:
		case PT_PACKET_PGD:
		case PT_PACKET_TSC:
		case PT_PACKET_TMA:
		case PT_PACKET_OVF:
		case PT_PACKET_STOP:
		case PT_PACKET_EXSTOP:
		case PT_PACKET_MWAIT:
		case PT_PACKET_PWRE:
		case PT_PACKET_PWRX:
			return;
		default:
			break;
		}
		survey->after_cyc = packet.type == PT_PACKET_CYC;
	}
}

/* Follows whether tracing is on, which decides whether cycles count. */
static void follow_state(struct pt_clock *clock, const struct pt_packet *packet)
{
	if (clock->in_psb && !pt_is_status(packet->type)) {
		clock->in_psb = false;
		if (packet->type != PT_PACKET_PSBEND && packet->type != PT_PACKET_OVF)
			clock->crystal.tied = false;
	}
	switch (packet->type) {
	case PT_PACKET_PSB:
		clock->in_psb = true;
		break;
	case PT_PACKET_FUP:
		if (!pt_clock_steady(clock))
			clock->tracing = true;
		clock->overflowed = false;
		break;
	case PT_PACKET_PGE:
	case PT_PACKET_PGD:
		pt_clock_tracing(clock, packet->type == PT_PACKET_PGE);
		break;
	case PT_PACKET_OVF:
		clock->tracing = false;
		clock->overflowed = true;
		break;
	case PT_PACKET_STOP:
	case PT_PACKET_BAD:
		clock->tracing = false;
		clock->crystal.tied = false;
		break;
	default:
		break;
	}
}

bool pt_clock_packet(struct pt_clock *clock, const struct pt_packet *packet, const u8 *rest,
		     size_t size, u8 item_size)
{
	bool reading = false;

	follow_state(clock, packet);
	switch (packet->type) {
	case PT_PACKET_TSC:
		take_tsc(clock, packet->payload);
		reading = true;
		break;
	case PT_PACKET_TMA:
		take_tma(clock, packet->payload, packet->detail);
		break;
	case PT_PACKET_MTC:
		reading = clock->crystal.tied;
		if (reading)
			pt_clock_mtc(clock, packet->payload);
		if (reading && clock->after_cyc) {
			struct pt_survey survey = pt_survey_start(clock);

			pt_clock_anchor(clock);
			pt_survey_finish(&survey, clock, rest, size, item_size);
		}
		break;
	case PT_PACKET_CYC:
		pt_clock_cyc(clock, packet->payload);
		reading = true;
		break;
	case PT_PACKET_CBR:
		take_cbr(clock, packet->payload);
		break;
	case PT_PACKET_OVF:
		reading = true;
		break;
	default:
		break;
	}
	clock->after_cyc = packet->type == PT_PACKET_CYC;
	return reading;
}
