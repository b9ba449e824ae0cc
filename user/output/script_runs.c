// SPDX-License-Identifier: MIT
#include "output/script_runs.h"

#include "pt/hot.h"

#define NANOSECOND_WINDOW 100000000

/* The state of a run, which the compiler keeps in registers. */
struct run {
	struct fragments *cache;
	struct buffer *text;
	const struct slice *slice;
	const struct pt_edge *edges;
	u32 space, column;
	char *out, *limit;
	const char *head;
	size_t head_size, digits_at;
};

static void print_run_head(const struct styles *styles, struct head *head,
			   const struct slice *slice, u64 tsc, u64 time)
{
	struct printer printer = { .styles = styles, .text = &head->text };
	bool nanoseconds = styles->options->nanoseconds;
	struct line line = line_of_slice(slice);
	u64 until;

	line.style = &styles->made[lists_instructions(styles) ? MADE_INSTRUCTION : MADE_BRANCH];
	line.tsc = tsc;
	line.time = time - time % (nanoseconds ? NANOSECOND_WINDOW : NSEC_PER_SEC);
	task_comm(slice->task, tsc, &until);
	head->task = slice->task;
	head->stream = slice->stream;
	head->first_tsc = tsc;
	head->tsc_span = MAX(until - tsc, 1);
	head->first_time = line.time;
	head->text.nr = 0;
	buffer_reserve(&head->text, 0);
	print_head(&printer, &line);
	/* With no time, the digits land on the body before that is written. */
	head->digits_at = head->text.nr;
	if (line.style->fields & FIELD_TIME)
		head->digits_at -= nanoseconds ? 10 : 8;
}

/* The eight bytes of a head that vary. @time is counted from the head's first. */
static __always_inline u64 time_digits(u64 time, bool nanoseconds)
{
	return nanoseconds ? eight_digits(time) :
			     eight_digits((u32)time / 1000) >> 16 | (u64)(':' | ' ' << 8) << 48;
}

/*
 * Gives the edges from position @begin on the digits of their times, for as long as the head stays
 * the same, and returns where that ends. How many lines share a time is hard to predict, so each
 * time is put at its first edge and then carried forward: neither loop has such a branch.
 */
static __always_inline u32 stamp(const struct head *head, struct time_conv clock, bool nanoseconds,
				 const struct pt_mark **marks, u32 begin, u32 end, u64 *digits)
{
	u64 window = nanoseconds ? NANOSECOND_WINDOW : NSEC_PER_SEC, carried = 0;
	u64 first_tsc = head->first_tsc, tsc_span = head->tsc_span;
	const struct pt_mark *mark = *marks;

	clock.zero -= head->first_time;
	memset(digits, 0, (end - begin) * sizeof(*digits));
	for (u32 position = begin; position < end; position = (++mark)->edge) {
		u64 time = tsc_to_time(&clock, mark->tsc);

		if (unlikely(mark->tsc - first_tsc >= tsc_span || time >= window)) {
			end = position;
			break;
		}
		digits[position - begin] = time_digits(time, nanoseconds);
	}
	for (u32 i = 0; i < end - begin; i++) {
		u64 own = digits[i];

		digits[i] = carried = own | (carried & -(u64)!own);
	}
	*marks = mark;
	return end;
}

/* Like copy_wide(), it fills @usual bytes whatever the size. */
static __always_inline char *blank(char *to, size_t size, size_t usual)
{
#pragma GCC unroll 8
	for (size_t at = 0; at < usual; at += COPY_WIDTH)
		*(wide_bytes *)(to + at) = (wide_bytes){} + ' ';
	if (unlikely(size > usual))
		memset(to + usual, ' ', size - usual);
	return to + size;
}

/* Writes the head of a line whose body has @size bytes. */
static __always_inline bool start_line(struct run *run, u64 digits, size_t size)
{
	if (unlikely(run->head_size + size >= (size_t)(run->limit - run->out))) {
		struct buffer *text = run->text;

		text->nr = run->out - text->chars;
		if (!buffer_grow(text, run->head_size + size))
			return false;
		run->out = text->chars + text->nr;
		run->limit = text->chars + text->room;
	}
	copy_wide(run->out, run->head, run->head_size, 64);
	memcpy(run->out + run->digits_at, &digits, sizeof(digits));
	return true;
}

static __always_inline bool put_line(struct run *run, u64 digits, const char *body, size_t size,
				     size_t usual)
{
	char *end;

	if (!start_line(run, digits, size))
		return false;
	end = copy_wide(run->out + run->head_size, body, size, usual);
	run->out = size ? end : run->out;
	return true;
}

static __always_inline bool put_edge(struct run *run, u64 digits, u32 number,
				     enum fragment_form form)
{
	size_t size;
	const char *at =
		fragment_get(run->cache, run->slice, run->space, run->edges, number, &size);

	if (unlikely(!at))
		return false;
	if (form == FRAGMENT_LINE)
		return put_line(run, digits, at, size, 192);
	for (const char *end = at + size; at < end; at += sizeof(u32) + size) {
		size = load32(at);
		if (!put_line(run, digits, at + sizeof(u32), size, 128))
			return false;
	}
	return true;
}

static __always_inline bool put_edges(struct run *run, const u64 *digits, u32 position, u32 end,
				      enum fragment_form form)
{
	const u32 *numbers = run->slice->flow->edges.at;

	for (; position < end; position++) {
		if (!put_edge(run, *digits++, numbers[position], form))
			return false;
	}
	return true;
}

static __always_inline bool put_call(struct run *run, u64 digits, u32 number, u32 depth)
{
	size_t size, before, name, indent, pad;
	const char *at =
		fragment_get(run->cache, run->slice, run->space, run->edges, number, &size);
	char *out;

	if (unlikely(!at || !size))
		return at;
	before = load32(at);
	name = load32(at + sizeof(u32));
	at += 2 * sizeof(u32);
	size -= 2 * sizeof(u32);
	indent = call_indent(depth, name);
	pad = call_padding(&run->column, indent + name);
	if (!start_line(run, digits, size + indent + pad))
		return false;
	out = copy_wide(run->out + run->head_size, at, before, 96);
	out = copy_wide(blank(out, indent, 160), at + before, name, 64);
	run->out = copy_wide(blank(out, pad, 96), at + before + name, size - before - name,
			     COPY_WIDTH);
	return true;
}

/* Takes the calls before position @end. */
static __always_inline bool put_calls(struct run *run, const u64 *digits, u32 begin, u32 end,
				      const struct level **next, const struct level *last)
{
	const u32 *numbers = run->slice->flow->edges.at;
	const struct level *call = *next;

	for (; call <= last && call->position < end; call++) {
		if (!put_call(run, digits[call->position - begin], numbers[call->position],
			      call->depth))
			return false;
	}
	*next = call;
	return true;
}

static bool choose_head(const struct styles *styles, struct head *head, const struct slice *slice,
			u64 tsc, u64 time)
{
	if (head->task != slice->task || head->stream != slice->stream ||
	    tsc - head->first_tsc >= head->tsc_span ||
	    time - head->first_time >=
		    (styles->options->nanoseconds ? NANOSECOND_WINDOW : NSEC_PER_SEC))
		print_run_head(styles, head, slice, tsc, time);
	return !head->text.failed;
}

PT_HOT static bool render_edges(struct renderer *renderer, struct plan *plan,
				const struct item *item, const struct pt_edge *edges)
{
	const struct styles *styles = renderer->fragments.styles;
	const struct slice *slice = item->slice;
	struct head *head = &renderer->heads[slice->stream->index % CACHED_HEADS];
	struct run run = { .cache = &renderer->fragments.cache,
			   .text = &plan->text,
			   .slice = slice,
			   .edges = edges,
			   .space = slice->view->space.id,
			   .column = item->column };
	const struct level *call = item->count ? plan->levels.at + item->first : NULL;
	const struct level *last = call ? call + item->count - 1 : NULL;
	const struct pt_mark *mark = slice->mark;
	struct time_conv clock = {};
	bool ok = true;

	if (!styles->recording->timeless) {
		clock = styles->recording->clock;
		clock.zero -= plan->origin;
	}
	if (!buffer_reserve(run.text, 0) ||
	    !array_reserve(&renderer->digits, slice->end - slice->begin))
		return false;
	run.out = run.text->chars + run.text->nr;
	run.limit = run.text->chars + run.text->room;
	for (u32 begin = slice->begin, end; ok && begin < slice->end; begin = end) {
		u64 *digits = renderer->digits.at;

		while (mark[1].edge <= begin)
			mark++;
		if (!choose_head(styles, head, slice, mark->tsc, tsc_to_time(&clock, mark->tsc)))
			return false;
		run.head = head->text.chars;
		run.head_size = head->text.nr;
		run.digits_at = head->digits_at;
		end = stamp(head, clock, styles->options->nanoseconds, &mark, begin, slice->end,
			    digits);
		if (call)
			ok = put_calls(&run, digits, begin, end, &call, last);
		else if (renderer->fragments.form == FRAGMENT_LINES)
			ok = put_edges(&run, digits, begin, end, FRAGMENT_LINES);
		else
			ok = put_edges(&run, digits, begin, end, FRAGMENT_LINE);
	}
	run.text->nr = run.out - run.text->chars;
	return ok;
}

bool render_quoted(struct renderer *renderer, struct buffer *text, const struct line *line,
		   const struct pt_edge *edges)
{
	const struct styles *styles = renderer->fragments.styles;
	const struct slice *slice = line->slice;
	struct head *head = &renderer->heads[slice->stream->index % CACHED_HEADS];
	u64 digits;
	size_t size;
	const char *at = fragment_get(&renderer->fragments.cache, slice, slice->view->space.id,
				      edges, line->edge, &size);

	if (!at || !choose_head(styles, head, slice, line->tsc, line->time))
		return false;
	buffer_add(text, head->text.chars, head->text.nr);
	digits = time_digits(line->time - head->first_time, styles->options->nanoseconds);
	if (line->style->fields & FIELD_TIME && !text->failed)
		memcpy(text->chars + text->nr - head->text.nr + head->digits_at, &digits,
		       sizeof(digits));

	if (renderer->fragments.form == FRAGMENT_LINES) {
		for (u32 nth = line->nth; nth; nth--)
			at += sizeof(u32) + load32(at);
		size = load32(at);
		at += sizeof(u32);
	} else if (renderer->fragments.form == FRAGMENT_CALL) {
		u32 before = load32(at), name = load32(at + sizeof(u32));

		at += 2 * sizeof(u32);
		buffer_add(text, at, before);
		text_spaces(text, line->indent);
		buffer_add(text, at + before, name);
		text_spaces(text, line->pad);
		at += before + name;
		size -= 2 * sizeof(u32) + before + name;
	}
	buffer_add(text, at, size - 1);
	print_ipc(text, line);
	text_char(text, '\n');
	return true;
}

void renderer_free(struct renderer *renderer)
{
	fragments_free(&renderer->fragments.cache);
	free(renderer->digits.at);
	buffer_free(&renderer->frames.text);
	for (size_t i = 0; i < CACHED_HEADS; i++)
		buffer_free(&renderer->heads[i].text);
}

bool render_run(struct renderer *renderer, struct plan *plan, const struct item *item,
		const struct pt_edge *edges)
{
	return render_edges(renderer, plan, item, edges);
}
