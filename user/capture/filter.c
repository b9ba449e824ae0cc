// SPDX-License-Identifier: MIT
#include "capture/filter.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "capture/lookup.h"
#include "image/embedded.h"
#include "image/search.h"

#define BLANKS " \t\r\n"
#define GLOBAL 0
#define ONLY_ONE UINT64_MAX

/* A number, "*", or a symbol with perhaps a choice among its namesakes. */
struct bound {
	struct path text;
	u64 choice;
};

struct filter {
	struct path action, file;
	struct bound start, size;
};

static struct path take_word(const char **at, const char *stops)
{
	const char *start = *at + strspn(*at, BLANKS);

	*at = start + strcspn(start, stops);
	return path_printf("%.*s", (int)(*at - start), start);
}

static bool take_sign(const char **at, char sign)
{
	const char *next = *at + strspn(*at, BLANKS);

	if (*next == sign)
		*at = next + 1;
	return *next == sign;
}

static int take_bound(const char **at, struct bound *bound, struct error *err)
{
	struct path choice;

	*bound = (struct bound){ take_word(at, BLANKS ",/@#"), ONLY_ONE };
	if (!bound->text.text[0])
		return failure(err, EINVAL, "a symbol or a number is missing");
	if (!take_sign(at, '#'))
		return 0;
	choice = take_word(at, BLANKS ",/@");
	bound->choice = GLOBAL;
	return strcasecmp(choice.text, "g") ?
		       parse_count(choice.text, LOOKUP_MAX, &bound->choice, err) :
		       0;
}

/* ACTION START [/ SIZE] [@ FILE] */
static int take_filter(const char **at, struct filter *filter, struct error *err)
{
	const char *action = filter->action.text;
	int ret;

	*filter = (struct filter){ .action = take_word(at, BLANKS ",") };
	if (!strcmp(action, "start"))
		return failure(err, EINVAL,
			       "Intel PT has no start filter; use filter, or --trigger");
	if (strcmp(action, "filter") != 0 && strcmp(action, "stop") != 0 &&
	    strcmp(action, "tracestop") != 0)
		return failure(err, EINVAL,
			       "'%s' is not filter or stop, as in 'filter main @ ./program'",
			       action);
	ret = take_bound(at, &filter->start, err);
	if (!ret && take_sign(at, '/'))
		ret = take_bound(at, &filter->size, err);
	if (!ret && take_sign(at, '@'))
		filter->file = take_word(at, BLANKS ",");
	*at += strspn(*at, BLANKS ",");
	return ret;
}

static int find_symbol(const struct lookup *lookup, const struct bound *bound, struct extent *range,
		       struct error *err)
{
	struct near near = { .wanted = bound->text.text };
	struct matches found = lookup_find(lookup, &near);

	if (!found.nr)
		return lookup_failure(&near, lookup->path ?: "the kernel", err);
	for (size_t i = 0; i < found.nr; i++) {
		const struct symbol *symbol = found.at[i];

		if (bound->choice == i + 1 || (bound->choice == ONLY_ONE && found.nr == 1) ||
		    (bound->choice == GLOBAL && symbol->binding == STB_GLOBAL)) {
			*range = (struct extent){ symbol->start, symbol->end - symbol->start };
			return 0;
		}
	}
	error_set(err, "choose which '%s' is meant:", near.wanted);
	for (size_t i = 0; i < found.nr; i++)
		error_set(err, "%s '%s #%zu' at %#" PRIx64, err->text, near.wanted, i + 1,
			  found.at[i]->start);
	return -EINVAL;
}

static struct extent all_code(const struct binary *code)
{
	u64 start = UINT64_MAX, end = 0;
	size_t cursor = 0;
	GElf_Phdr segment;

	while (binary_next_segment(code, &cursor, &segment)) {
		if (segment.p_flags & PF_X) {
			start = MIN(start, segment.p_offset);
			end = MAX(end, segment.p_offset + segment.p_filesz);
		}
	}
	return (struct extent){ start, end - MIN(start, end) };
}

static bool is_symbol(const struct bound *bound)
{
	return bound->text.text[0] && !isdigit((u8)bound->text.text[0]);
}

static int find_range(const struct lookup *lookup, const struct filter *filter,
		      struct extent *range, struct error *err)
{
	struct extent last = {};
	int ret = 0;

	if (!strcmp(filter->start.text.text, "*") && lookup->path)
		*range = all_code(&lookup->code);
	else if (is_symbol(&filter->start))
		ret = find_symbol(lookup, &filter->start, range, err);
	else
		ret = parse_count(filter->start.text.text, UINT64_MAX, &range->offset, err);

	if (!ret && is_symbol(&filter->size)) {
		ret = find_symbol(lookup, &filter->size, &last, err);
		range->size =
			last.offset < range->offset ? 0 : last.offset + last.size - range->offset;
	} else if (!ret && filter->size.text.text[0]) {
		ret = parse_count(filter->size.text.text, UINT64_MAX, &range->size, err);
	}
	if (!ret && !range->size)
		return failure(err, EINVAL,
			       "the range at %s is empty; add / SIZE, or a later symbol",
			       filter->start.text.text);
	return ret;
}

static int open_code(const struct record_options *options, const struct filter *filter,
		     struct path *real, struct lookup *lookup, struct error *err)
{
	const char *file = filter->file.text;

	if (!*file && !options->event.kernel)
		return failure(
			err, EINVAL,
			"name the file, as in 'filter %s @ ./program', or trace the kernel with -e intel_pt//k",
			filter->start.text.text);
	if (!*file)
		return is_symbol(&filter->start) || is_symbol(&filter->size) ?
			       lookup_open_kernel(lookup, err) :
			       0;
	if (is_cpu_wide(options))
		return failure(err, EINVAL,
			       "a filter on a file needs a command, -p or -t, and not whole CPUs");
	if (!realpath(file, real->text))
		return failure(err, errno, "cannot find %s: %m", file);
	if (strpbrk(real->text, BLANKS ","))
		return failure(err, EINVAL,
			       "the kernel takes no blank or comma in '%s'; use a hard link",
			       real->text);
	return lookup_open(lookup, real->text, -1, err);
}

static int add_resolved(const struct record_options *options, const struct filter *filter,
			struct buffer *out, struct error *err)
{
	struct lookup lookup = {};
	struct extent range = {};
	struct path real = {};
	int ret = open_code(options, filter, &real, &lookup, err) ?:
			  find_range(&lookup, filter, &range, err);

	if (!ret)
		text_printf(out, "%s%s 0x%" PRIx64 "/0x%" PRIx64 "%s%s", out->nr ? "," : "",
			    strcmp(filter->action.text, "filter") ? "stop" : "filter", range.offset,
			    range.size, lookup.path ? "@" : "", real.text);
	lookup_close(&lookup);
	return ret ?: out->failed ? no_memory(err) : 0;
}

int filter_resolve(const struct record_options *options, u32 ranges, struct buffer *out,
		   struct error *err)
{
	const char *at = options->filter;
	struct filter filter;
	u32 count = 0;
	int ret;

	do {
		ret = take_filter(&at, &filter, err) ?: add_resolved(options, &filter, out, err);
		if (!ret && ++count > ranges)
			ret = failure(err, E2BIG, "this CPU takes at most %u", ranges);
	} while (!ret && *at);
	return ret ? failure(err, -ret, "--filter: %s", err->text) : 0;
}
