// SPDX-License-Identifier: MIT
/* Progress, and the closing summary. */
#include <inttypes.h>
#include <time.h>

#include "cmd/decode_command.h"
#include "cmd/messages.h"
#include "decode/error_text.h"

#define PROGRESS_INTERVAL (200 * NSEC_PER_MSEC)
#define CAUSES_SHOWN 20

void show_progress(void *context, u64 done, u64 total)
{
	struct progress *progress = context;
	struct buffer line = {};
	struct timespec clock;
	u64 now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
	now = clock.tv_sec * NSEC_PER_SEC + clock.tv_nsec;
	if (now < progress->next)
		return;
	progress->next = now + PROGRESS_INTERVAL;
	text_string(&line, format_size(done).text);
	if (total >= done && total)
		text_printf(&line, " of %s (%.0f%%)", format_size(total).text,
			    100.0 * (double)done / (double)total);
	say_in_passing(text_terminated(&line));
	buffer_free(&line);
}

void report_notices(const struct notices *notices)
{
	for (size_t i = 0; i < notices->lines.nr; i++)
		say("%s", notices->lines.at[i]);
}

static const char *advice(enum pt_error error)
{
	switch (error) {
	case PT_ERROR_BAD_PACKET:
		return "the trace is damaged there";
	case PT_ERROR_MISMATCH:
		return "the code is not what ran: it was generated, patched or replaced";
	case PT_ERROR_OVERFLOW:
		return "the CPU could not keep up; record with lighter timing packets (cyc=0, a larger mtc_period)";
	case PT_ERROR_LOST:
		return "the ring was full; record with a larger -m, to a faster disk, or with --filter";
	case PT_ERROR_LOOP:
		return "if the code really jumps that often, raise it with --config intel-pt.max-loops=N";
	default:
		return "--itrace=d+e logs what led up to it";
	}
}

static int most_first(const void *a, const void *b)
{
	const struct trouble *left = a, *right = b;

	if (left->count != right->count)
		return left->count < right->count ? 1 : -1;
	if (left->error != right->error)
		return (int)left->error - (int)right->error;
	return strcmp(left->cause ? left->cause : "", right->cause ? right->cause : "");
}

static void report_troubles(const struct totals *totals)
{
	size_t count = totals->troubles.nr;

	if (count)
		qsort(totals->troubles.at, count, sizeof(struct trouble), most_first);
	while (count && !totals->troubles.at[count - 1].count)
		count--;
	for (size_t i = 0; i < MIN(count, CAUSES_SHOWN); i++) {
		const struct trouble *trouble = &totals->troubles.at[i];

		say("%" PRIu64 " x %s: %s", trouble->count, pt_error_message(trouble->error),
		    trouble->cause ? trouble->cause : advice(trouble->error));
	}
	if (count > CAUSES_SHOWN)
		say("and %zu rarer causes; --itrace=e lists every error", count - CAUSES_SHOWN);
}

/* Rounded down, so that a loss never reads as 100%. */
static double decoded_percent(const struct totals *totals)
{
	u64 skipped = MIN(totals->skipped_bytes, totals->trace_bytes);

	if (!totals->trace_bytes)
		return 0;
	return (double)(u64)((unsigned __int128)(totals->trace_bytes - skipped) * 1000 /
			     totals->trace_bytes) /
	       10;
}

bool report_totals(const struct recording *recording, const struct totals *totals)
{
	bool unreadable = totals->trace_bytes && totals->skipped_bytes >= totals->trace_bytes;
	bool whole = !totals->errors && !totals->gaps && !recording->records_lost &&
		     !recording->notices->damaged && !unreadable;
	struct buffer line = {};

	report_notices(recording->notices);
	report_troubles(totals);
	if (unreadable && !totals->errors)
		say("the trace has no PSB packet, which is where decoding can start");
	if (recording->records_lost)
		say("%" PRIu64
		    " sideband records were lost, so some code and threads may be unknown",
		    recording->records_lost);
	if (totals->guest_spans)
		say("%" PRIu64 " spans that ran in a guest were skipped", totals->guest_spans);
	text_printf(&line, "%s of trace", format_size(totals->trace_bytes).text);
	if (totals->instructions)
		add_count(&line, totals->instructions, "instruction");
	add_count(&line, totals->errors, "error");
	add_count(&line, totals->gaps, "gap");
	if (totals->skipped_bytes || !whole)
		text_printf(&line, "; %.1f%% of the trace was decoded, %" PRIu64 " bytes skipped",
			    decoded_percent(totals), totals->skipped_bytes);
	say("%s", text_terminated(&line));
	buffer_free(&line);
	return whole;
}
