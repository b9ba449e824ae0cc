/* SPDX-License-Identifier: MIT */
/* The --time option: spans in seconds, or in shares of the recording. */
#ifndef PTCAP_DECODE_TIME_SPANS_H
#define PTCAP_DECODE_TIME_SPANS_H

#include "decode/decode.h"

/* Nanoseconds, both ends included. */
struct time_span {
	u64 first, last;
};

/* Sorted and apart. A zeroed list stands for all time; free(spans.at) releases it. */
typedef ARRAY(struct time_span) time_spans;

/*
 * "1.5,2 3,", "10%/2,10%/5", "0%-10%" or "25%". Shares are of @whole, and with @relative the
 * seconds count from its start.
 */
int time_spans_parse(const char *text, struct time_span whole, bool relative, time_spans *spans,
		     struct error *err);

/* What shares are shares of. False if the recording cannot say. */
bool time_span_of(const struct recording *recording, struct time_span *whole);

/* Whether @time is in a span, and in @until the first later time with another answer. */
bool time_spans_have(const time_spans *spans, u64 time, u64 *until);

/* One range that covers each span. NULL when memory is out. */
struct tsc_range *time_spans_tsc(const time_spans *spans, const struct recording *recording);

#endif
