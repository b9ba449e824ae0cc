// SPDX-License-Identifier: MIT
#include "decode/switches.h"

static bool announces_switch(const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SAMPLE || (record->type == PERF_RECORD_SWITCH_CPU_WIDE &&
						      record->misc & PERF_RECORD_MISC_SWITCH_OUT);
}

void switches_record(struct switches *switches, const struct sideband *record)
{
	bool tracing = switches->state == SWITCH_UNKNOWN || switches->state == SWITCH_TRACING;
	bool announces = announces_switch(record->record);

	if (announces && tracing) {
		switches->next = record->current;
		switches->state = SWITCH_AWAITS_JUMP;
		return;
	}
	switches->current = record->current;
	switches->next = NULL;
	if (switches->state == SWITCH_AWAITS_RECORD ||
	    (switches->state == SWITCH_AWAITS_JUMP && !announces))
		switches->state = SWITCH_TRACING;
}

void switches_point(struct switches *switches, enum pt_switch_point point)
{
	if (point == PT_SWITCH_TRACE_END) {
		switches->state = SWITCH_NOT_TRACING;
	} else if (point == PT_SWITCH_TRACE_BEGIN) {
		if (switches->state == SWITCH_NOT_TRACING)
			switches->state = SWITCH_UNKNOWN;
	} else if (switches->state == SWITCH_TRACING) {
		switches->state = SWITCH_AWAITS_RECORD;
	} else {
		switches->current = switches->next ?: switches->current;
		switches->next = NULL;
		switches->state = SWITCH_TRACING;
	}
}
