// SPDX-License-Identifier: MIT
#include "decode/time_spans.h"

#include <ctype.h>
#include <math.h>

#include "base/size.h"

static bool take(const char **at, char wanted)
{
	*at += strspn(*at, " ");
	if (**at != wanted)
		return false;
	++*at;
	return true;
}

/* Leaves @time alone at an open end. */
static bool take_seconds(const char **at, u64 origin, u64 *time)
{
	u64 ns = 0, weight = NSEC_PER_SEC;

	*at += strspn(*at, " ");
	if (!isdigit((u8) * *at) && **at != '.')
		return true;
	for (; isdigit((u8) * *at); ++*at) {
		if (ns > UINT64_MAX / 20)
			return false;
		ns = 10 * ns + (**at - '0') * NSEC_PER_SEC;
	}
	if (**at == '.') {
		for (++*at; isdigit((u8) * *at); ++*at) {
			weight /= 10;
			ns += (**at - '0') * weight;
		}
	}
	return weight && !__builtin_add_overflow(origin, ns, time);
}

static bool take_interval(const char **at, u64 origin, struct time_span *span)
{
	*span = (struct time_span){ 0, UINT64_MAX };
	if (!take_seconds(at, origin, &span->first) || !take(at, ',') ||
	    !take_seconds(at, origin, &span->last))
		return false;
	if (!span->last)
		span->last = UINT64_MAX;
	return !**at || **at == ' ';
}

static bool take_percent(const char **at, double *share)
{
	const char *start = *at;
	char *end;

	*share = strtod(start, &end) / 100;
	*at = end;
	return end != start && take(at, '%');
}

static bool take_share(const char **at, struct time_span whole, struct time_span *span)
{
	double from = 0, to, length = (double)(whole.last - whole.first);

	if (!take_percent(at, &to))
		return false;
	if (take(at, '-')) {
		from = to;
		if (!take_percent(at, &to))
			return false;
	} else if (take(at, '/')) {
		char *end;
		double nth = (double)strtol(*at, &end, 10);

		*at = end;
		from = to * (nth - 1);
		to *= nth;
	}
	if (!(from >= 0 && from <= to && to <= 1 + 1e-9) || length >= 0x1p63)
		return false;
	span->first = whole.first + (u64)round(from * length);
	span->last = whole.first + (u64)round(to * length);
	/* Neighbouring shares have no moment in common. */
	if (span->last > span->first && span->last < whole.last)
		span->last--;
	return take(at, ',') || !**at;
}

static int by_start(const void *a, const void *b)
{
	u64 left = ((const struct time_span *)a)->first;
	u64 right = ((const struct time_span *)b)->first;

	return COMPARE(left, right);
}

int time_spans_parse(const char *text, struct time_span whole, bool relative, time_spans *spans,
		     struct error *err)
{
	bool shares = strchr(text, '%');
	const char *at = text;
	size_t kept = 1;

	do {
		struct time_span span;

		if (shares ? !take_share(&at, whole, &span) :
			     !take_interval(&at, relative ? whole.first : 0, &span))
			return failure(err, EINVAL,
				       "'%s' is not like START,END in seconds, 10%%/2 or 0%%-10%%",
				       text);
		if (span.last < span.first)
			return failure(err, EINVAL, "'%s' ends before it starts", text);
		if (!array_push(spans, span))
			return no_memory(err);
		at += strspn(at, " ");
	} while (*at);

	qsort(spans->at, spans->nr, sizeof(*spans->at), by_start);
	for (size_t i = 1; i < spans->nr; i++) {
		struct time_span *last = &spans->at[kept - 1];

		if (spans->at[i].first <= last->last || spans->at[i].first - 1 == last->last)
			last->last = MAX(last->last, spans->at[i].last);
		else
			spans->at[kept++] = spans->at[i];
	}
	spans->nr = kept;
	return 0;
}

bool time_span_of(const struct recording *recording, struct time_span *whole)
{
	struct reader reader = reader_of(recording->file->features[FEATURE_SAMPLE_TIME]);

	whole->first = read_u64(&reader);
	whole->last = read_u64(&reader);
	if (whole->first < whole->last)
		return true;
	/* perf notes the times of samples only, and most traces have none. */
	*whole = (struct time_span){ UINT64_MAX, 0 };
	for (size_t i = 0; recording->ended && i < recording->sideband.nr; i++) {
		u64 time = recording->sideband.at[i].time;

		if (time) {
			whole->first = MIN(whole->first, time);
			whole->last = MAX(whole->last, time);
		}
	}
	return whole->first < whole->last;
}

bool time_spans_have(const time_spans *spans, u64 time, u64 *until)
{
	*until = UINT64_MAX;
	for (size_t i = 0; i < spans->nr; i++) {
		const struct time_span *span = &spans->at[i];

		if (time < span->first) {
			*until = span->first;
			return false;
		}
		if (time <= span->last) {
			*until = span->last + (span->last != UINT64_MAX);
			return true;
		}
	}
	return !spans->nr;
}

/* The first TSC value whose time is at least @time. */
static u64 first_tsc(const struct recording *recording, u64 time)
{
	/* A tick can last several nanoseconds, and times must not wrap. */
	u64 low = 0,
	    high = (1ULL << 62) / (((u64)recording->clock.mult >> recording->clock.shift) + 1);

	/* The clock's zero is usually negative, and the times near it with it. */
	while (low < high) {
		u64 middle = low + (high - low) / 2;

		if ((s64)recording_time(recording, middle) < (s64)MIN(time, INT64_MAX))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct tsc_range *time_spans_tsc(const time_spans *spans, const struct recording *recording)
{
	struct tsc_range *ranges = calloc(spans->nr + 1, sizeof(*ranges));

	for (size_t i = 0; ranges && i < spans->nr; i++) {
		u64 last = spans->at[i].last;

		ranges[i].first = first_tsc(recording, spans->at[i].first);
		ranges[i].last = last == UINT64_MAX ? TSC_NEVER : first_tsc(recording, last + 1);
	}
	return ranges;
}
