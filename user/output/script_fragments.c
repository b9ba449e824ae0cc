// SPDX-License-Identifier: MIT
#include "output/script_fragments.h"

void fragments_init(struct fragments *cache, const struct styles *styles, size_t budget)
{
	*cache = (struct fragments){ .styles = styles, .budget = budget };
	if (lists_instructions(styles))
		cache->form = FRAGMENT_LINES;
	else if (styles->made[MADE_BRANCH].fields & FIELD_CALLINDENT)
		cache->form = FRAGMENT_CALL;
}

void fragments_free(struct fragments *cache)
{
	free(cache->of.at);
	free(cache->patches.at);
	text_free(&cache->text);
}

static u64 address_in(struct fragments *cache, const struct space *space, struct location at)
{
	size_t slot =
		((uintptr_t)at.region + space->id) * 0x9e3779b97f4a7c15 >> 32 & (CACHED_BASES - 1);

	if (cache->bases[slot].region != at.region || cache->bases[slot].space != space->id) {
		cache->bases[slot].region = at.region;
		cache->bases[slot].space = space->id;
		cache->bases[slot].base = space->base(space, at.region);
	}
	return cache->bases[slot].base + at.offset;
}

/* False if an address no longer fits its place. */
static bool move_to(struct fragments *cache, const struct fragment *fragment,
		    const struct space *space)
{
	for (u32 next = fragment->patches; next; next++) {
		struct patch *patch = &cache->patches.at[next - 1];
		u64 address = address_in(cache, space, patch->spot.at);
		char *to = cache->text.at + patch->position, digits[16];

		if (address != patch->spot.address && patch->width == sizeof(digits)) {
			store_hex16(to, address);
		} else if (address != patch->spot.address) {
			if (16 - __builtin_clzll(address | 1) / 4 != patch->width)
				return false;
			store_hex16(digits, address);
			memcpy(to, digits + sizeof(digits) - patch->width, patch->width);
		}
		patch->spot.address = address;
		if (patch->last)
			break;
	}
	return true;
}

static void add_line(const struct fragments *cache, struct printer *printer,
		     const struct line *line)
{
	size_t header = cache->form == FRAGMENT_CALL ? 2 : cache->form == FRAGMENT_LINES;
	struct text *text = printer->text;
	size_t start = text->nr, body;
	u32 sizes[2] = {};

	if (!selects_code(&cache->styles->options->selection, line->ip.at, line->ip.address))
		return;
	text_add(text, sizes, header * sizeof(u32));
	body = text->nr;
	print_body(printer, line);
	sizes[0] = (cache->form == FRAGMENT_CALL ? printer->name_start : text->nr) - body;
	sizes[1] = printer->name_end - printer->name_start;
	if (!text->failed)
		memcpy(text->at + start, sizes, header * sizeof(u32));
}

static struct fragment print_fragment(struct fragments *cache, const struct slice *slice,
				      const struct pt_edge *edge)
{
	const struct styles *styles = cache->styles;
	struct printer printer = { .styles = styles,
				   .text = &cache->text,
				   .patches = &cache->patches };
	struct fragment fragment = { .at = cache->text.nr };
	struct line line = line_of_slice(slice);
	size_t patches = cache->patches.nr;

	for (u32 nth = 0; cache->form == FRAGMENT_LINES && nth < edge->instructions; nth++) {
		line_set_instruction(&line, styles, edge, nth);
		add_line(cache, &printer, &line);
	}
	if (edge->flags & PT_BRANCH && edge->flags & itrace_branch_mask(&styles->options->itrace)) {
		line_set_branch(&line, styles, edge);
		add_line(cache, &printer, &line);
	}
	fragment.size = cache->text.nr - fragment.at;
	if (cache->patches.nr > patches) {
		fragment.patches = patches + 1;
		cache->patches.at[cache->patches.nr - 1].last = true;
	}
	return fragment;
}

bool fragment_update(struct fragments *cache, const struct slice *slice,
		     const struct pt_edge *edges, u32 number)
{
	const struct space *space = &slice->view->space;
	struct fragment *fragment;

	if (!array_cover(&cache->of, number) || !text_reserve(&cache->text, 0))
		return false;
	fragment = &cache->of.at[number];
	if (!fragment->space || !move_to(cache, fragment, space)) {
		if (cache->text.nr + cache->patches.nr * sizeof(struct patch) > cache->budget) {
			memset(cache->of.at, 0, cache->of.nr * sizeof(*fragment));
			cache->text.nr = cache->patches.nr = 0;
		}
		*fragment = print_fragment(cache, slice, &edges[number]);
	}
	fragment->space = space->id;
	return !cache->text.failed && cache->text.nr <= UINT32_MAX;
}
