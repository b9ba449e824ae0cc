// SPDX-License-Identifier: MIT
#include "base/size.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define BLANKS " \t\r\n"

struct unit {
	const char *names; /* separated by spaces */
	u64 scale;
};

struct dimension {
	const char *what, *examples;
	const struct unit *units; /* ends in an empty one */
};

static const struct unit size_units[] = {
	{ "b byte bytes", 1 }, { "k kb kib", KIB },	 { "m mb mib", MIB },
	{ "g gb gib", GIB },   { "t tb tib", GIB *KIB }, {},
};

static const struct unit time_units[] = {
	{ "ns", 1 },
	{ "us \u00b5s \u03bcs", NSEC_PER_USEC },
	{ "ms", NSEC_PER_MSEC },
	{ "s sec", NSEC_PER_SEC },
	{ "m min", 60 * NSEC_PER_SEC },
	{ "h", 3600 * NSEC_PER_SEC },
	{ "d", 86400 * NSEC_PER_SEC },
	{},
};

static const struct dimension sizes = { "size", "512K, 2M or 1G", size_units };
static const struct dimension times = { "duration", "100us, 5ms or 2s", time_units };

static bool is_blank(const char *text)
{
	return !text[strspn(text, BLANKS)];
}

static u64 unit_scale(const struct unit *unit, const char *text)
{
	size_t length = strcspn(text, BLANKS);

	if (!is_blank(text + length))
		return 0;
	for (; unit->names; unit++) {
		for (const char *name = unit->names; *name; name += strspn(name, " ")) {
			size_t name_length = strcspn(name, " ");

			if (name_length == length && !strncasecmp(name, text, length))
				return unit->scale;
			name += name_length;
		}
	}
	return 0;
}

/* Works in integers, so that "0.1s" is exact. A remainder rounds up. */
static int parse_quantity(const struct dimension *dim, const char *text, u64 bare, u64 *value,
			  struct error *err)
{
	const char *at = text + strspn(text, BLANKS);
	unsigned __int128 digits = 0, divisor = 1;
	bool point = false, any = false;
	u64 scale;

	for (; isdigit((u8)*at) || (*at == '.' && !point); at++) {
		if (*at == '.') {
			point = true;
			continue;
		}
		any = true;
		digits = digits * 10 + (*at - '0');
		divisor *= point ? 10 : 1;
		if (digits > UINT64_MAX || divisor > UINT64_MAX)
			return failure(err, ERANGE, "'%s' has too many digits", text);
	}
	at += strspn(at, BLANKS);
	scale = *at ? unit_scale(dim->units, at) : bare;
	if (!any || !scale)
		return failure(err, EINVAL, "'%s' is not a %s such as %s", text, dim->what,
			       dim->examples);
	digits = (digits * scale + divisor - 1) / divisor;
	if (digits > INT64_MAX)
		return failure(err, ERANGE, "'%s' is too large a %s", text, dim->what);
	*value = digits;
	return 0;
}

int parse_size(const char *text, u64 bare, u64 *bytes, struct error *err)
{
	return parse_quantity(&sizes, text, bare, bytes, err);
}

int parse_duration(const char *text, u64 bare, u64 *ns, struct error *err)
{
	return parse_quantity(&times, text, bare, ns, err);
}

int parse_count(const char *text, u64 max, u64 *count, struct error *err)
{
	const char *at = text + strspn(text, BLANKS);
	char *end;
	u64 value;

	errno = 0;
	value = strtoull(at, &end, strncasecmp(at, "0x", 2) ? 10 : 16);
	if (!isdigit((u8)*at) || !is_blank(end))
		return failure(err, EINVAL, "'%s' is not a whole number", text);
	if (errno || value > max)
		return failure(err, ERANGE, "'%s' is more than %" PRIu64, text, max);
	*count = value;
	return 0;
}

static bool take_id(const char **at, u32 *id)
{
	char *end;
	u64 value;

	if (!isdigit((u8)(*at)[0]))
		return false;
	value = strtoull(*at, &end, 10);
	*at = end;
	*id = value;
	return value <= INT32_MAX;
}

static bool take_range(const char **at, struct id_range *range)
{
	if (!take_id(at, &range->first))
		return false;
	range->last = range->first;
	if (**at != '-')
		return true;
	++*at;
	return take_id(at, &range->last) && range->first <= range->last;
}

static int by_first(const void *a, const void *b)
{
	const struct id_range *left = a, *right = b;

	return COMPARE(left->first, right->first);
}

static void merge_ranges(id_list *list)
{
	size_t kept = 0;

	qsort(list->at, list->nr, sizeof(*list->at), by_first);
	for (size_t i = 1; i < list->nr; i++) {
		if (list->at[i].first <= list->at[kept].last + 1)
			list->at[kept].last = MAX(list->at[kept].last, list->at[i].last);
		else
			list->at[++kept] = list->at[i];
	}
	list->nr = kept + 1;
}

int parse_id_list(const char *text, id_list *list, struct error *err)
{
	const char *at = text + strspn(text, "," BLANKS);
	struct id_range range;

	do {
		if (!take_range(&at, &range))
			return failure(err, EINVAL, "'%s' is not a list such as 0,2-3", text);
		if (!array_push(list, range))
			return no_memory(err);
		at += strspn(at, "," BLANKS);
	} while (*at);
	merge_ranges(list);
	return 0;
}

bool id_list_has(const id_list *list, u32 id)
{
	for (size_t i = 0; i < list->nr && list->at[i].first <= id; i++)
		if (id <= list->at[i].last)
			return true;
	return false;
}

u64 id_list_count(const id_list *list)
{
	u64 count = 0;

	for (size_t i = 0; i < list->nr; i++)
		count += list->at[i].last - list->at[i].first + 1ULL;
	return count;
}

static struct quantity format_quantity(u64 value, double step, int decimals,
				       const char *const names[4])
{
	struct quantity out;
	double scaled = (double)value;
	int unit = 0;

	for (; unit < 3 && scaled >= step; unit++)
		scaled /= step;
	snprintf(out.text, sizeof(out.text), "%.*f %s", unit ? decimals : 0, scaled, names[unit]);
	return out;
}

struct quantity format_size(u64 bytes)
{
	return format_quantity(bytes, 1024, 1, (const char *[]){ "B", "KiB", "MiB", "GiB" });
}

struct quantity format_duration(u64 ns)
{
	return format_quantity(ns, 1000, 2, (const char *[]){ "ns", "us", "ms", "s" });
}
