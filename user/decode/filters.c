// SPDX-License-Identifier: MIT
#include "decode/filters.h"

#include <errno.h>

#include "image/place.h"

/* Each is "filter|start|stop|tracestop 0xSTART[/0xSIZE][@PATH]", with commas between. */
int filters_parse(struct filters *filters, const char *text)
{
	char *rest = filters->text = strdup(text), *item;

	if (!rest)
		return -ENOMEM;
	while ((item = strsep(&rest, ","))) {
		char *range = item + strspn(item, " "), *action = strsep(&range, " ");
		struct filter filter = { .stops = strstr(action, "stop") };

		if (!range)
			continue;
		filter.start = strtoull(range, &range, 0);
		if (*range == '/')
			filter.size = strtoull(range + 1, &range, 0);
		if (*range == '@')
			filter.path = range + 1;
		if (!array_push(&filters->ranges, filter))
			return -ENOMEM;
	}
	return 0;
}

void filters_free(struct filters *filters)
{
	free(filters->ranges.at);
	free(filters->text);
}

static bool holds(const struct filter *filter, const struct place *place, u64 address)
{
	if (!filter->path)
		return address - filter->start < filter->size;
	return place->image && !strcmp(filter->path, place->dso_long) &&
	       place->address - filter->start < filter->size;
}

bool filters_exclude(const void *context, const struct space *space, u64 address)
{
	const struct filters *filters = context;
	struct place place = place_image_of(space->locate(space, address));
	bool limited = false, inside = false;

	for (size_t i = 0; i < filters->ranges.nr; i++) {
		const struct filter *filter = &filters->ranges.at[i];
		bool held = holds(filter, &place, address);

		if (filter->stops && held)
			return true;
		limited |= !filter->stops;
		inside |= held;
	}
	return limited && !inside;
}
