/* SPDX-License-Identifier: MIT */
/* What the formats that follow call stacks have in common. */
#ifndef PTCAP_OUTPUT_STACK_SINK_H
#define PTCAP_OUTPUT_STACK_SINK_H

#include "decode/calls.h"
#include "output/stacks.h"

struct stack_sink {
	struct sink sink;
	struct calls calls;
	const struct stack_format *format;
	const struct recording *recording;
	struct stack_options options;
	int fd;
	struct buffer text; /* on its way there */
	bool selects_code;
	ARRAY(u8) verdicts; /* by function */
	ARRAY(u32) comms;   /* by task: its latest name, among the functions' names */
};

/* The format's own sink, from a pointer to its calls. */
#define sink_of(pointer, type) container_of(pointer, type, base.calls)

int stack_sink_observe(struct stack_sink *sink, const struct call_observer *observer,
		       bool every_edge, struct error *err);

/* An observer's context(): the thread's name, among the functions' names, or 0. */
u32 selected_comm(struct calls *calls, const struct slice *slice, u64 time, u64 *until);
/* Another: 1 or 0. */
u32 selected_at_all(struct calls *calls, const struct slice *slice, u64 time, u64 *until);

bool judge_function(struct stack_sink *sink, u32 function);

static inline bool selects_function(struct stack_sink *sink, u32 function)
{
	return likely(!sink->selects_code) || judge_function(sink, function);
}

/* Writes the text out once there is a fair amount. */
int stack_sink_spill(struct stack_sink *sink, struct error *err);

/* Sentences about the trace, with no full stop. */
void describe_gaps(struct buffer *text, const struct stack_sink *sink);
void describe_clock(struct buffer *text, const struct stack_sink *sink);
/* Comment lines that hold them. */
void add_preamble(struct stack_sink *sink);

/* Something that happened, from @first to @last: times, or instructions of a timeless recording. */
struct occurrence {
	u64 first, last;
	s32 cpu, tid; /* or -1 */
};

/* The options that select it. A timeless recording has only its thread to offer. */
void add_whereabouts(struct stack_sink *sink, const struct occurrence *occurrence);
/* A ptcap-decode command that shows it. */
void add_command(struct stack_sink *sink, const struct occurrence *occurrence);
void add_seconds(struct buffer *text, u64 time);

#endif
