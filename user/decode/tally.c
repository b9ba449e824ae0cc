// SPDX-License-Identifier: MIT
#include "decode/tally.h"

/* Takes in those of the first @ticks before the edge at @position. Each flow counts from 0. */
static void read_clock(struct tally *tally, const struct pt_flow *flow, u32 position, size_t ticks,
		       bool resumes)
{
	if (tally->flow_data != flow->data || position < tally->position) {
		tally->pending |= tally->flow_end > tally->read;
		tally->read = tally->flow_start = tally->flow_end;
		tally->flow_data = flow->data;
		tally->tick = 0;
	}
	tally->position = position;
	if (flow->ticks.nr)
		tally->flow_end = tally->flow_start + flow->ticks.at[flow->ticks.nr - 1].cycles;
	for (; tally->tick < ticks; tally->tick++) {
		const struct pt_tick *tick = &flow->ticks.at[tally->tick];

		if (tick->edge > position)
			break;
		/* While code runs, a reading that counts no cycles says nothing about them. */
		tally->pending |= resumes || tally->flow_start + tick->cycles != tally->read;
		tally->read = tally->flow_start + tick->cycles;
	}
}

static void catch_up(struct tally *tally, bool reported)
{
	tally->approximate = tally->read;
	tally->fresh = tally->pending && reported;
	tally->pending = false;
	if (tally->fresh)
		tally->exact = tally->read;
}

void tally_edge(struct tally *tally, const struct slice *slice, u32 position,
		const struct pt_edge *edge, bool reported)
{
	tally->fresh = false;
	if (!edge->conditional && !edge->indirect && !(edge->flags & PT_TRACE_END))
		return;
	read_clock(tally, slice->flow, position, slice->flow->ticks.nr,
		   edge->flags & PT_TRACE_BEGIN);
	catch_up(tally, reported || edge->flags & PT_BRANCH);
}

void tally_event(struct tally *tally, const struct slice *slice)
{
	read_clock(tally, slice->flow, slice->begin, slice->event->ticks,
		   slice->event->type == PT_EVENT_PSB);
	catch_up(tally, true);
}
