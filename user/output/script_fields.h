/* SPDX-License-Identifier: MIT */
/* The -F option: which fields each type of event shows. */
#ifndef PTCAP_OUTPUT_SCRIPT_FIELDS_H
#define PTCAP_OUTPUT_SCRIPT_FIELDS_H

#include "base/error.h"

enum field {
	FIELD_COMM = 1 << 0,
	FIELD_PID = 1 << 1,
	FIELD_TID = 1 << 2,
	FIELD_CPU = 1 << 3,
	FIELD_MISC = 1 << 4,
	FIELD_TIME = 1 << 5,
	FIELD_PERIOD = 1 << 6,
	FIELD_EVENT = 1 << 7,
	FIELD_FLAGS = 1 << 8,
	FIELD_TRACE = 1 << 9,
	FIELD_SYNTH = 1 << 10,
	FIELD_CALLINDENT = 1 << 11,
	FIELD_IP = 1 << 12,
	FIELD_ADDR = 1 << 13,
	FIELD_SYM = 1 << 14,
	FIELD_SYMOFF = 1 << 15,
	FIELD_DSO = 1 << 16,
	FIELD_SRCLINE = 1 << 17,
	FIELD_SRCCODE = 1 << 18,
	FIELD_INSN = 1 << 19,
	FIELD_INSNLEN = 1 << 20,
	FIELD_DISASM = 1 << 21,
	FIELD_IPC = 1 << 22,
	FIELD_BRSTACK = 1 << 23,
	FIELD_BRSTACKSYM = 1 << 24,
	FIELD_BRSTACKOFF = 1 << 25,
	FIELD_BRSTACKINSN = 1 << 26,
	FIELD_BRSTACKINSNLEN = 1 << 27,
	FIELD_BRSTACKDISASM = 1 << 28,
	FIELD_WEIGHT = 1 << 29,
	FIELD_PHYS_ADDR = 1 << 30,
};

#define FIELDS_INSTRUCTION (FIELD_INSN | FIELD_INSNLEN | FIELD_DISASM)
#define FIELDS_BRANCH_CODE (FIELD_BRSTACKINSN | FIELD_BRSTACKINSNLEN | FIELD_BRSTACKDISASM)
#define FIELDS_BRANCHES (FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF | FIELDS_BRANCH_CODE)

/* The first six are the kernel's PERF_TYPE_*. Branches and instructions count as hardware. */
enum event_class {
	CLASS_HARDWARE,
	CLASS_SOFTWARE,
	CLASS_TRACEPOINT,
	CLASS_CACHE,
	CLASS_RAW,
	CLASS_BREAKPOINT,
	CLASS_SYNTH,
	CLASS_OTHER,
	NR_CLASSES,
};

struct field_choice {
	u32 shown;
	u32 added, removed; /* by name, for all classes at once */
	bool touched;
};

struct fields {
	struct field_choice of[NR_CLASSES];
	bool flags; /* this one is for all classes or none */
};

void fields_defaults(struct fields *fields);

/* "[CLASS:]a,b" replaces the fields, and "[CLASS:]+a,-b" changes them. */
int fields_parse(struct fields *fields, const char *text, struct error *err);
const char *field_name(enum field field);

#endif
