// SPDX-License-Identifier: MIT
#include "output/script_fields.h"

#define FIELDS_WHO (FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT)
#define FIELDS_WHERE (FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO)

static const struct named_field {
	const char *name;
	u32 field;
} named_fields[] = {
	{ "comm", FIELD_COMM },
	{ "pid", FIELD_PID },
	{ "tid", FIELD_TID },
	{ "cpu", FIELD_CPU },
	{ "misc", FIELD_MISC },
	{ "time", FIELD_TIME },
	{ "period", FIELD_PERIOD },
	{ "event", FIELD_EVENT },
	{ "flags", FIELD_FLAGS },
	{ "trace", FIELD_TRACE },
	{ "synth", FIELD_SYNTH },
	{ "callindent", FIELD_CALLINDENT },
	{ "ip", FIELD_IP },
	{ "addr", FIELD_ADDR },
	{ "sym", FIELD_SYM },
	{ "symoff", FIELD_SYMOFF },
	{ "dso", FIELD_DSO },
	{ "srcline", FIELD_SRCLINE },
	{ "srccode", FIELD_SRCCODE },
	{ "insn", FIELD_INSN },
	{ "insnlen", FIELD_INSNLEN },
	{ "disasm", FIELD_DISASM },
	{ "ipc", FIELD_IPC },
	{ "brstack", FIELD_BRSTACK },
	{ "brstacksym", FIELD_BRSTACKSYM },
	{ "brstackoff", FIELD_BRSTACKOFF },
	{ "brstackinsn", FIELD_BRSTACKINSN },
	{ "brstackinsnlen", FIELD_BRSTACKINSNLEN },
	{ "brstackdisasm", FIELD_BRSTACKDISASM },
	{ "weight", FIELD_WEIGHT },
	{ "phys_addr", FIELD_PHYS_ADDR },
	/* These show only in guests, whose trace is skipped. */
	{ "machine_pid", 0 },
	{ "vcpu", 0 },
};

static const char *const class_names[NR_CLASSES] = {
	[CLASS_HARDWARE] = "hw", [CLASS_SOFTWARE] = "sw",      [CLASS_TRACEPOINT] = "trace",
	[CLASS_RAW] = "raw",	 [CLASS_BREAKPOINT] = "break", [CLASS_SYNTH] = "synth",
};

void fields_defaults(struct fields *fields)
{
	*fields = (struct fields){};
	for (int i = 0; i < NR_CLASSES; i++)
		fields->of[i].shown = FIELDS_WHO | FIELDS_WHERE | FIELD_PERIOD;
	fields->of[CLASS_TRACEPOINT].shown = FIELDS_WHO | FIELD_TRACE;
	fields->of[CLASS_SYNTH].shown = FIELDS_WHO | FIELDS_WHERE | FIELD_SYNTH;
	fields->of[CLASS_RAW].shown |= FIELD_ADDR | FIELD_WEIGHT | FIELD_PHYS_ADDR;
}

const char *field_name(enum field field)
{
	const struct named_field *named = named_fields;

	while (named->field != field)
		named++;
	return named->name;
}

static bool spells(const char *name, const char *text, size_t size)
{
	return name && strlen(name) == size && !memcmp(name, text, size);
}

/* For the classes from @first to @last. */
static int choose(struct fields *fields, int first, int last, const char *name, size_t size,
		  bool on, struct error *err)
{
	const struct named_field *named = named_fields;

	while (!spells(named->name, name, size)) {
		if (++named == named_fields + ARRAY_SIZE(named_fields))
			return failure(err, EINVAL, "there is no field '%.*s'; --help lists them",
				       (int)size, name);
	}
	if (named->field == FIELD_FLAGS) {
		fields->flags = on;
		return 0;
	}
	for (int i = first; i <= last; i++) {
		struct field_choice *choice = &fields->of[i];
		u32 field = named->field;

		if (field == FIELD_TRACE && i != CLASS_TRACEPOINT)
			continue;
		choice->touched = true;
		choice->shown = on ? choice->shown | field : choice->shown & ~field;
		if (first == last)
			continue;
		choice->added = on ? choice->added | field : choice->added & ~field;
		choice->removed = on ? choice->removed & ~field : choice->removed | field;
	}
	return 0;
}

int fields_parse(struct fields *fields, const char *text, struct error *err)
{
	const char *colon = strchr(text, ':'), *at = colon ? colon + 1 : text;
	int first = 0, last = NR_CLASSES - 1, ret = 0;
	bool changes = strpbrk(at, "+-");

	if (colon) {
		while (!spells(class_names[first], text, colon - text)) {
			if (++first == NR_CLASSES)
				return failure(err, EINVAL,
					       "'%.*s' is not hw, sw, trace, raw, break or synth",
					       (int)(colon - text), text);
		}
		last = first;
	} else if (!at[strspn(at, ", ")]) {
		return failure(err, EINVAL, "the list is empty");
	}
	for (int i = first; !changes && i <= last; i++) {
		fields->of[i].shown = 0;
		fields->of[i].touched = true;
	}
	while (!ret && *(at += strspn(at, ", "))) {
		bool on = *at != '-', sign = *at == '+' || *at == '-';
		size_t size = strcspn(at + sign, ", ");

		ret = choose(fields, first, last, at + sign, size, on, err);
		/* perf takes "a,-b" for a mistake, since it is unclear what the rest should be. */
		if (!ret && changes && !sign)
			return failure(err, EINVAL, "either every field has a + or -, or none has");
		at += sign + size;
	}
	return ret;
}
