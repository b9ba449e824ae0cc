// SPDX-License-Identifier: MIT
#include "output/subjects.h"

static int most_first(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;

	if (a->instructions != b->instructions)
		return a->instructions < b->instructions ? 1 : -1;
	return strcmp(a->place.dso_long, b->place.dso_long);
}

int subjects_find(const struct census *census, subject_list *subjects)
{
	size_t last = 0;

	for (u32 i = 0; i < census->nr_edges; i++) {
		const struct pt_edge *edge = &census->edges[i];
		struct place place = place_image_of(edge->from);

		if (!census->counts[i] || !place.image || !census_selects(census, edge->from))
			continue;
		/* Edges that are numbered together mostly lie together. */
		if (last == subjects->nr || subjects->at[last].place.image != place.image) {
			for (last = 0; last < subjects->nr; last++) {
				if (subjects->at[last].place.image == place.image)
					break;
			}
		}
		if (last == subjects->nr &&
		    !array_push(subjects, (struct subject){ .place = place }))
			return no_memory(census->err);
		subjects->at[last].instructions += census->counts[i] * edge->instructions;
	}
	if (!subjects->nr)
		return failure(census->err, ENODATA, "%s has no code that ran%s",
			       census->recording->name,
			       selection_has_code(census->selection) ||
					       selection_has_moments(census->selection) ?
				       " and is selected" :
				       "");
	qsort(subjects->at, subjects->nr, sizeof(struct subject), most_first);
	return 0;
}

bool subject_is_program(const struct subject *subject)
{
	const char *name = subject->place.dso_short, *suffix = strstr(name, ".so");

	return !subject->place.kernel && name[0] != '[' &&
	       !(suffix && (!suffix[3] || suffix[3] == '.'));
}

int subject_choose(const struct census *census, const struct image **image)
{
	bool named = selection_has_code(census->selection);
	const struct subject *best = NULL, *second = NULL;
	subject_list subjects = {};
	int ret = subjects_find(census, &subjects);

	for (size_t i = subjects.nr; !ret && i--;) {
		if (named || subject_is_program(&subjects.at[i])) {
			second = best;
			best = &subjects.at[i];
		}
	}
	if (!ret && !best)
		ret = failure(census->err, ENODATA,
			      "no program's own code ran; name a file with --dsos, such as %s",
			      subjects.at[0].place.dso_short);
	if (second)
		notice(census->recording->notices,
		       "the profile is of %s, which ran most; --dsos picks another, such as %s",
		       best->place.dso_long, second->place.dso_long);
	*image = best ? best->place.image : NULL;
	free(subjects.at);
	return ret;
}
