// SPDX-License-Identifier: MIT
#include "output/script_fragments.h"

static void add_line(const struct script_fragments *own, struct printer *printer,
		     const struct line *line)
{
	size_t header = own->form == FRAGMENT_CALL ? 2 : own->form == FRAGMENT_LINES;
	struct buffer *text = printer->text;
	size_t start = text->nr, body;
	u32 sizes[2] = {};

	if (!selects_code(&own->styles->options->selection, line->ip.at, line->ip.address))
		return;
	buffer_add(text, sizes, header * sizeof(u32));
	body = text->nr;
	print_body(printer, line);
	sizes[0] = (own->form == FRAGMENT_CALL ? printer->name_start : text->nr) - body;
	sizes[1] = printer->name_end - printer->name_start;
	if (!text->failed)
		memcpy(text->chars + start, sizes, header * sizeof(u32));
}

static void print(struct fragments *cache, const struct slice *slice, const struct pt_edge *edge)
{
	const struct script_fragments *own = container_of(cache, struct script_fragments, cache);
	const struct styles *styles = own->styles;
	struct printer printer = { .styles = styles,
				   .text = &cache->text,
				   .patches = &cache->patches };
	struct line line = line_of_slice(slice);

	for (u32 nth = 0; own->form == FRAGMENT_LINES && nth < edge->instructions; nth++) {
		line_set_instruction(&line, styles, edge, nth);
		add_line(own, &printer, &line);
	}
	if (edge->flags & PT_BRANCH && edge->flags & itrace_branch_mask(&styles->options->itrace)) {
		line_set_branch(&line, styles, edge);
		add_line(own, &printer, &line);
	}
}

void script_fragments_init(struct script_fragments *fragments, const struct styles *styles,
			   int threads)
{
	*fragments = (struct script_fragments){ .styles = styles };
	fragments_init(&fragments->cache, print, threads);
	if (lists_instructions(styles))
		fragments->form = FRAGMENT_LINES;
	else if (styles->made[MADE_BRANCH].fields & FIELD_CALLINDENT)
		fragments->form = FRAGMENT_CALL;
}
