// SPDX-License-Identifier: MIT
#include "capture/terms.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"
#include "perfdata/format.h"

#define PT_PMU "intel_pt"
#define PREFERRED_PERIOD 3

enum {
	EAX,
	EBX
};

/* The bits of subleaf 0's EBX. */
enum capability {
	CAP_ALWAYS = 0,
	CAP_PSB_CYC = 1 << 1,
	CAP_MTC = 1 << 3,
	CAP_PTWRITE = 1 << 4,
	CAP_POWER = 1 << 5,
	CAP_EVENT = 1 << 7,
	CAP_NOTNT = 1 << 8,
};

static const struct term {
	const char *name;
	u64 mask;
	enum capability needs;
} terms[] = {
	{ "pt", PT_CONFIG_PT, CAP_ALWAYS },
	{ "cyc", PT_CONFIG_CYC, CAP_PSB_CYC },
	{ "pwr_evt", PT_CONFIG_PWR_EVT, CAP_POWER },
	{ "fup_on_ptw", PT_CONFIG_FUP_ON_PTW, CAP_PTWRITE },
	{ "mtc", PT_CONFIG_MTC, CAP_MTC },
	{ "tsc", PT_CONFIG_TSC, CAP_ALWAYS },
	{ "noretcomp", PT_CONFIG_NORETCOMP, CAP_ALWAYS },
	{ "ptw", PT_CONFIG_PTW, CAP_PTWRITE },
	{ "branch", PT_CONFIG_BRANCH, CAP_ALWAYS },
	{ "mtc_period", PT_CONFIG_MTC_PERIOD, CAP_MTC },
	{ "cyc_thresh", PT_CONFIG_CYC_THRESH, CAP_PSB_CYC },
	{ "psb_period", PT_CONFIG_PSB_PERIOD, CAP_PSB_CYC },
	{ "event", PT_CONFIG_EVENT, CAP_EVENT },
	{ "notnt", PT_CONFIG_NOTNT, CAP_NOTNT },
	{ "config", UINT64_MAX, CAP_ALWAYS },
};

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && end[-1] == ' ')
		*--end = 0;
	return text + strspn(text, " ");
}

static int unknown_term(const char *name, struct error *err)
{
	struct buffer known = {};

	for (size_t i = 0; i < ARRAY_SIZE(terms); i++)
		text_printf(&known, " %s", terms[i].name);
	error_set(err, PT_PMU " has no term '%s'; it has%s", name,
		  known.failed ? " others" : (char *)known.at);
	buffer_free(&known);
	return -EINVAL;
}

static int parse_term(char *text, struct pt_event *event, struct error *err)
{
	const char *name = trim(strsep(&text, "="));
	u64 value = 1;

	for (const struct term *term = terms; term < terms + ARRAY_SIZE(terms); term++) {
		int shift = __builtin_ctzll(term->mask);

		if (strcmp(term->name, name) != 0)
			continue;
		if (text && parse_count(text, term->mask >> shift, &value, err))
			return failure(err, EINVAL, "%s: %s", name, err->text);
		event->given |= term->mask;
		event->config = (event->config & ~term->mask) | value << shift;
		return 0;
	}
	return unknown_term(name, err);
}

static int parse_pt(char *list, const char *modifiers, struct pt_event *event, struct error *err)
{
	if (modifiers[strspn(modifiers, "uk")])
		return failure(err, EINVAL, "'%s' is not u (user), k (kernel) or uk", modifiers);
	event->user = !*modifiers || strchr(modifiers, 'u');
	event->kernel = !*modifiers || strchr(modifiers, 'k');
	while (list) {
		char *term = trim(strsep(&list, ","));
		int ret = *term ? parse_term(term, event, err) : 0;

		if (ret)
			return ret;
	}
	return 0;
}

static int parse_tracepoint(const char *glob, char *list, struct record_options *options,
			    struct error *err)
{
	struct tracepoint_pattern pattern = { .limit = NEVER };

	if (list && *list) {
		if (strcmp(trim(strsep(&list, "=")), "nr") != 0 || !list)
			return failure(err, EINVAL, "the only term of a tracepoint is nr=COUNT");
		if (parse_count(list, INT64_MAX, &pattern.limit, err))
			return failure(err, EINVAL, "nr: %s", err->text);
	}
	if (!array_reserve(&options->tracepoints, 1))
		return no_memory(err);
	pattern.glob = strdup(glob);
	if (!pattern.glob)
		return no_memory(err);
	options->tracepoints.at[options->tracepoints.nr++] = pattern;
	return 0;
}

/* NAME, NAME/TERMS/MODIFIERS or intel_pt:MODIFIERS. Cuts @text up. */
static int parse_event(char *text, const char *typed, struct record_options *options,
		       struct error *err)
{
	char *name = trim(strsep(&text, "/")), *list = strsep(&text, "/");

	if (list && !text)
		return failure(err, EINVAL, "'%s' lacks its closing /, as in " DEFAULT_EVENT,
			       typed);
	if (!list && !strncmp(name, PT_PMU ":", sizeof(PT_PMU))) {
		text = name;
		strsep(&text, ":");
	}
	if (!strcmp(name, PT_PMU)) {
		if (options->event.name)
			return failure(err, EINVAL, "there can be only one " PT_PMU " event");
		options->event.name = strdup(typed);
		if (!options->event.name)
			return no_memory(err);
		return parse_pt(list, text ? trim(text) : "", &options->event, err);
	}
	if (!strchr(name, ':') || (text && *trim(text)))
		return failure(err, EINVAL,
			       "'%s' is neither " PT_PMU
			       "/TERMS/ nor a tracepoint such as sched:sched_switch",
			       typed);
	return parse_tracepoint(name, list, options, err);
}

/* Commas separate events, except between slashes. */
static size_t event_length(const char *text)
{
	bool in_terms = false;
	size_t length = 0;

	for (; text[length] && (in_terms || text[length] != ','); length++)
		in_terms ^= text[length] == '/';
	return length;
}

int terms_parse(const char *text, struct record_options *options, struct error *err)
{
	int ret;

	do {
		size_t length = event_length(text);
		char *typed = strndup(text, length), *copy = strndup(text, length);

		ret = typed && copy ? parse_event(copy, trim(typed), options, err) : no_memory(err);
		free(typed);
		free(copy);
		text += length;
	} while (!ret && *text++);
	return ret;
}

/* A bit for each value that the CPU accepts in the field @mask. */
static u32 valid_values(const struct pt_leaf *leaf, u64 mask)
{
	if (mask == PT_CONFIG_MTC_PERIOD)
		return leaf->regs[1][EAX] >> 16;
	if (mask == PT_CONFIG_CYC_THRESH)
		return leaf->regs[1][EBX] & 0xffff;
	if (mask == PT_CONFIG_PSB_PERIOD)
		return leaf->regs[1][EBX] >> 16;
	return 0x3;
}

/* The preferred value, else the nearest below it, else the nearest above. */
static u64 default_period(const struct pt_leaf *leaf, u64 mask)
{
	u32 valid = valid_values(leaf, mask), low = valid & ((2U << PREFERRED_PERIOD) - 1);
	u64 value = 0;

	if (valid)
		value = low ? 31 - __builtin_clz(low) : __builtin_ctz(valid);
	return value << __builtin_ctzll(mask);
}

static u64 default_config(const struct pt_leaf *leaf)
{
	u64 config = PT_CONFIG_PT | PT_CONFIG_TSC | PT_CONFIG_BRANCH;

	if (leaf->regs[0][EBX] & CAP_MTC)
		config |= PT_CONFIG_MTC | default_period(leaf, PT_CONFIG_MTC_PERIOD);
	if (leaf->regs[0][EBX] & CAP_PSB_CYC)
		config |= default_period(leaf, PT_CONFIG_PSB_PERIOD);
	return config;
}

static int invalid_value(const struct term *term, u32 valid, struct error *err)
{
	error_set(err, "Invalid %s for " PT_PMU ". Valid values are:", term->name);
	for (char separator = ' '; valid; separator = ',') {
		int first = __builtin_ctz(valid), length = __builtin_ctz(~(valid >> first));

		error_set(err, "%s%c%d", err->text, separator, first);
		if (length > 1)
			error_set(err, "%s-%d", err->text, first + length - 1);
		valid &= ~0U << (first + length);
	}
	return -EINVAL;
}

int terms_resolve(const struct pt_event *event, const struct pt_leaf *leaf, u64 *config,
		  struct error *err)
{
	u64 unknown;

	*config = (default_config(leaf) & ~event->given) | event->config;
	/* Without pt, branches are traced anyway, and the drivers refuse to be told so. */
	if (!(*config & PT_CONFIG_PT))
		*config &= ~PT_CONFIG_BRANCH;
	unknown = *config;
	for (const struct term *term = terms; term->mask != UINT64_MAX; term++) {
		u64 value = (*config & term->mask) >> __builtin_ctzll(term->mask);
		u32 valid = valid_values(leaf, term->mask);
		bool in_use =
			value || (term->mask == PT_CONFIG_MTC_PERIOD && *config & PT_CONFIG_MTC);

		unknown &= ~term->mask;
		if (in_use && term->needs & ~leaf->regs[0][EBX])
			return failure(err, EOPNOTSUPP,
				       "this CPU's PT has no %s; leave the term out", term->name);
		if (in_use && !(valid >> value & 1))
			return invalid_value(term, valid, err);
	}
	if (unknown)
		return failure(err, EINVAL, "config has bits that no term sets: %#" PRIx64,
			       unknown);
	if (*config & PT_CONFIG_FUP_ON_PTW && !(*config & PT_CONFIG_PTW))
		return failure(err, EINVAL, "fup_on_ptw needs ptw as well");
	return 0;
}

u32 pt_leaf_address_ranges(const struct pt_leaf *leaf)
{
	return leaf->regs[1][EAX] & 7;
}

bool pt_leaf_has_event_trace(const struct pt_leaf *leaf)
{
	return leaf->regs[0][EBX] & CAP_EVENT;
}

void terms_free(struct record_options *options)
{
	for (size_t i = 0; i < options->tracepoints.nr; i++)
		free(options->tracepoints.at[i].glob);
	free(options->tracepoints.at);
	free(options->event.name);
}
