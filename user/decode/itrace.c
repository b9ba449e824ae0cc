// SPDX-License-Identifier: MIT
#include "decode/itrace.h"

#include <ctype.h>

#include "base/size.h"
#include "pt/flow.h"

#define DEFAULTS "cepwxoI"
#define DEFAULT_PERIOD (100 * NSEC_PER_USEC)
#define DEFAULT_CHAIN_SIZE 16
#define DEFAULT_LAST_BRANCHES 64

#define MEMBER(name) offsetof(struct itrace, name)

/* Each switches one member on. A flag such as "+e" counts only after its letter. */
static const struct letter {
	char letter, flag[3];
	size_t member;
} letters[] = {
	{ 'i', "", MEMBER(instructions) },
	{ 'y', "", MEMBER(cycles) },
	{ 'b', "", MEMBER(branches) },
	{ 'c', "", MEMBER(calls) },
	{ 'r', "", MEMBER(returns) },
	{ 'x', "", MEMBER(transactions) },
	{ 'w', "", MEMBER(ptwrites) },
	{ 'p', "", MEMBER(power) },
	{ 'o', "", MEMBER(pebs) },
	{ 'I', "", MEMBER(interrupts) },
	{ 'e', "", MEMBER(errors) },
	{ 'e', "-o", MEMBER(hide_overflows) },
	{ 'e', "-l", MEMBER(hide_lost) },
	{ 'd', "", MEMBER(log) },
	{ 'd', "+e", MEMBER(log_errors_only) },
	{ 'd', "+o", MEMBER(log_to_stdout) },
	{ 'd', "+a", MEMBER(log_all_records) },
	{ 'd', "-a", MEMBER(log_no_records) },
	{ 'g', "", MEMBER(chains) },
	{ 'G', "", MEMBER(add_chains) },
	{ 'l', "", MEMBER(last_branches) },
	{ 'L', "", MEMBER(add_last_branches) },
	{ 'A', "", MEMBER(approximate_ipc) },
	{ 'Z', "", MEMBER(timeless) },
};

static const struct unit {
	const char *name;
	enum itrace_unit unit;
	u64 scale;
} units[] = {
	{ "i", ITRACE_INSTRUCTIONS, 1 },
	{ "t", ITRACE_TICKS, 1 },
	{ "ns", ITRACE_NANOSECONDS, 1 },
	{ "us", ITRACE_NANOSECONDS, NSEC_PER_USEC },
	{ "ms", ITRACE_NANOSECONDS, NSEC_PER_MSEC },
};

static bool switch_on(struct itrace *itrace, char letter, const char *flag)
{
	for (size_t i = 0; i < ARRAY_SIZE(letters); i++) {
		if (letters[i].letter == letter && !strcmp(letters[i].flag, flag)) {
			*((bool *)itrace + letters[i].member) = true;
			return true;
		}
	}
	return false;
}

static const char *skip_separators(const char *at)
{
	return at + strspn(at, " ,");
}

/* 1 if a number comes next, and 0 if not. */
static int take_number(const char **at, u64 *number, struct error *err)
{
	const char *start = skip_separators(*at);
	char *end;

	if (!isdigit((u8)*start))
		return 0;
	errno = 0;
	*number = strtoull(start, &end, 10);
	*at = end;
	if (errno)
		return failure(err, EINVAL, "%.*s is too large", (int)(end - start), start);
	return 1;
}

static int take_period(struct itrace *itrace, const char **at, bool *given, struct error *err)
{
	u64 period;
	int ret = take_number(at, &period, err);

	if (ret <= 0) {
		if (!*given) {
			itrace->period = DEFAULT_PERIOD;
			itrace->unit = ITRACE_NANOSECONDS;
		}
		return ret;
	}
	*given = true;
	*at = skip_separators(*at);
	itrace->period = period;
	itrace->unit = ITRACE_NANOSECONDS;
	if (!**at)
		return 0;
	for (const struct unit *unit = units; unit < units + ARRAY_SIZE(units); unit++) {
		if (strncmp(*at, unit->name, strlen(unit->name)) != 0)
			continue;
		*at += strlen(unit->name);
		itrace->unit = unit->unit;
		if (__builtin_mul_overflow(period, unit->scale, &itrace->period))
			return failure(err, EINVAL, "the period is too large");
		return 0;
	}
	return failure(err, EINVAL, "the period needs a unit: i, t, ms, us or ns");
}

static int take_size(const char **at, u32 usual, u32 *size, struct error *err)
{
	char letter = (*at)[-1];
	u64 number = usual;
	int ret = take_number(at, &number, err);

	if (ret < 0 || !number || number > ITRACE_MAX_SIZE)
		return failure(err, EINVAL, "the size after '%c' must be from 1 to %d", letter,
			       ITRACE_MAX_SIZE);
	*size = number;
	return 0;
}

static int take_flags(struct itrace *itrace, const char **at, const char *known, struct error *err)
{
	char letter = (*at)[-1];

	for (;;) {
		char flag[3] = "";

		*at += strspn(*at, " ");
		if (**at != '+' && **at != '-')
			return 0;
		flag[0] = *(*at)++;
		*at += strspn(*at, " ");
		flag[1] = **at;
		if (!switch_on(itrace, letter, flag))
			return failure(err, EINVAL, "'%c' has no flag '%s'; it takes %s", letter,
				       flag, known);
		++*at;
	}
}

/* Takes one letter, and what belongs to it. */
static int take_letter(struct itrace *itrace, const char **at, bool *period, struct error *err)
{
	char letter = *(*at)++;
	bool known = switch_on(itrace, letter, "");
	int ret;

	switch (letter) {
	case 'i':
	case 'y':
		return take_period(itrace, at, period, err);
	case 'e':
		return take_flags(itrace, at, "-o and -l", err);
	case 'd':
		return take_flags(itrace, at, "+e, +o, +a and -a", err);
	case 'g':
	case 'G':
		return take_size(at, DEFAULT_CHAIN_SIZE, &itrace->chain_size, err);
	case 'l':
	case 'L':
		return take_size(at, DEFAULT_LAST_BRANCHES, &itrace->last_branches_size, err);
	case 's':
		ret = take_number(at, &itrace->skip, err);
		return ret ? MIN(ret, 0) : failure(err, EINVAL, "'s' needs a number of events");
	case 'q':
		itrace->quick = MIN(itrace->quick + 1, 2);
		return 0;
	default:
		if (known)
			return 0;
		if (!strchr("fmtaMT", letter))
			return failure(err, EINVAL, "unknown letter '%c'", letter);
		if (!strchr(itrace->foreign, letter))
			itrace->foreign[strlen(itrace->foreign)] = letter;
		return 0;
	}
}

int itrace_parse(struct itrace *itrace, const char *text, struct error *err)
{
	const char *at = text ? text : DEFAULTS;
	bool period = false;

	itrace->given = true;
	while (*(at = skip_separators(at))) {
		int ret = take_letter(itrace, &at, &period, err);

		if (ret)
			return ret;
	}
	itrace->branches |= itrace->calls || itrace->returns;
	itrace->errors |= itrace->log_errors_only;
	return 0;
}

u16 itrace_branch_mask(const struct itrace *itrace)
{
	u16 mask = 0;

	if (itrace->calls)
		mask |= PT_CALL | PT_ASYNC | PT_TRACE_END;
	if (itrace->returns)
		mask |= PT_RETURN | PT_TRACE_BEGIN;
	return mask || !itrace->branches ? mask : PT_BRANCH;
}

void itrace_want_samples(const struct itrace *itrace, const struct recording *recording,
			 struct wants *wants)
{
	wants->period_unit = itrace->unit == ITRACE_INSTRUCTIONS ? PERIOD_INSTRUCTIONS : PERIOD_TSC;
	wants->period = itrace->period;
	if (itrace->unit == ITRACE_NANOSECONDS)
		wants->period = recording_tsc(recording, recording->clock.zero + itrace->period);
	if (!wants->period) {
		wants->period_unit = PERIOD_INSTRUCTIONS;
		wants->period = 1;
	}
}
