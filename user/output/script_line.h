/* SPDX-License-Identifier: MIT */
/* One event's text. This is the only place that knows the layout; the fast path caches it. */
#ifndef PTCAP_OUTPUT_SCRIPT_LINE_H
#define PTCAP_OUTPUT_SCRIPT_LINE_H

#include "base/text.h"
#include "decode/trail.h"
#include "output/fragments.h"
#include "output/script_style.h"
#include "pt/instruction.h"

#define INDENT_STEP 4

struct instruction {
	u8 bytes[PT_INSTRUCTION_MAX];
	u8 size; /* 0 if there is none */
	bool branch;
};

struct line {
	const struct style *style;
	const struct slice *slice;
	const struct task *task;
	const struct view *view;
	u64 tsc;     /* picks the task's name */
	u64 time;    /* as shown */
	u64 payload; /* of its PT event */
	u64 period, weight, physical_address;
	u64 ipc_instructions, ipc_cycles;
	struct spot ip, addr;
	/* At a start of trace, perf shows the instruction that last ended it. */
	struct instruction ending;
	s32 cpu, pid, tid;
	u32 indent, pad;	   /* spaces around the name in a call trace */
	u32 chain, chain_size;	   /* in printer.chains */
	u32 branches, nr_branches; /* in printer.branches */
	/* If @quoted, the body is line @nth of this edge's fragment; a spot has at most its @at. */
	u32 edge;
	u16 nth;
	bool quoted;
	u16 flags; /* enum pt_flag */
	u8 bits;
};

/* The text of the addresses in recent call chains. One thread uses it at a time. */
#define FRAME_CACHE_BITS 13
#define FRAME_CACHE_TEXT MIB
struct frame_cache {
	struct frame_text {
		u64 address;
		u32 space, fields;
		u32 at, size;
		bool stops;
	} frames[1 << FRAME_CACHE_BITS];
	struct buffer text;
};

struct printer {
	const struct styles *styles;
	struct buffer *text;
	const u64 *chains;
	struct frame_cache *frames; /* needed for those */
	const struct last_branch *branches;
	struct sources *sources;     /* needed for FIELD_SRCCODE, and then lines come in order */
	patch_list *patches;	     /* if set, collects the addresses printed */
	size_t name_start, name_end; /* of the last name in a call trace */
};

/* Who ran the slice. The time is left to the caller. */
struct line line_of_slice(const struct slice *slice);
void line_set_branch(struct line *line, const struct styles *styles, const struct pt_edge *edge);
/* Moves on to the edge's @nth instruction; call it for each in turn. */
void line_set_instruction(struct line *line, const struct styles *styles,
			  const struct pt_edge *edge, u32 nth);

/* Up to the time and the ": " after it; and the rest, with the newline. */
void print_head(struct printer *printer, const struct line *line);
void print_body(struct printer *printer, const struct line *line);

/* Parts of a line. */
void print_address(struct printer *printer, struct spot spot, size_t width);
void print_symbol(struct printer *printer, const struct place *place, bool offset);
void print_dso(struct printer *printer, const struct place *place);
void print_call_name(struct printer *printer, const struct line *line);
void print_ipc(struct buffer *text, const struct line *line);
/* The function that a call enters or a return leaves, or NULL. */
const char *call_name(const struct line *line);

/* script_code.c */
struct instruction instruction_at(const struct view *view, u64 address, u8 bits);
void print_disassembly(struct printer *printer, const struct instruction *instruction,
		       struct spot spot, u8 bits);

/* script_stacks.c */
void print_chain(struct printer *printer, const struct line *line);
void print_branches(struct printer *printer, const struct line *line);
void print_branch_code(struct printer *printer, const struct line *line);

/* script_source.c */
void print_source_line(struct printer *printer, const char *prefix, const struct place *place,
		       const struct source_line *known);
void print_source_code(struct printer *printer, const struct task *task, struct location at);
struct sources *sources_new(void);
void sources_free(struct sources *sources);

/* script_synth.c */
void print_synth(struct printer *printer, const struct line *line);

#endif
