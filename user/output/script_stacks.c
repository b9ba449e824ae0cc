// SPDX-License-Identifier: MIT
/* Call chains and last branches. */
#include "output/script_line.h"

#define MAX_INLINES 64
#define MAX_BLOCK (16384 - PT_INSTRUCTION_MAX)
#define STRAY_BLOCK 128 /* shown when the sample does not follow from its last branch */

/* An @inlined frame is named by its @source, which others may lack. */
static void print_frame(struct printer *printer, u32 fields, u64 address, const struct place *place,
			const struct source_line *source, bool inlined)
{
	struct buffer *text = printer->text;

	text_char(text, '\t');
	text_hex(text, place->image && !place->kernel ? place->address : address, 16);
	if (fields & FIELD_SYM) {
		text_char(text, ' ');
		if (inlined)
			text_escaped(text, source->function ? source->function : "??");
		else
			print_symbol(printer, place, fields & FIELD_SYMOFF);
	}
	if (fields & FIELD_DSO && !inlined) {
		text_char(text, ' ');
		print_dso(printer, place);
	}
	if (fields & FIELD_SRCLINE)
		print_source_line(printer, "\n  ", place, source);
	text_string(text, inlined ? " (inlined)\n" : "\n");
}

/* Returns whether --stop-bt ends the chain here. */
static bool print_frames(struct printer *printer, const struct line *line, u64 address)
{
	const struct script_options *options = printer->styles->options;
	struct place place = place_of(spot_at(line->view, address).at);
	struct source_line sources[MAX_INLINES];
	u32 fields = line->style->fields;
	size_t count = 0;

	if (options->inlines && place.symbol)
		count = place_source(&place, sources, MAX_INLINES);
	for (size_t inner = 0; inner + 1 < count; inner++)
		print_frame(printer, fields, address, &place, &sources[inner], true);
	print_frame(printer, fields, address, &place, count ? &sources[count - 1] : NULL, false);
	return name_list_has(&options->chain_stops, place_name(&place));
}

static bool copy_frames(struct printer *printer, const struct line *line, u64 address)
{
	struct frame_cache *cache = printer->frames;
	struct frame_text *frame =
		&cache->frames[address * 0x9e3779b97f4a7c15 >> (64 - FRAME_CACHE_BITS)];
	struct buffer *text = printer->text;
	size_t start = text->nr;
	bool stops;

	if (frame->address == address && frame->space == line->view->space.id &&
	    frame->fields == line->style->fields) {
		buffer_add(text, cache->text.chars + frame->at, frame->size);
		return frame->stops;
	}
	stops = print_frames(printer, line, address);
	if (cache->text.nr > FRAME_CACHE_TEXT) {
		memset(cache->frames, 0, sizeof(cache->frames));
		cache->text.nr = 0;
	}
	if (!text->failed && buffer_reserve(&cache->text, text->nr - start)) {
		*frame = (struct frame_text){
			address,	line->view->space.id, line->style->fields,
			cache->text.nr, text->nr - start,     stops
		};
		buffer_add(&cache->text, text->chars + start, frame->size);
	}
	return stops;
}

void print_chain(struct printer *printer, const struct line *line)
{
	const struct script_options *options = printer->styles->options;
	u64 left = MAX(options->max_stack, options->itrace.chain_size);

	for (u32 i = 0; i < line->chain_size && left; i++) {
		u64 address = printer->chains[line->chain + i];

		if (address >= (u64)PERF_CONTEXT_MAX)
			continue;
		if (copy_frames(printer, line, address))
			break;
		left--;
	}
}

/* For ELF files, perf's brstackoff shows addresses too. */
static void print_branch_end(struct printer *printer, const struct line *line, u64 address,
			     u32 form)
{
	bool dso = line->style->fields & FIELD_DSO;
	struct location at = {};
	struct place place;

	if (dso || form == FIELD_BRSTACKSYM)
		at = spot_at(line->view, address).at;
	place = form == FIELD_BRSTACKSYM ? place_of(at) : place_image_of(at);
	if (form == FIELD_BRSTACKSYM) {
		print_symbol(printer, &place, true);
	} else {
		text_string(printer->text, "0x");
		text_hex(printer->text, address, 0);
	}
	if (dso)
		print_dso(printer, &place);
}

void print_branches(struct printer *printer, const struct line *line)
{
	u32 forms = line->style->fields & (FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF);
	u32 form = forms & -forms;
	struct buffer *text = printer->text;

	for (u32 i = 0; form && i < line->nr_branches; i++) {
		const struct last_branch *branch = &printer->branches[line->branches + i];
		char marks[] = "/-/-/-/";

		if (form != FIELD_BRSTACKSYM)
			text_char(text, ' ');
		print_branch_end(printer, line, branch->from, form);
		text_char(text, '/');
		print_branch_end(printer, line, branch->to, form);
		if (branch->predicted || branch->mispredicted)
			marks[1] = branch->predicted ? 'P' : 'M';
		if (branch->flags & PT_IN_TX)
			marks[3] = 'X';
		if (branch->flags & PT_TX_ABORT)
			marks[5] = 'A';
		buffer_add(text, marks, sizeof(marks) - 1);
		text_decimal(text, branch->cycles, 0);
		text_string(text, "/ ");
	}
}

/* The code between a sample's last branches, oldest first. */
struct listing {
	struct printer *printer;
	const struct line *line;
	const struct symbol *symbol; /* last announced */
	u32 cycles;
};

static void announce(struct listing *listing, u64 address)
{
	struct place place = place_of(spot_at(listing->line->view, address).at);
	struct buffer *text = listing->printer->text;
	const struct symbol *last = listing->symbol;

	/* perf compares offsets, even where the last symbol was another file's. */
	if (!place.symbol || (last && place.address >= last->start && place.address < last->end))
		return;
	listing->symbol = place.symbol;
	text_char(text, '\t');
	print_symbol(listing->printer, &place, false);
	if (place.offset)
		text_printf(text, "%+d", (int)place.offset);
	text_char(text, ':');
	if (listing->line->style->fields & FIELD_SRCLINE)
		print_source_line(listing->printer, "\t", &place, NULL);
	text_char(text, '\n');
}

static void list_outcome(struct listing *listing, const struct last_branch *branch, u32 count)
{
	struct buffer *text = listing->printer->text;

	text_printf(text, "\t#%s%s%s%s", branch->predicted ? " PRED" : "",
		    branch->mispredicted ? " MISPRED" : "", branch->flags & PT_IN_TX ? " INTX" : "",
		    branch->flags & PT_TX_ABORT ? " ABORT" : "");
	if (!branch->cycles)
		return;
	listing->cycles += branch->cycles;
	text_printf(text, " %u cycles [%u]", branch->cycles, listing->cycles);
	if (count)
		text_printf(text, " %.2f IPC", (float)count / (float)branch->cycles);
}

/* @branch, if given, is the one at @address, which ended a block of @count instructions. */
static struct instruction list_instruction(struct listing *listing, u64 address,
					   const struct last_branch *branch, u32 count)
{
	const struct line *line = listing->line;
	struct instruction instruction = instruction_at(line->view, address, line->bits);
	struct spot spot = spot_at(line->view, address);
	struct printer *printer = listing->printer;
	struct buffer *text = printer->text;
	u32 fields = line->style->fields;
	size_t start;

	text_printf(text, "\t%016llx\t", (unsigned long long)address);
	start = text->nr;
	if (!instruction.size) {
		text_string(text, "<bad>");
	} else if (fields & FIELD_BRSTACKDISASM || printer->styles->options->disassemble) {
		print_disassembly(printer, &instruction, spot, line->bits);
	} else {
		text_string(text, "insn:");
		text_bytes(text, instruction.bytes, instruction.size);
		text_char(text, ' ');
	}
	if (branch)
		text_left(text, start, 30);
	if (fields & FIELD_BRSTACKINSNLEN)
		text_printf(text, "\tilen: %d", instruction.size);
	if (branch)
		list_outcome(listing, branch, count);
	text_char(text, '\n');
	if (fields & FIELD_SRCCODE && instruction.size)
		print_source_code(printer, line->task, spot.at);
	return instruction;
}

static bool crosses_rings(const struct listing *listing, u64 start, u64 end)
{
	u64 kernel = listing->printer->styles->recording->kernel_start;

	return start && end && (start >= kernel) != (end >= kernel);
}

static bool can_list(const struct listing *listing, u64 start, u64 end)
{
	u8 byte;

	return start && end && end - start < MAX_BLOCK && !crosses_rings(listing, start, end) &&
	       space_read(&listing->line->view->space, start, &byte, 1);
}

static void list_block(struct listing *listing, u64 address, const struct last_branch *branch)
{
	u64 end = branch->from;

	if (!can_list(listing, address, end))
		return;
	for (u32 count = 1; address <= end + PT_INSTRUCTION_MAX; count++) {
		u8 size;

		announce(listing, address);
		size = list_instruction(listing, address, address == end ? branch : NULL, count)
			       .size;
		if (address == end)
			return;
		if (!size)
			break;
		address += size;
	}
	text_string(listing->printer->text, "\tmismatch of LBR data and executable\n");
}

static void list_to_sample(struct listing *listing, u64 address)
{
	u64 ip = listing->line->ip.address, end = ip < address ? address + STRAY_BLOCK : ip;

	announce(listing, address);
	if (!can_list(listing, address, end)) {
		if (can_list(listing, ip, ip))
			list_instruction(listing, ip, NULL, 0);
		return;
	}
	while (address <= end) {
		struct instruction instruction = list_instruction(listing, address, NULL, 0);

		if (!instruction.size)
			return;
		if (instruction.branch && address != ip) {
			text_string(listing->printer->text, "\t... not reaching sample ...\n");
			return;
		}
		address += instruction.size;
	}
}

void print_branch_code(struct printer *printer, const struct line *line)
{
	const struct last_branch *newest = &printer->branches[line->branches];
	u64 limit = printer->styles->options->max_blocks;
	const struct last_branch *branch = newest + MIN(line->nr_branches - 1, limit ? limit : ~0U);
	struct listing listing = { printer, line, NULL, 0 };

	text_char(printer->text, '\n');
	if (can_list(&listing, branch->from, branch->from)) {
		announce(&listing, branch->from);
		list_instruction(&listing, branch->from, branch, 0);
	}
	while (branch > newest) {
		u64 start = (branch--)->to;

		/* Hardware that filters by ring records the way out of the kernel, but not in. */
		if (crosses_rings(&listing, start, branch->from) && branch > newest)
			branch--;
		list_block(&listing, start, branch);
	}
	if (newest->from != line->ip.address && !(newest->flags & PT_TX_ABORT))
		list_to_sample(&listing, newest->to);
}
