// SPDX-License-Identifier: MIT
/* --format=lcov: a tracefile, with a record for each source file of each binary. */
#include <inttypes.h>

#include "output/counts.h"
#include "output/coverage.h"

/* The names of a type's two totals: what there is, and how much of it ran. */
static const char *const total_names[][2] = {
	[COVERED_FUNCTION] = { "FNF", "FNH" },
	[COVERED_BRANCH] = { "BRF", "BRH" },
	[COVERED_LINE] = { "LF", "LH" },
};

/* A comma would end the field. */
static void print_name(struct buffer *text, const char *name)
{
	size_t start = text->nr;

	text_escaped(text, name);
	for (size_t i = start; i < text->nr; i++) {
		if (text->chars[i] == ',')
			text->chars[i] = ';';
	}
	text_char(text, '\n');
}

static void print_field(struct buffer *text, const char *before, u64 value, char after)
{
	text_string(text, before);
	text_decimal(text, value, 0);
	text_char(text, after);
}

/* As in gcc's files, way 0 falls through, and a dash says that the branch was never reached. */
static void print_branch(struct buffer *text, const struct covered *branch, u32 nth)
{
	for (int way = 0; way < 2; way++) {
		print_field(text, "BRDA:", branch->line, ',');
		print_field(text, "", nth, ',');
		print_field(text, "", way, ',');
		if (branch->count || branch->taken)
			print_field(text, "", way ? branch->taken : branch->count, '\n');
		else
			text_string(text, "-\n");
	}
}

/* Everything from @first to @end is of one file and one type. */
static void print_section(struct buffer *text, const struct covered *first,
			  const struct covered *end)
{
	u64 found = 0, hit = 0;
	u32 nth = 0;

	for (const struct covered *at = first; at < end && at->name; at++) {
		print_field(text, "FN:", at->line, ',');
		print_name(text, at->name);
	}
	for (const struct covered *at = first; at < end; at++) {
		found += at->type == COVERED_BRANCH ? 2 : 1;
		hit += !!at->count + !!at->taken;
		nth = at > first && at[-1].line == at->line ? nth + 1 : 0;
		if (at->name) {
			print_field(text, "FNDA:", at->count, ',');
			print_name(text, at->name);
		} else if (at->type == COVERED_BRANCH) {
			print_branch(text, at, nth);
		} else {
			print_field(text, "DA:", at->line, ',');
			print_field(text, "", at->count, '\n');
		}
	}
	text_printf(text, "%s:%" PRIu64 "\n%s:%" PRIu64 "\n", total_names[first->type][0], found,
		    total_names[first->type][1], hit);
}

static int print_files(struct census *census, const coverage *covered)
{
	const struct covered *at = covered->at, *end = at + covered->nr;
	int ret = 0;

	while (at < end && !ret) {
		const char *path = at->path;

		text_string(&census->text, "TN:\nSF:");
		text_escaped(&census->text, path);
		text_char(&census->text, '\n');
		while (at < end && !strcmp(at->path, path)) {
			const struct covered *first = at;

			while (at < end && at->type == first->type && !strcmp(at->path, path))
				at++;
			print_section(&census->text, first, at);
		}
		text_string(&census->text, "end_of_record\n");
		ret = census_flush(census);
	}
	return ret;
}

/* Their sources are rarely at hand, and genhtml stops at the first that it cannot read. */
static bool is_of_system(const struct subject *subject)
{
	const char *path = subject->place.dso_long;

	return !subject_is_program(subject) &&
	       (subject->place.kernel || path[0] == '[' || !strncmp(path, "/lib", strlen("/lib")) ||
		!strncmp(path, "/usr/lib", strlen("/usr/lib")));
}

static int print(struct census *census)
{
	const struct subject *bare = NULL;
	subject_list subjects = {};
	int ret = subjects_find(census, &subjects);
	bool any = false;

	census_warn(census, "# ", "");
	for (size_t i = 0; i < subjects.nr && !ret; i++) {
		coverage covered = {};

		if (!selection_has_code(census->selection) && is_of_system(&subjects.at[i]))
			continue;
		ret = coverage_of(census, &subjects.at[i], &covered);
		if (!ret && covered.nr)
			ret = print_files(census, &covered);
		else if (!bare)
			bare = &subjects.at[i];
		any |= covered.nr;
		free(covered.at);
	}
	if (!ret && !any && bare)
		ret = failure(census->err, ENODATA, "%s has no debug information; build it with -g",
			      bare->place.dso_long);
	else if (!ret && !any)
		ret = failure(census->err, ENODATA,
			      "only the system's code ran; name a file with --dsos, such as %s",
			      subjects.at[0].place.dso_short);
	else if (bare)
		notice(census->recording->notices,
		       "files without debug information are left out, such as %s",
		       bare->place.dso_long);
	free(subjects.at);
	return ret;
}

const struct census_format lcov_format = { .edges = PT_ANY_EDGE,
					   .needs_walk = true,
					   .print = print };
