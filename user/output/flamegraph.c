// SPDX-License-Identifier: MIT
/* --format=flamegraph: one SVG file, which is whole without its script and zooms with it. */
#include <inttypes.h>
#include <unistr.h>

#include "base/quote.h"
#include "output/flames.h"

#define WIDTH 1200
#define MARGIN 10
#define SPAN (WIDTH - 2 * MARGIN)
#define ROW 17
#define HEADER 64
#define FOOTER 28
#define LETTER 7.3     /* the width of one */
#define FINEST 20000.0 /* frames narrower than one part in this many are left out */

#define STRING(value) #value
#define NUMBER(value) STRING(value)

static const char style[] = "<style>\n"
			    "text{font:12px monospace;fill:#222}\n"
			    "#heading{font-size:16px}\n"
			    "#frames g,.button{cursor:pointer}\n"
			    "#frames rect{stroke:#fff;stroke-width:.5}\n"
			    "#frames g:hover rect{stroke:#000}\n"
			    "#frames .found rect{fill:#d36ee6}\n"
			    "#frames .below{opacity:.5}\n"
			    ".button{fill:#05a}\n"
			    "</style>\n";

/* Names reach it only as the text of elements, and leave it the same way. */
static const char script[] =
	"<script><![CDATA[\n"
	"const MARGIN = " NUMBER(MARGIN) ", SPAN = " NUMBER(SPAN) ", LETTER = " NUMBER(
		LETTER) ";\n"
			"const byId = id => document.getElementById(id);\n"
			"const frames = [...byId('frames').children].map(g => {\n"
			"  const [title, rect, text] = g.children, about = title.textContent;\n"
			"  return {g, rect, text, about, name: about.slice(0, about.lastIndexOf(' (')),\n"
			"    start: +g.dataset.start, size: +g.dataset.size, y: +rect.getAttribute('y')};\n"
			"});\n"
			"function zoom(to) {\n"
			"  for (const f of frames) {\n"
			"    const left = Math.max(f.start, to.start);\n"
			"    const size = Math.min(f.start + f.size, to.start + to.size) - left;\n"
			"    f.g.style.display = size > 0 ? '' : 'none';\n"
			"    if (size <= 0) continue;\n"
			"    const x = MARGIN + (left - to.start) / to.size * SPAN, width = size / to.size * SPAN;\n"
			"    const room = Math.floor((width - 4) / LETTER), letters = [...f.name];\n"
			"    f.g.classList.toggle('below', f.y > to.y);\n"
			"    f.rect.setAttribute('x', x);\n"
			"    f.rect.setAttribute('width', width);\n"
			"    f.text.setAttribute('x', x + 3);\n"
			"    f.text.textContent = letters.length <= room ? f.name :\n"
			"      room < 3 ? '' : letters.slice(0, room - 1).join('') + '\\u2026';\n"
			"  }\n"
			"}\n"
			"function search(word) {\n"
			"  let sum = 0, end = 0;\n"
			"  for (const f of frames) {\n"
			"    if (f.g.classList.toggle('found', !!word && f.name.includes(word)) && f.start >= end) {\n"
			"      sum += f.size;\n"
			"      end = f.start + f.size;\n"
			"    }\n"
			"  }\n"
			"  byId('details').textContent =\n"
			"    word ? `${word}: ${(100 * sum / frames[0].size).toFixed(2)}%` : '';\n"
			"}\n"
			"for (const f of frames) {\n"
			"  f.g.onclick = () => zoom(f);\n"
			"  f.g.onmouseover = () => byId('details').textContent = f.about;\n"
			"}\n"
			"byId('reset').onclick = () => { zoom(frames[0]); search(''); };\n"
			"byId('search').onclick = () => search(prompt('Part of a name'));\n"
			"byId('buttons').style.display = '';\n"
			"]]></script>\n";

struct box {
	const char *name;
	u64 start, size;
	u32 row;
};

struct picture {
	const struct flames *flames;
	struct buffer *text;
	ARRAY(struct box) boxes;
	u64 total;
	u64 next[TREE_MAX_DEPTH + 2]; /* where the next box of each depth starts */
	u32 rows;
};

static int visit(void *context, const struct tree_visit *at)
{
	struct picture *picture = context;
	struct box box = { at->name, picture->next[at->depth], at->total, at->depth + 1 };

	picture->next[at->depth + 1] = box.start;
	picture->next[at->depth] += box.size;
	if ((double)box.size * FINEST < (double)picture->total)
		return VISIT_SKIP;
	picture->rows = MAX(picture->rows, box.row + 1);
	return array_push(&picture->boxes, box) ? 0 : -ENOMEM;
}

/* Threads are blue, what has no name is grey, and a function has the same warm shade everywhere. */
static void add_colour(struct buffer *text, const struct box *box)
{
	u32 hash = 0;

	for (const char *at = box->name; *at; at++)
		hash = (hash + (u8)*at) * 0x9e3779b1;
	if (box->row < 2)
		text_string(text, "#a9c7e8");
	else if (*box->name == '[')
		text_string(text, "#ccc");
	else
		text_printf(text, "#%02x%02x%02x", 235 + (hash >> 28), 120 + (hash >> 12) % 100,
			    60 + (hash >> 22) % 40);
}

static void add_label(struct buffer *text, const char *name, double width)
{
	size_t room = width > 4 ? (size_t)((width - 4) / LETTER) : 0;
	const u8 *end = (const u8 *)name;
	char part[4 * SPAN / 7];

	if (u8_mbsnlen(end, strlen(name)) <= room) {
		text_xml(text, name);
	} else if (room >= 3) {
		while (--room)
			end += u8_strmblen(end);
		snprintf(part, sizeof(part), "%.*s\u2026", (int)((const char *)end - name), name);
		text_xml(text, part);
	}
}

static void add_box(const struct picture *picture, const struct box *box)
{
	double total = (double)MAX(picture->total, 1), share = (double)box->size / total;
	double x = MARGIN + (double)box->start / total * SPAN;
	u32 y = HEADER + (picture->rows - 1 - box->row) * ROW;
	struct buffer *text = picture->text;

	text_printf(text, "<g data-start='%" PRIu64 "' data-size='%" PRIu64 "'><title>", box->start,
		    box->size);
	text_xml(text, box->name);
	if (picture->flames->by_instructions)
		text_printf(text, " (%" PRIu64 " instructions", box->size);
	else
		text_printf(text, " (%s", format_duration(box->size).text);
	text_printf(text, ", %.2f%%)</title><rect x='%.2f' y='%u' width='%.2f' height='%d' fill='",
		    100 * share, x, y, share * SPAN, ROW);
	add_colour(text, box);
	text_printf(text, "'/><text x='%.2f' y='%u'>", x + 3, y + ROW - 4);
	add_label(text, box->name, share * SPAN);
	text_string(text, "</text></g>\n");
}

static void add_header(const struct picture *picture, u32 height)
{
	const struct stack_sink *sink = &picture->flames->base;
	struct buffer *text = picture->text, name = {};

	text_printf(
		text,
		"<?xml version='1.0' encoding='UTF-8'?>\n"
		"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %u' width='%d' height='%u'>\n"
		"%s<rect width='100%%' height='100%%' fill='#fff'/>\n"
		"<text id='heading' x='%d' y='24'>",
		WIDTH, height, WIDTH, height, style, MARGIN);
	text_printable(&name, basename(sink->recording->name), "");
	text_xml(text, text_terminated(&name));
	text->failed |= name.failed;
	buffer_free(&name);
	text_printf(text, ": call stacks by %s</text>\n<text x='%d' y='44'>",
		    picture->flames->by_instructions ? "instructions" : "time", MARGIN);
	if (sink->recording->timeless || !picture->flames->by_instructions) {
		describe_clock(text, sink);
		text_string(text, ". ");
	}
	if (sink->calls.gaps) {
		text_string(text, "<tspan fill='#c00'>");
		describe_gaps(text, sink);
		text_string(text, "; the stacks after them start at " UNCERTAIN_NAME ".</tspan>");
	}
	text_printf(
		text,
		"</text>\n<text id='buttons' style='display:none' x='%d' y='24' text-anchor='end'>"
		"<tspan id='search' class='button'>Search</tspan> | "
		"<tspan id='reset' class='button'>Reset</tspan></text>\n"
		"<text id='details' x='%d' y='%u'/>\n<g id='frames'>\n",
		WIDTH - MARGIN, MARGIN, height - 10);
}

static int finish(struct stack_sink *sink, struct error *err)
{
	struct flames *flames = container_of(sink, struct flames, base);
	struct picture picture = { .flames = flames, .text = &sink->text, .rows = 1 };
	int ret = 0;

	for (size_t i = 1; i < flames->tree.nr; i++)
		picture.total += flames->tree.at[i].self;
	if (call_tree_walk(&flames->tree, &sink->calls.functions.names, visit, &picture))
		ret = no_memory(err);
	add_header(&picture, HEADER + picture.rows * ROW + FOOTER);
	add_box(&picture, &(struct box){ .name = "all", .size = picture.total });
	for (size_t i = 0; i < picture.boxes.nr && !ret; i++) {
		add_box(&picture, &picture.boxes.at[i]);
		ret = stack_sink_spill(sink, err);
	}
	text_printf(&sink->text, "</g>\n%s</svg>\n", script);
	free(picture.boxes.at);
	return ret;
}

const struct stack_format flamegraph_format = {
	.size = sizeof(struct flames),
	.start = flames_start,
	.commit = flames_take,
	.finish = finish,
	.free = flames_free,
};
