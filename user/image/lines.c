// SPDX-License-Identifier: MIT
#include "image/lines.h"

#include <dwarf.h>

#include "base/trie.h"
#include "image/origins.h"
#include "image/symbols.h"

#define MAX_NESTING 256

/* Addresses of a compilation unit, or of a function in one. */
struct span {
	u64 start, end;
	Dwarf_Die die;
	struct span_index *functions; /* of a unit */
};

struct span_index {
	ARRAY(struct span) spans;
	bool filled;
};

struct lines {
	struct binary binary;
	Dwarf *dwarf;
	bool demangle;
	struct span_index units;
	ARRAY(struct span_index *) indexes;
	struct origins origins;
	struct arena arena;
	const struct trie *strings; /* ours, by the address of libdw's */
};

static int compare_spans(const void *a, const void *b)
{
	const struct span *left = a, *right = b;

	return COMPARE(left->start, right->start);
}

static void add_spans(struct span_index *index, Dwarf_Die *die, struct span_index *functions)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	/* The linker puts what it has discarded at address 0. */
	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0)
		if (start && start < end &&
		    !array_push(&index->spans, (struct span){ start, end, *die, functions }))
			return;
}

static void sort_spans(struct span_index *index)
{
	if (index->spans.nr)
		qsort(index->spans.at, index->spans.nr, sizeof(struct span), compare_spans);
	index->filled = true;
}

/* Of spans with one start, the first: that is the copy of an inline function that was kept. */
static struct span *find_span(const struct span_index *index, u64 address)
{
	struct span *spans = index->spans.at;
	size_t low = 0, high = index->spans.nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (spans[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low > 1 && spans[low - 2].start == spans[low - 1].start &&
	       address < spans[low - 2].end)
		low--;
	return low && address < spans[low - 1].end ? &spans[low - 1] : NULL;
}

/* Not from .debug_aranges, which clang leaves out. */
static void index_units(struct lines *lines)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (!dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &die, NULL)) {
		struct span_index *functions = arena_alloc(&lines->arena, sizeof(*functions));

		if (!functions || !array_push(&lines->indexes, functions))
			break;
		add_spans(&lines->units, &die, functions);
	}
	sort_spans(&lines->units);
}

static void index_functions(struct span_index *index, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			add_spans(index, &die, NULL);
		index_functions(index, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

struct lines *lines_new(const struct binary *binary, bool demangle)
{
	struct lines *lines = calloc(1, sizeof(*lines));
	struct binary own = *binary;

	if (!lines) {
		binary_close(&own);
		return NULL;
	}
	lines->binary = own;
	lines->demangle = demangle;
	lines->dwarf = own.elf ? dwarf_begin_elf(own.elf, DWARF_C_READ, NULL) : NULL;
	if (lines->dwarf)
		index_units(lines);
	return lines;
}

void lines_free(struct lines *lines)
{
	if (!lines)
		return;
	for (size_t i = 0; i < lines->indexes.nr; i++)
		free(lines->indexes.at[i]->spans.at);
	free(lines->indexes.at);
	free(lines->origins.list.at);
	free(lines->units.spans.at);
	arena_free(&lines->arena);
	dwarf_end(lines->dwarf);
	binary_close(&lines->binary);
	free(lines);
}

const char *lines_origin(struct lines *lines, const struct binary *code, u64 address)
{
	return origin_of(&lines->origins,
			 lines->binary.elf || !code ? lines->binary.elf : code->elf, address);
}

Dwarf *lines_dwarf(const struct lines *lines)
{
	return lines->dwarf;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static u64 number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

static const char *remember(struct lines *lines, const char *original, char *made)
{
	lines->strings = trie_put(&lines->arena, lines->strings, (uintptr_t)original, made);
	return made ?: original;
}

const char *lines_raw_name(Dwarf_Die *die)
{
	return string_of(die, DW_AT_linkage_name)	       ?:
		       string_of(die, DW_AT_MIPS_linkage_name) ?:
								 string_of(die, DW_AT_name);
}

static const char *function_name(struct lines *lines, Dwarf_Die *die)
{
	const char *name = lines_raw_name(die);
	const char *known = trie_get(lines->strings, (uintptr_t)name);
	char *plain;

	if (known || !name || !lines->demangle)
		return known ?: name;
	plain = demangled(name);
	known = remember(lines, name, arena_printf(&lines->arena, "%s", plain ?: name));
	free(plain);
	return known;
}

const char *lines_path(struct lines *lines, Dwarf_Die *unit, const char *path)
{
	const char *directory = string_of(unit, DW_AT_comp_dir);

	if (!path || path[0] == '/' || !directory)
		return path ?: "??";
	return trie_get(lines->strings, (uintptr_t)path) ?:
		       remember(lines, path, arena_printf(&lines->arena, "%s/%s", directory, path));
}

/* Fills @scopes with the function at @address, then those inlined there, outermost first. */
static size_t find_scopes(struct span *unit, u64 address, Dwarf_Die *scopes)
{
	const struct span *function;
	size_t nr = 0;
	Dwarf_Die die;
	int end;

	if (!unit->functions->filled) {
		index_functions(unit->functions, &unit->die, 0);
		sort_spans(unit->functions);
	}
	function = find_span(unit->functions, address);
	if (!function)
		return 0;
	scopes[nr++] = die = function->die;
	for (end = dwarf_child(&die, &die); !end && nr < MAX_NESTING;) {
		if (dwarf_haspc(&die, address) <= 0) {
			end = dwarf_siblingof(&die, &die);
			continue;
		}
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			scopes[nr++] = die;
		end = dwarf_child(&die, &die);
	}
	return nr;
}

size_t lines_find(struct lines *lines, u64 address, struct source_line *found, size_t max)
{
	struct span *unit = find_span(&lines->units, address);
	Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
	const char *path = dwarf_linesrc(row, NULL, NULL);
	Dwarf_Die scopes[MAX_NESTING];
	size_t nr = 0, depth;
	Dwarf_Files *files;
	int line;

	if (!row || !max || dwarf_lineno(row, &line) || dwarf_getsrcfiles(&unit->die, &files, NULL))
		return 0;
	depth = find_scopes(unit, address, scopes);
	if (!depth)
		found[nr++] =
			(struct source_line){ NULL, lines_path(lines, &unit->die, path), line };
	while (depth-- && nr < max) {
		Dwarf_Die *scope = &scopes[depth];

		found[nr++] = (struct source_line){ function_name(lines, scope),
						    lines_path(lines, &unit->die, path), line };
		path = dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL);
		line = (int)number_of(scope, DW_AT_call_line);
	}
	return nr;
}
