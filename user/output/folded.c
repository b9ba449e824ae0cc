// SPDX-License-Identifier: MIT
/* --format=folded: "comm;outer;inner WEIGHT" for each call stack. */
#include "base/quote.h"
#include "output/flames.h"

struct folder {
	struct stack_sink *sink;
	struct error *err;
	struct buffer line;
	size_t ends[TREE_MAX_DEPTH + 1]; /* of its frames */
};

static int visit(void *context, const struct tree_visit *at)
{
	struct folder *folder = context;
	struct buffer *line = &folder->line, *text = &folder->sink->text;

	line->nr = at->depth ? folder->ends[at->depth - 1] : 0;
	if (at->depth)
		text_char(line, ';');
	if (strchr(at->name, ';'))
		text_printable(line, at->name, ";");
	else
		text_string(line, at->name);
	folder->ends[at->depth] = line->nr;
	if (line->failed)
		return -ENOMEM;
	if (!at->self)
		return 0;
	buffer_add(text, line->chars, line->nr);
	text_char(text, ' ');
	text_decimal(text, at->self, 0);
	text_char(text, '\n');
	return stack_sink_spill(folder->sink, folder->err);
}

static int finish(struct stack_sink *sink, struct error *err)
{
	struct flames *flames = container_of(sink, struct flames, base);
	struct folder folder = { .sink = sink, .err = err };
	int ret;

	/* The format has no comments. A stack of no weight is read by all, and changes nothing. */
	if (sink->calls.gaps) {
		text_char(&sink->text, '[');
		describe_gaps(&sink->text, sink);
		text_string(&sink->text, "] 0\n");
	}
	if (sink->recording->timeless)
		notice(sink->recording->notices,
		       "the trace has no times, so the weights are instructions");
	ret = call_tree_walk(&flames->tree, &sink->calls.functions.names, visit, &folder);
	buffer_free(&folder.line);
	return ret == -ENOMEM ? no_memory(err) : ret;
}

const struct stack_format folded_format = {
	.size = sizeof(struct flames),
	.start = flames_start,
	.commit = flames_take,
	.finish = finish,
	.free = flames_free,
};
