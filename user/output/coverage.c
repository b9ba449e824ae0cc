// SPDX-License-Identifier: MIT
#include "output/coverage.h"

#include "image/line_table.h"
#include "pt/instruction.h"

/* Where the file's code can be read. */
struct window {
	const struct region *region;
	u64 shift; /* from an offset to a link address */
	u8 bits;
};

struct survey {
	const struct census *census;
	struct line_table table;
	ARRAY(struct window) windows;
	struct pairs steps;    /* from each address on, instructions ran this often */
	struct pairs outcomes; /* of branches, by address and by whether taken */
	u64 *loops;	       /* by function: its jumps back to its own entry */
	coverage *result;
	bool failed;
};

static void add_window(struct survey *survey, const struct pt_edge *edge, u64 address)
{
	struct window window = { edge->from.region, address - edge->from.offset, edge->bits };

	for (size_t i = survey->windows.nr; i--;) {
		if (survey->windows.at[i].region == window.region)
			return;
	}
	survey->failed |= !array_push(&survey->windows, window);
}

static void count_code(struct survey *survey, const struct image *image)
{
	const struct census *census = survey->census;

	for (u32 i = 0; i < census->nr_edges; i++) {
		const struct pt_edge *edge = &census->edges[i];
		struct place place = place_image_of(edge->from);
		u64 count = census->counts[i], from;

		if (!count || place.image != image || !edge->instructions)
			continue;
		from = place_link_address(&place);
		add_window(survey, edge, from);
		pairs_add(&survey->steps, from - edge->lead, 0, count);
		pairs_add(&survey->steps, from + (pt_edge_completes(edge) ? edge->size : 0), 0,
			  -count);
		if (edge->conditional || pt_edge_branches(edge))
			pairs_add(&survey->outcomes, from, pt_edge_branches(edge), count);
	}
	pairs_settle(&survey->steps);
	pairs_settle(&survey->outcomes);
	for (size_t i = 1; i < survey->steps.nr; i++)
		survey->steps.at[i].count += survey->steps.at[i - 1].count;
	survey->failed |= survey->steps.failed || survey->outcomes.failed;
}

/* The count of the instruction at @start, or of a later one before @end that ran more often. */
static u64 most_runs(const struct survey *survey, u64 start, u64 end)
{
	const struct pairs *steps = &survey->steps;
	size_t next = pairs_find(steps, start, 1);
	u64 most = next ? steps->at[next - 1].count : 0;

	for (; next < steps->nr && steps->at[next].first < end; next++)
		most = MAX(most, steps->at[next].count);
	return most;
}

static const u8 *code_at(const struct survey *survey, u64 address, size_t *size,
			 const struct window **found)
{
	for (size_t i = 0; i < survey->windows.nr; i++) {
		const struct window *window = *found = &survey->windows.at[i];
		const u8 *code =
			window->region->code(window->region, address - window->shift, size);

		if (code)
			return code;
	}
	return NULL;
}

static bool selects(const struct survey *survey, u64 address)
{
	const struct window *window;
	size_t size;

	if (!survey->census->selection->symbols.nr)
		return true;
	return code_at(survey, address, &size, &window) &&
	       census_selects(survey->census,
			      (struct location){ window->region, address - window->shift });
}

static void add(struct survey *survey, struct covered covered)
{
	survey->failed |= !array_push(survey->result, covered);
}

static void note_jump(struct survey *survey, u32 function, u64 target, u64 count)
{
	for (; function != NO_FUNCTION; function = survey->table.functions.at[function].caller) {
		if (survey->table.functions.at[function].entry == target)
			survey->loops[function] += count;
	}
}

/* Branches that never ran are in no edge, so the row's code is decoded. */
static void add_branches(struct survey *survey, const struct source_row *row)
{
	struct pt_instruction insn;

	for (u64 address = row->start; address < row->end; address += insn.size) {
		struct covered branch = { row->path, .line = row->line, .type = COVERED_BRANCH };
		const struct window *window;
		size_t size;
		const u8 *code = code_at(survey, address, &size, &window);

		if (!code || !pt_instruction_decode(code, size, window->bits, &insn))
			return;
		if (insn.exit != PT_EXIT_CONDITIONAL &&
		    (insn.exit != PT_EXIT_DIRECT || insn.pushes))
			continue;
		branch.instance = address;
		branch.count = pairs_count(&survey->outcomes, address, false);
		branch.taken = pairs_count(&survey->outcomes, address, true);
		if (insn.displacement < 0)
			note_jump(survey, row->function, address + insn.size + insn.displacement,
				  branch.taken);
		if (insn.exit == PT_EXIT_CONDITIONAL)
			add(survey, branch);
	}
}

static void add_row(struct survey *survey, const struct source_row *row)
{
	size_t before = survey->result->nr;

	add_branches(survey, row);
	if (row->statement || survey->result->nr > before)
		add(survey, (struct covered){ .path = row->path,
					      .line = row->line,
					      .type = COVERED_LINE,
					      .instance = row->function,
					      .count = most_runs(survey, row->start, row->end) });
}

static void add_function(struct survey *survey, u32 index)
{
	const struct source_function *function = &survey->table.functions.at[index];
	u64 runs = most_runs(survey, function->entry, function->entry);

	/* A gap can hide the call, but not the loop that came of it. */
	if (runs)
		runs = runs > survey->loops[index] ? runs - survey->loops[index] : 1;
	if (function->name && function->path && function->line)
		add(survey, (struct covered){ function->path, function->name, function->line,
					      COVERED_FUNCTION, index, .count = runs });
}

static int compare_subjects(const struct covered *a, const struct covered *b)
{
	int order = a->path == b->path ? 0 : strcmp(a->path, b->path);

	order = order ?: COMPARE(a->type, b->type) ?: COMPARE(a->line, b->line);
	if (order || a->type == COVERED_LINE)
		return order;
	return a->name ? strcmp(a->name, b->name) : COMPARE(a->instance, b->instance);
}

static int in_order(const void *left, const void *right)
{
	const struct covered *a = left, *b = right;

	return compare_subjects(a, b)			 ?:
		       COMPARE(a->instance, b->instance) ?:
							   COMPARE(b->count, a->count);
}

/* Within one copy of a function, a line ran as often as its busiest part. */
static void add_up_copies(coverage *result)
{
	size_t kept = 1;

	qsort(result->at, result->nr, sizeof(struct covered), in_order);
	for (size_t i = 1; i < result->nr; i++) {
		struct covered *last = &result->at[kept - 1], *next = &result->at[i];

		if (compare_subjects(last, next)) {
			result->at[kept++] = *next;
		} else if (last->instance != next->instance) {
			last->instance = next->instance;
			last->count += next->count;
		}
	}
	result->nr = kept;
}

static void survey_table(struct survey *survey, const struct image *image)
{
	const struct line_table *table = &survey->table;

	survey->loops = calloc(table->functions.nr + 1, sizeof(u64));
	survey->failed |= !survey->loops;
	count_code(survey, image);
	for (size_t i = 0; i < table->rows.nr && !survey->failed; i++) {
		if (selects(survey, table->rows.at[i].start))
			add_row(survey, &table->rows.at[i]);
	}
	for (u32 i = 0; i < table->functions.nr && !survey->failed; i++) {
		if (selects(survey, table->functions.at[i].entry))
			add_function(survey, i);
	}
	if (survey->result->nr)
		add_up_copies(survey->result);
}

int coverage_of(const struct census *census, const struct subject *subject, coverage *result)
{
	struct survey survey = { .census = census, .result = result };

	survey.failed = !place_line_table(&subject->place, &survey.table);
	if (survey.table.rows.nr)
		survey_table(&survey, subject->place.image);
	line_table_free(&survey.table);
	free(survey.windows.at);
	free(survey.steps.at);
	free(survey.outcomes.at);
	free(survey.loops);
	return survey.failed ? no_memory(census->err) : 0;
}
