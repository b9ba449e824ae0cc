// SPDX-License-Identifier: MIT
#include <dwarf.h>

#include "base/trie.h"
#include "image/lines.h"

#define MAX_NESTING 256

struct survey {
	struct lines *lines;
	struct line_table *table;
	Dwarf_Die unit;
	size_t first_row; /* of the unit */
	struct arena arena;
	const struct trie *entries; /* of the functions so far that are not inlined */
	bool failed;
};

static void add_rows(struct survey *survey)
{
	struct source_row last = {};
	Dwarf_Lines *rows;
	size_t nr;

	if (dwarf_getsrclines(&survey->unit, &rows, &nr))
		return;
	for (size_t i = 0; i + 1 < nr; i++) {
		Dwarf_Line *line = dwarf_onesrcline(rows, i);
		const char *path = dwarf_linesrc(line, NULL, NULL);
		struct source_row row = { .function = NO_FUNCTION };
		bool ends;
		int number;

		if (!path || dwarf_lineendsequence(line, &ends) || ends ||
		    dwarf_lineno(line, &number) || number <= 0 ||
		    dwarf_lineaddr(line, &row.start) ||
		    dwarf_lineaddr(dwarf_onesrcline(rows, i + 1), &row.end) ||
		    dwarf_linebeginstatement(line, &row.statement))
			continue;
		row.path = lines_path(survey->lines, &survey->unit, path);
		row.line = number;
		row.statement |= last.statement && last.line == row.line && last.path == row.path;
		survey->failed |= !array_push(&survey->table->rows, row);
		last = row;
	}
}

/* Gives the function the rows in a range. Those inlined in it come later, and take theirs. */
static void claim_rows(const struct survey *survey, u64 start, u64 end, u32 function)
{
	struct source_row *rows = survey->table->rows.at;
	size_t low = survey->first_row, high = survey->table->rows.nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (rows[middle].start < start)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < survey->table->rows.nr && rows[low].start < end; low++)
		rows[low].function = function;
}

/* Of the copies that a linker has discarded, some point to 0 and some to the one that it kept. */
static bool is_kept(struct survey *survey, u64 entry)
{
	if (!entry || trie_get(survey->entries, entry))
		return false;
	survey->entries = trie_put(&survey->arena, survey->entries, entry, survey);
	return true;
}

/* Returns its index, or NO_FUNCTION if it has no code. */
static u32 add_function(struct survey *survey, Dwarf_Die *die, u32 caller)
{
	struct source_function function = { .name = lines_raw_name(die), .caller = caller };
	u32 index = survey->table->functions.nr;
	const char *path;
	Dwarf_Addr base, start, end;
	ptrdiff_t next = dwarf_ranges(die, 0, &base, &start, &end);
	int line;

	if (next <= 0)
		return NO_FUNCTION;
	if (dwarf_entrypc(die, &function.entry))
		function.entry = start;
	if (caller == NO_FUNCTION && !is_kept(survey, function.entry))
		return NO_FUNCTION;
	path = dwarf_decl_file(die);
	function.path = path ? lines_path(survey->lines, &survey->unit, path) : NULL;
	function.line = dwarf_decl_line(die, &line) ? 0 : line;
	if (!array_push(&survey->table->functions, function)) {
		survey->failed = true;
		return NO_FUNCTION;
	}
	for (; next > 0; next = dwarf_ranges(die, next, &base, &start, &end))
		claim_rows(survey, start, end, index);
	return index;
}

static void add_functions(struct survey *survey, Dwarf_Die *parent, u32 within, int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);
		u32 function = within;

		if (tag == DW_TAG_subprogram)
			function = add_function(survey, &die, NO_FUNCTION);
		else if (tag == DW_TAG_inlined_subroutine && within != NO_FUNCTION)
			function = add_function(survey, &die, within);
		add_functions(survey, &die, function, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

/* Rows outside every function are of discarded code, unless the unit does without functions. */
static void drop_strays(const struct survey *survey)
{
	struct source_row *rows = survey->table->rows.at;
	Dwarf_Die unit = survey->unit;
	bool assembly = dwarf_srclang(&unit) == DW_LANG_Mips_Assembler;
	size_t kept = survey->first_row;

	for (size_t i = kept; i < survey->table->rows.nr; i++) {
		if (rows[i].function != NO_FUNCTION ||
		    (assembly && dwarf_haspc(&unit, rows[i].start) > 0))
			rows[kept++] = rows[i];
	}
	survey->table->rows.nr = kept;
}

bool lines_table(struct lines *lines, struct line_table *table)
{
	struct survey survey = { .lines = lines, .table = table };
	Dwarf *dwarf = lines_dwarf(lines);
	Dwarf_CU *unit = NULL;
	Dwarf_Die split;
	u8 type;

	while (dwarf && !survey.failed &&
	       !dwarf_get_units(dwarf, unit, &unit, NULL, &type, &survey.unit, &split)) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		survey.first_row = table->rows.nr;
		add_rows(&survey);
		add_functions(&survey, type == DW_UT_skeleton && split.addr ? &split : &survey.unit,
			      NO_FUNCTION, 0);
		drop_strays(&survey);
	}
	survey.failed |= survey.arena.failed;
	arena_free(&survey.arena);
	return !survey.failed;
}
