// SPDX-License-Identifier: MIT
#include "decode/troubles.h"

#include "pt/sync.h"

/* Past this many causes, the rest are only told apart by their error. */
#define MAX_CAUSES 256

/* perf prints this many errors for a file that it cannot open. */
#define REPORTS_PER_FILE 2

static struct trouble *find(struct totals *totals, enum pt_error error, const char *cause)
{
	struct trouble added = { .error = error };

	for (size_t i = 0; i < totals->troubles.nr; i++) {
		struct trouble *trouble = &totals->troubles.at[i];

		if (trouble->error == error && !strcmp(trouble->cause ?: "", cause ?: ""))
			return trouble;
	}
	if (cause && totals->troubles.nr >= MAX_CAUSES)
		return find(totals, error, NULL);
	if (!array_reserve(&totals->troubles, 1) || (cause && !(added.cause = strdup(cause))))
		return NULL;
	totals->troubles.at[totals->troubles.nr] = added;
	return &totals->troubles.at[totals->troubles.nr++];
}

static bool file_is_missing(const struct view *view, u64 address)
{
	struct place place = place_image_of(view_locate(view, address));
	u8 byte;

	if (!place.image || space_read(&view->space, address, &byte, 1))
		return false;
	/* The kernel has a file only if a kcore or a vmlinux was found. */
	if (place.kernel)
		return place_long_name(&place) == place.dso_long;
	return place.dso_long[0] == '/' && place.dso_long[1] != '/';
}

/* When the stream, which may be NULL, goes on after a loss at @tsc. */
static u64 end_of_loss(const struct stream *stream, u64 tsc)
{
	size_t count = stream ? stream->pieces.nr : 0, first = 0;

	for (size_t end = count; first < end;) {
		size_t middle = (first + end) / 2;

		if (stream->pieces.at[middle].reference < tsc)
			first = middle + 1;
		else
			end = middle;
	}
	for (size_t i = first; i < count; i++) {
		const struct piece *piece = &stream->pieces.at[i];
		size_t offset;
		struct pt_psb psb;
		u64 start;

		if (piece->continues)
			continue;
		offset = pt_next_psb(piece->data, piece->size, 0);
		psb = offset < piece->size ? pt_read_psb(piece->data, piece->size, offset) :
					     (struct pt_psb){};
		start = psb.has_tsc ? pt_full_tsc(psb.tsc, piece->reference) : piece->reference;
		if (start >= tsc)
			return start;
	}
	return TSC_NEVER;
}

/* A range's last TSC is the first after its time. */
static enum reach reach_of(const struct decode_options *options, const struct slice *slice)
{
	u64 tsc = slice->record ? slice->record->tsc : slice->mark->tsc;

	if (decode_meets(options, tsc + 1, tsc))
		return REACH_WITHIN;
	if (slice->record && decode_meets(options, tsc + 1, TSC_NEVER) &&
	    decode_meets(options, tsc + 1, end_of_loss(slice->stream, tsc)))
		return REACH_INTO;
	return REACH_NONE;
}

int troubles_add(struct totals *totals, const struct decode_options *options, struct slice *slice)
{
	enum pt_error error = slice->event->payload;
	bool no_code = error == PT_ERROR_NO_CODE, wanted;
	struct trouble *trouble;
	struct error cause;

	if (no_code)
		cause = view_explain(slice->view, slice->event->ip);
	trouble = find(totals, error, no_code ? cause.text : NULL);
	if (!trouble)
		return -ENOMEM;
	slice->reach = reach_of(options, slice);
	wanted = slice->reach != REACH_NONE;
	trouble->met++;
	trouble->count += wanted;
	if (pt_error_is_gap(error))
		totals->gaps += wanted;
	else
		totals->errors += wanted;
	slice->repeated = trouble->cause && trouble->met > REPORTS_PER_FILE &&
			  file_is_missing(slice->view, slice->event->ip);
	slice->last_report = trouble->cause && trouble->met == REPORTS_PER_FILE &&
			     file_is_missing(slice->view, slice->event->ip);
	return 0;
}

void totals_free(struct totals *totals)
{
	for (size_t i = 0; i < totals->troubles.nr; i++)
		free(totals->troubles.at[i].cause);
	free(totals->troubles.at);
}
