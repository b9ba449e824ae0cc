// SPDX-License-Identifier: MIT
#include "decode/error_text.h"

#include <inttypes.h>

#include "base/size.h"

const char *pt_error_message(enum pt_error error)
{
	switch (error) {
	case PT_ERROR_BAD_PACKET:
		return "Bad packet";
	case PT_ERROR_NO_CODE:
		return "Failed to get instruction";
	case PT_ERROR_MISMATCH:
		return "Trace doesn't match instruction";
	case PT_ERROR_OVERFLOW:
		return "Overflow packet";
	case PT_ERROR_LOST:
		return "Lost trace data";
	case PT_ERROR_LOOP:
		return "Never-ending loop (refer perf config intel-pt.max-loops)";
	case PT_ERROR_EMULATED_PTWRITE:
		return "Broken emulated ptwrite";
	}
	return "Unknown error!";
}

void error_line(struct buffer *text, const struct recording *recording, const struct slice *slice)
{
	const struct sideband *record = slice->record;
	const struct pt_event *event = slice->event;
	u64 time = 0;

	if (record)
		time = record->time;
	else if (!recording->timeless)
		time = recording_time(recording, slice->mark->tsc);
	text_string(text, " instruction trace error type 1 time ");
	text_decimal(text, time / NSEC_PER_SEC, 0);
	if (time) {
		text_char(text, '.');
		text_digits(text, time % NSEC_PER_SEC, 9);
	}
	text_printf(text, " cpu %d pid %d tid %d ip %#" PRIx64 " code %u: %s\n",
		    record ? record->cpu : slice->stream->cpu,
		    record ? record->pid : slice->task->pid,
		    record ? record->tid : slice->task->tid, event->ip, (u32)event->payload,
		    pt_error_message(event->payload));
}
