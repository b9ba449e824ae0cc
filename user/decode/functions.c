// SPDX-License-Identifier: MIT
#include "decode/functions.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/quote.h"
#include "image/stubs.h"

#define UNKNOWN_NAME "[unknown]"
#define STACK_FLAGS (PT_CALL | PT_RETURN | PT_ASYNC | PT_TRACE_BEGIN | PT_TRACE_END)

static const struct {
	const char *pattern;
	enum function_trait trait;
} known[] = {
	{ "_dl_runtime_resolve*", FUNCTION_STUB },
	{ "__x86_indirect_*", FUNCTION_STUB },
	{ "__llvm_retpoline_*", FUNCTION_STUB },
	{ "__SCT__*", FUNCTION_STUB },
	{ "*.cold", FUNCTION_COLD },
	{ "*.cold.*", FUNCTION_COLD },
	{ "swapcontext", FUNCTION_SWITCHES },
	{ "__swapcontext", FUNCTION_SWITCHES },
	{ "jump_fcontext", FUNCTION_SWITCHES },
	{ "_Unwind_*", FUNCTION_UNWINDS },
};

/* A place, and how far the function that holds it reaches. */
struct locus {
	struct location at;
	struct place place;
	u64 start, end; /* both 0 if nothing says */
};

static struct locus locus_of(struct location at)
{
	struct locus locus = { .at = at, .place = place_true_of(at) };

	if (locus.place.symbol) {
		locus.start = locus.place.symbol->start;
		locus.end = MAX(locus.place.symbol->end, locus.start + 1);
	} else {
		place_between_starts(&locus.place, &locus.start, &locus.end);
	}
	return locus;
}

static u32 traits_of(const struct place *place)
{
	u32 traits = place->kernel ? FUNCTION_KERNEL : 0;
	const char *name;

	if (!place->symbol)
		return traits;
	if (place->symbol->plt)
		return traits | FUNCTION_STUB | FUNCTION_PLT;
	name = place->symbol->raw_name;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		const char *pattern = known[i].pattern;

		if ((*pattern == '*' ? strstr(name, ".cold") != NULL : *pattern == *name) &&
		    !fnmatch(pattern, name, 0))
			traits |= known[i].trait;
	}
	return traits;
}

static u64 site_of(const struct place *place)
{
	return place->address + (place->kernel ? 0 : (uintptr_t)place->image * HASH_ODD) ?: 1;
}

u32 functions_name(struct functions *functions, const char *name)
{
	u32 number;

	functions->scratch.nr = 0;
	text_printable(&functions->scratch, name, "");
	number = names_number(&functions->names, text_terminated(&functions->scratch));
	functions->failed |= !number || functions->scratch.failed;
	return number ?: 1;
}

bool functions_init(struct functions *functions)
{
	u32 name = functions_name(functions, UNCERTAIN_NAME);

	return !functions->failed &&
	       array_push(functions, (struct function){ .name = name, .dso = name });
}

void functions_free(struct functions *functions)
{
	free(functions->at);
	free(functions->lookup.slots);
	names_free(&functions->names);
	buffer_free(&functions->scratch);
}

static void name_function(char *name, size_t room, const struct place *place, bool has_start)
{
	const char *dso = place->dso_short ?: UNKNOWN_NAME;

	if (has_start)
		snprintf(name, room, "%.255s+%#" PRIx64, dso, place_link_address(place));
	else
		snprintf(name, room, *dso == '[' ? "%.255s" : "[%.255s]", dso);
}

/* The two halves of a stub that binds lazily are one function. */
static u64 key_of(const struct locus *locus)
{
	const struct symbol *symbol = locus->place.symbol;
	struct place first = locus->place;

	if (symbol && !symbol->plt)
		return (uintptr_t)symbol;
	first.address = symbol	   ? (uintptr_t)symbol->raw_name :
			locus->end ? locus->start :
				     UINT64_MAX;
	return site_of(&first);
}

/* With a @body, it is a function within that one which was called at the locus. */
static u32 find(struct functions *functions, const struct locus *locus, u32 body)
{
	struct place place = locus->place;
	bool has_start = !place.symbol && (body || locus->end);
	struct function function = { .at = locus->at };
	char name[NAME_MAX + 32];
	u32 number;

	if (has_start && !body) {
		function.at.offset -= place.address - locus->start;
		place.address = locus->start;
	}
	number = lookup_number(&functions->lookup, body ? site_of(&place) : key_of(locus),
			       functions->nr);
	functions->failed |= !number;
	if (number < functions->nr)
		return number;
	if (!place.symbol)
		name_function(name, sizeof(name), &place, has_start);
	function.body = body ?: number;
	function.name = functions_name(functions, place_name(&place) ?: name);
	function.dso = functions_name(functions, place.dso_short ?: UNKNOWN_NAME);
	function.traits = traits_of(&place);
	if (array_push(functions, function))
		return number;
	functions->failed = true;
	return FUNCTION_UNCERTAIN;
}

u32 function_at(struct functions *functions, struct location at)
{
	struct locus locus = locus_of(at);

	return find(functions, &locus, 0);
}

static bool together(struct location from, struct location to)
{
	struct locus first = locus_of(from), second;
	const struct symbol *symbol = first.place.symbol;
	u64 address = first.place.address + (to.offset - from.offset);

	/* A symbol with no size of its own, as _init is, reaches over the stubs after it. */
	if (from.region == to.region && address >= first.start && address < first.end &&
	    (!symbol || strcmp(symbol->raw_name, "_init") != 0))
		return true;
	second = locus_of(to);
	return key_of(&first) == key_of(&second);
}

bool edge_moves_stack(const struct pt_edge *edge)
{
	return edge->flags & STACK_FLAGS ||
	       (edge->to.region && !together(pt_edge_start(edge), edge->to));
}

/* The @size bytes before @at, or NULL. */
static const u8 *code_before(struct location at, size_t size)
{
	size_t available = 0;
	const u8 *code =
		at.region ? at.region->code(at.region, at.offset - size, &available) : NULL;

	return available >= size ? code : NULL;
}

/* As the place to which longjmp() goes does: E8 is a direct call, FF 15 one through the GOT. */
static bool follows_call(struct location at)
{
	const u8 *code = code_before(at, 6);

	return code && (code[1] == 0xe8 || (code[0] == 0xff && code[1] == 0x15));
}

/* A retpoline jumps by storing a register over its return address: mov %reg,(%rsp); ret. */
static bool is_retpoline(struct location at)
{
	const u8 *code = code_before((struct location){ at.region, at.offset + 5 }, 5);

	return code && (load32(code) & 0xffc7fffb) == 0x24048948 && code[4] == 0xc3;
}

/* Such a call only fetches an address, or steers speculation. No return matches it. */
static bool is_local_call(const struct pt_edge *edge, const struct place *to)
{
	if (edge->indirect || edge->from.region != edge->to.region)
		return false;
	if (edge->to.offset == edge->from.offset + edge->size || is_retpoline(edge->to))
		return !to->symbol || to->offset;
	return to->symbol && to->offset && together(edge->from, edge->to);
}

static u64 site_after(const struct pt_edge *edge)
{
	struct place from = place_image_of(edge->from);

	return site_of(&from) + (edge->flags & PT_ASYNC ? 0 : edge->size);
}

static struct step ending_step(const struct pt_edge *edge)
{
	if (edge->flags & PT_TRACE_BEGIN)
		return (struct step){ .type = STEP_NOWHERE };
	if (edge->flags & (PT_CALL | PT_ASYNC))
		return (struct step){ .type = STEP_PAUSE, .site = site_after(edge) };
	return (struct step){ .type = STEP_EXIT, .returns = edge->flags & PT_RETURN };
}

static enum step_type type_of(const struct pt_edge *edge, const struct place *to, u32 from_traits)
{
	if (edge->flags & PT_TRACE_BEGIN)
		return STEP_BEGIN;
	if (edge->flags & PT_CALL)
		return is_local_call(edge, to) ? STEP_PLAIN : STEP_CALL;
	if (from_traits & FUNCTION_KERNEL && !to->kernel && edge->flags & PT_RETURN)
		return STEP_RESUME;
	if (from_traits & FUNCTION_SWITCHES && edge->indirect)
		return STEP_SWITCH;
	if (edge->flags & PT_RETURN && !is_retpoline(pt_edge_start(edge)))
		return STEP_RETURN;
	return from_traits & FUNCTION_PLT ? STEP_PASS : STEP_JUMP;
}

struct step edge_step(struct functions *functions, const struct pt_edge *edge)
{
	struct step step = { .type = STEP_PLAIN, .indirect = edge->indirect };
	u32 from = FUNCTION_UNCERTAIN, traits;
	struct locus to;
	bool lands;

	if (edge->flags & PT_TRACE_END)
		return ending_step(edge);
	if (!edge_moves_stack(edge))
		return step;
	if (edge->indirect && !(edge->flags & (PT_TRACE_BEGIN | PT_CALL)))
		from = function_at(functions, edge->from);
	traits = functions->at[from].traits;
	to = locus_of(edge->to);
	step.type = type_of(edge, &to.place, traits);
	step.returns = step.type == STEP_RETURN;
	step.site = step.type == STEP_CALL ? site_after(edge) : site_of(&to.place);
	step.function = find(functions, &to, 0);
	step.entry = step.type == STEP_CALL || step.type == STEP_PASS ||
		     (to.end && to.place.address == to.start);
	if (to.place.symbol || step.type == STEP_RETURN)
		return step;

	/* With no name to go by, a jump unwinds only if it looks like one that does. */
	lands = traits & FUNCTION_UNWINDS || follows_call(edge->to);
	step.indirect &= lands;
	step.entry |= !to.end && !lands;
	if (step.entry && to.place.image && (!to.end || to.place.address != to.start))
		step.function = find(functions, &to, step.function);
	return step;
}
