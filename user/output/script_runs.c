// SPDX-License-Identifier: MIT
#include "output/script_runs.h"

#define NANOSECOND_WINDOW 100000000

#define hot static inline __attribute__((always_inline))

/* The state of a run, which the compiler keeps in registers. */
struct run {
	struct renderer *renderer;
	struct plan *plan;
	const struct slice *slice;
	const struct pt_edge *edges;
	struct head *head;
	struct time_conv clock; /* gives the time as shown */
	bool nanoseconds;
	u32 space;
	char *out, *limit;
	const char *head_text;
	size_t head_size, digits_at;
	u64 digits;
};

/* Like copy_wide(), it fills @usual bytes whatever the size. */
hot char *blank(char *to, size_t size, size_t usual)
{
	for (size_t at = 0; at < usual; at += COPY_WIDTH)
		memset(to + at, ' ', COPY_WIDTH);
	if (unlikely(size > usual))
		memset(to + usual, ' ', size - usual);
	return to + size;
}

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
	head->tsc_span = until - tsc;
	head->first_time = line.time;
	head->text.nr = 0;
	text_reserve(&head->text, 0);
	print_head(&printer, &line);
	/* With no time, the digits land on the body before that is written. */
	head->digits_at = head->text.nr;
	if (line.style->fields & FIELD_TIME)
		head->digits_at -= nanoseconds ? 10 : 8;
}

hot bool set_time(struct run *run, u64 tsc)
{
	u64 time = tsc_to_time(&run->clock, tsc);
	struct head *head = run->head;

	if (unlikely(tsc - head->first_tsc >= head->tsc_span ||
		     time - head->first_time >=
			     (run->nanoseconds ? NANOSECOND_WINDOW : NSEC_PER_SEC))) {
		print_run_head(run->renderer->fragments.styles, head, run->slice, tsc, time);
		if (head->text.failed)
			return false;
	}
	time -= head->first_time;
	if (run->nanoseconds)
		run->digits = eight_digits(time);
	else
		run->digits = eight_digits((u32)time / 1000) >> 16 | (u64)(':' | ' ' << 8) << 48;
	run->head_text = head->text.at;
	run->head_size = head->text.nr;
	run->digits_at = head->digits_at;
	return true;
}

/* Writes the head of a line whose body has @size bytes. */
hot bool start_line(struct run *run, size_t size)
{
	if (unlikely(run->head_size + size >= (size_t)(run->limit - run->out))) {
		struct text *text = &run->plan->text;

		text->nr = run->out - text->at;
		if (!text_grow(text, run->head_size + size))
			return false;
		run->out = text->at + text->nr;
		run->limit = text->at + text->room;
	}
	copy_wide(run->out, run->head_text, run->head_size, 64);
	memcpy(run->out + run->digits_at, &run->digits, sizeof(run->digits));
	return true;
}

hot const char *fragment_of(struct run *run, u32 number, size_t *size)
{
	return fragment_get(&run->renderer->fragments.cache, run->slice, run->space, run->edges,
			    number, size);
}

hot bool put_line(struct run *run, const char *body, size_t size, size_t usual)
{
	char *end;

	if (!start_line(run, size))
		return false;
	end = copy_wide(run->out + run->head_size, body, size, usual);
	run->out = size ? end : run->out;
	return true;
}

hot bool put_edge(struct run *run, u32 number, enum fragment_form form)
{
	size_t size;
	const char *at = fragment_of(run, number, &size), *end;

	if (unlikely(!at))
		return false;
	if (form == FRAGMENT_LINE)
		return put_line(run, at, size, 192);
	for (end = at + size; at < end; at += sizeof(u32) + size) {
		size = load32(at);
		if (!put_line(run, at + sizeof(u32), size, 128))
			return false;
	}
	return true;
}

hot bool put_edges(struct run *run, enum fragment_form form)
{
	const u32 *numbers = run->slice->flow->edges.at;
	u32 position = run->slice->begin, end = run->slice->end;

	for (const struct pt_mark *mark = run->slice->mark; position < end; mark++) {
		u32 stop = MIN(mark[1].edge, end);

		if (position < stop && !set_time(run, mark->tsc))
			return false;
		for (; position < stop; position++) {
			if (!put_edge(run, numbers[position], form))
				return false;
		}
	}
	return true;
}

hot bool put_call(struct run *run, const struct call *call)
{
	size_t size, before, name;
	const char *at = fragment_of(run, call->edge, &size);
	char *out;

	if (unlikely(!at) || !start_line(run, size + call->indent + call->pad))
		return false;
	before = load32(at);
	name = load32(at + sizeof(u32));
	at += 2 * sizeof(u32);
	size -= 2 * sizeof(u32);
	out = copy_wide(run->out + run->head_size, at, before, 96);
	out = copy_wide(blank(out, call->indent, 128), at + before, name, 64);
	run->out = copy_wide(blank(out, call->pad, 96), at + before + name, size - before - name,
			     COPY_WIDTH);
	return true;
}

hot bool put_calls(struct run *run, const struct call *call, const struct call *end)
{
	const struct pt_mark *mark = run->slice->mark;

	while (call < end) {
		while (mark[1].edge <= call->position)
			mark++;
		if (!set_time(run, mark->tsc))
			return false;
		for (u32 stop = mark[1].edge; call < end && call->position < stop; call++) {
			if (!put_call(run, call))
				return false;
		}
	}
	return true;
}

bool render_run(struct renderer *renderer, struct plan *plan, const struct item *item,
		const struct pt_edge *edges)
{
	const struct styles *styles = renderer->fragments.styles;
	const struct slice *slice = item->slice;
	struct run run = {
		.renderer = renderer,
		.plan = plan,
		.slice = slice,
		.edges = edges,
		.head = &renderer->heads[slice->stream->index % CACHED_HEADS],
		.nanoseconds = styles->options->nanoseconds,
		.space = slice->view->space.id,
	};
	bool done;

	if (!styles->recording->timeless) {
		run.clock = styles->recording->clock;
		run.clock.zero -= plan->origin;
	}
	if (run.head->task != slice->task || run.head->stream != slice->stream)
		run.head->tsc_span = 0;
	if (!text_reserve(&plan->text, 0))
		return false;
	run.out = plan->text.at + plan->text.nr;
	run.limit = plan->text.at + plan->text.room;
	if (item->type == ITEM_CALLS)
		done = put_calls(&run, plan->calls.at + item->first,
				 plan->calls.at + item->first + item->count);
	else if (renderer->fragments.form == FRAGMENT_LINES)
		done = put_edges(&run, FRAGMENT_LINES);
	else
		done = put_edges(&run, FRAGMENT_LINE);
	plan->text.nr = run.out - plan->text.at;
	return done;
}

void renderer_free(struct renderer *renderer)
{
	fragments_free(&renderer->fragments.cache);
	for (size_t i = 0; i < CACHED_HEADS; i++)
		text_free(&renderer->heads[i].text);
}
