/* SPDX-License-Identifier: MIT */
/* Writes lines that are a cached head, the last digits of a time, and a cached fragment. */
#ifndef PTCAP_OUTPUT_PEN_H
#define PTCAP_OUTPUT_PEN_H

#include "output/fragments.h"

#define CACHED_HEADS 64
#define DIGITS_SPAN 100000000 /* nanoseconds in which only the last eight digits change */

/* The start of one task's lines on one stream. Only eight bytes of it vary. */
struct head {
	const struct task *task;
	const struct stream *stream;
	u64 first_tsc, tsc_span;   /* in which the task keeps its name */
	u64 first_time, time_span; /* in which only those bytes change */
	size_t digits_at; /* if that is the text's end, they land on the body before it is written
			   */
	struct buffer text;
};

/* One thread's, by stream. */
struct heads {
	struct head of[CACHED_HEADS];
};

static inline struct head *head_of(struct heads *heads, const struct slice *slice)
{
	return &heads->of[slice->stream->index % CACHED_HEADS];
}

static inline void heads_free(struct heads *heads)
{
	for (size_t i = 0; i < CACHED_HEADS; i++)
		buffer_free(&heads->of[i].text);
}

static inline bool head_fits(const struct head *head, const struct slice *slice, u64 tsc, u64 time)
{
	return head->task == slice->task && head->stream == slice->stream &&
	       tsc - head->first_tsc < head->tsc_span && time - head->first_time < head->time_span;
}

/* Empties the head, for the @span of time that holds @time. The caller prints it anew. */
static inline void head_reset(struct head *head, const struct slice *slice, u64 tsc, u64 time,
			      u64 span)
{
	u64 until;

	task_comm(slice->task, tsc, &until);
	head->task = slice->task;
	head->stream = slice->stream;
	head->first_tsc = tsc;
	head->tsc_span = MAX(until - tsc, 1);
	head->first_time = time - time % span;
	head->time_span = span;
	head->text.nr = 0;
	buffer_reserve(&head->text, 0);
}

/* The output and the head, copied so that they can stay in registers. */
struct pen {
	struct buffer *text;
	char *out, *limit;
	const char *head;
	size_t head_size, digits_at;
};

/* How many bytes of a head and of a body to copy whatever their sizes. Give constants. */
struct usual {
	size_t head, body;
};

/* @text must have some room. */
static __always_inline void pen_open(struct pen *pen, struct buffer *text)
{
	pen->text = text;
	pen->out = text->chars + text->nr;
	pen->limit = text->chars + text->room;
}

static __always_inline void pen_close(const struct pen *pen)
{
	pen->text->nr = pen->out - pen->text->chars;
}

/* This and the rest return false when memory is out. */
static __always_inline bool pen_use(struct pen *pen, const struct head *head)
{
	pen->head = head->text.chars;
	pen->head_size = head->text.nr;
	pen->digits_at = head->digits_at;
	return !head->text.failed;
}

/* Writes the head of a line whose body has @size bytes, and does not move on. */
static __always_inline bool pen_head(struct pen *pen, u64 digits, size_t size, size_t usual)
{
	if (unlikely(pen->head_size + size >= (size_t)(pen->limit - pen->out))) {
		pen_close(pen);
		if (!buffer_grow(pen->text, pen->head_size + size))
			return false;
		pen_open(pen, pen->text);
	}
	copy_wide(pen->out, pen->head, pen->head_size, usual);
	memcpy(pen->out + pen->digits_at, &digits, sizeof(digits));
	return true;
}

/* An empty body makes no line. */
static __always_inline bool pen_line(struct pen *pen, u64 digits, const char *body, size_t size,
				     struct usual usual)
{
	char *end;

	if (!pen_head(pen, digits, size, usual.head))
		return false;
	end = copy_wide(pen->out + pen->head_size, body, size, usual.body);
	pen->out = size ? end : pen->out;
	return true;
}

/* For a fragment that holds a u32 size and a body for each line. */
static __always_inline bool pen_lines(struct pen *pen, u64 digits, const char *at, size_t size,
				      struct usual usual)
{
	for (const char *end = at + size; at < end; at += sizeof(u32) + size) {
		size = load32(at);
		if (!pen_line(pen, digits, at + sizeof(u32), size, usual))
			return false;
	}
	return true;
}

#endif
