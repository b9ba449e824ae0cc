// SPDX-License-Identifier: MIT
#include "decode/troubles.h"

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

int troubles_add(struct totals *totals, struct slice *slice)
{
	enum pt_error error = slice->event->payload;
	bool no_code = error == PT_ERROR_NO_CODE;
	struct trouble *trouble;
	struct error cause;

	if (no_code)
		cause = view_explain(slice->view, slice->event->ip);
	trouble = find(totals, error, no_code ? cause.text : NULL);
	if (!trouble)
		return -ENOMEM;
	trouble->count++;
	if (error == PT_ERROR_OVERFLOW || error == PT_ERROR_LOST)
		totals->gaps++;
	else
		totals->errors++;
	slice->repeated = trouble->cause && trouble->count > REPORTS_PER_FILE &&
			  file_is_missing(slice->view, slice->event->ip);
	slice->last_report = trouble->cause && trouble->count == REPORTS_PER_FILE &&
			     file_is_missing(slice->view, slice->event->ip);
	return 0;
}

void totals_free(struct totals *totals)
{
	for (size_t i = 0; i < totals->troubles.nr; i++)
		free(totals->troubles.at[i].cause);
	free(totals->troubles.at);
}
