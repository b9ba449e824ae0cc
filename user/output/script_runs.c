// SPDX-License-Identifier: MIT
#include "output/script_runs.h"

#include "pt/hot.h"

#define USUAL_HEAD 64

/* The state of a run, which the compiler keeps in registers. */
struct run {
	struct pen pen;
	struct fragments *cache;
	const struct slice *slice;
	const struct pt_edge *edges;
	u32 space, column;
};

static void print_run_head(const struct styles *styles, struct head *head,
			   const struct slice *slice, u64 tsc, u64 time)
{
	struct printer printer = { .styles = styles, .text = &head->text };
	bool nanoseconds = styles->options->nanoseconds;
	struct line line = line_of_slice(slice);

	head_reset(head, slice, tsc, time, nanoseconds ? DIGITS_SPAN : NSEC_PER_SEC);
	line.style = &styles->made[lists_instructions(styles) ? MADE_INSTRUCTION : MADE_BRANCH];
	line.tsc = tsc;
	line.time = head->first_time;
	print_head(&printer, &line);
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
	u64 window = head->time_span, carried = 0;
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

static __always_inline bool put_edge(struct run *run, u64 digits, u32 number,
				     enum fragment_form form)
{
	size_t size;
	const char *at =
		fragment_get(run->cache, run->slice, run->space, run->edges, number, &size);

	if (unlikely(!at))
		return false;
	if (form == FRAGMENT_LINE)
		return pen_line(&run->pen, digits, at, size, (struct usual){ USUAL_HEAD, 192 });
	return pen_lines(&run->pen, digits, at, size, (struct usual){ USUAL_HEAD, 128 });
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

/* The parts of a FRAGMENT_CALL, which follow each other from @at on. */
struct call_text {
	const char *at;
	size_t before, name, after;
};

static __always_inline struct call_text call_text(const char *at, size_t size)
{
	struct call_text call = { at + 2 * sizeof(u32), load32(at), load32(at + sizeof(u32)), 0 };

	call.after = size - 2 * sizeof(u32) - call.before - call.name;
	return call;
}

static __always_inline bool put_call(struct run *run, u64 digits, u32 number, u32 depth)
{
	size_t size, indent, pad;
	const char *at =
		fragment_get(run->cache, run->slice, run->space, run->edges, number, &size);
	struct call_text call;
	char *out;

	if (unlikely(!at || !size))
		return at;
	call = call_text(at, size);
	indent = call_indent(depth, call.name);
	pad = call_padding(&run->column, indent + call.name);
	if (!pen_head(&run->pen, digits, size + indent + pad, USUAL_HEAD))
		return false;
	out = copy_wide(run->pen.out + run->pen.head_size, call.at, call.before, 96);
	out = copy_wide(blank(out, indent, 160), call.at + call.before, call.name, 64);
	run->pen.out = copy_wide(blank(out, pad, 96), call.at + call.before + call.name, call.after,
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
	if (!head_fits(head, slice, tsc, time))
		print_run_head(styles, head, slice, tsc, time);
	return !head->text.failed;
}

PT_HOT static bool render_edges(struct renderer *renderer, struct plan *plan,
				const struct item *item, const struct pt_edge *edges)
{
	const struct styles *styles = renderer->fragments.styles;
	const struct slice *slice = item->slice;
	struct head *head = head_of(&renderer->heads, slice);
	struct run run = { .cache = &renderer->fragments.cache,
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
	if (!buffer_reserve(&plan->text, 0) ||
	    !array_reserve(&renderer->digits, slice->end - slice->begin))
		return false;
	pen_open(&run.pen, &plan->text);
	for (u32 begin = slice->begin, end; ok && begin < slice->end; begin = end) {
		u64 *digits = renderer->digits.at;

		while (mark[1].edge <= begin)
			mark++;
		if (!choose_head(styles, head, slice, mark->tsc, tsc_to_time(&clock, mark->tsc)))
			return false;
		pen_use(&run.pen, head);
		end = stamp(head, clock, styles->options->nanoseconds, &mark, begin, slice->end,
			    digits);
		if (call)
			ok = put_calls(&run, digits, begin, end, &call, last);
		else if (renderer->fragments.form == FRAGMENT_LINES)
			ok = put_edges(&run, digits, begin, end, FRAGMENT_LINES);
		else
			ok = put_edges(&run, digits, begin, end, FRAGMENT_LINE);
	}
	pen_close(&run.pen);
	return ok;
}

bool render_quoted(struct renderer *renderer, struct buffer *text, const struct line *line,
		   const struct pt_edge *edges)
{
	const struct styles *styles = renderer->fragments.styles;
	const struct slice *slice = line->slice;
	struct head *head = head_of(&renderer->heads, slice);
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
		struct call_text call = call_text(at, size);

		buffer_add(text, call.at, call.before);
		text_spaces(text, line->indent);
		buffer_add(text, call.at + call.before, call.name);
		text_spaces(text, line->pad);
		at = call.at + call.before + call.name;
		size = call.after;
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
	heads_free(&renderer->heads);
}

bool render_run(struct renderer *renderer, struct plan *plan, const struct item *item,
		const struct pt_edge *edges)
{
	return render_edges(renderer, plan, item, edges);
}
