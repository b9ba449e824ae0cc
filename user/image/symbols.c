// SPDX-License-Identifier: MIT
/*
 * Symbols can overlap: an _init with no size is stretched over the PLT entries that follow it.
 * perf then names an address after whichever it meets first in a red-black tree. To print the same
 * names we keep the same kind of tree, and change it in the same order.
 */
#include "image/symbols.h"

#include <bsd/sys/tree.h>
#include <libiberty/demangle.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define PAGE 4096

struct symbol_node {
	RB_ENTRY(symbol_node) link;
	struct symbol symbol;
};

/* Never equal, so that a later symbol goes after the others at its address. */
static int compare_nodes(const struct symbol_node *a, const struct symbol_node *b)
{
	return a->symbol.start < b->symbol.start ? -1 : 1;
}

/* NOLINTNEXTLINE */
RB_GENERATE_INTERNAL(symbol_tree, symbol_node, link, compare_nodes, static __maybe_unused)

char *demangled(const char *name)
{
	return name[0] == '_' ? cplus_demangle(name, DMGL_NO_OPTS) : NULL;
}

const char *symbol_name(struct symbol *symbol, bool demangle)
{
	const char *shown = atomic_load_explicit(&symbol->shown, memory_order_acquire);
	char *made, *plain;

	if (likely(shown))
		return shown;
	made = plain = demangle ? demangled(symbol->raw_name) : NULL;
	if (symbol->plt) {
		if (asprintf(&made, "%.1023s@plt", plain ?: symbol->raw_name) < 0)
			made = NULL;
		free(plain);
	}
	if (!atomic_compare_exchange_strong(&symbol->shown, &shown, made ?: symbol->raw_name))
		free(made);
	return symbol->shown;
}

void symbol_forget(struct symbol *symbol)
{
	if (symbol->shown != symbol->raw_name)
		free((void *)symbol->shown);
}

bool symbols_reserve(struct symbols *symbols, size_t count)
{
	symbols->nodes = count ? calloc(count, sizeof(*symbols->nodes)) : NULL;
	symbols->room = symbols->nodes ? count : 0;
	return symbols->nodes;
}

void symbols_add(struct symbols *symbols, struct symbol symbol)
{
	if (symbols->nr == symbols->room)
		return;
	symbols->nodes[symbols->nr].symbol = symbol;
	RB_INSERT(symbol_tree, &symbols->tree, &symbols->nodes[symbols->nr++]);
}

static int rank(const struct symbol *symbol)
{
	return 4 * (symbol->end != symbol->start) + 2 * (symbol->binding != STB_WEAK) +
	       (symbol->binding == STB_GLOBAL);
}

/* Of two names for one address: sized, then strong, then fewest underscores, then longest. */
static bool is_preferred(const struct symbols *symbols, struct symbol *first, struct symbol *second)
{
	const char *a, *b;

	if (rank(first) != rank(second))
		return rank(first) > rank(second);
	if (!strcmp(first->raw_name, second->raw_name))
		return true;
	a = symbol_name(first, symbols->demangle);
	b = symbol_name(second, symbols->demangle);
	if (strspn(a, "_") != strspn(b, "_"))
		return strspn(a, "_") < strspn(b, "_");
	if (strlen(a) != strlen(b))
		return strlen(a) > strlen(b);
	return strncmp(a, "SyS", 3) != 0 && strncmp(a, "compat_SyS", 10) != 0;
}

/* A symbol with no size reaches to the next one, but not from the kernel to a module. */
static u64 implied_end(const struct symbol *symbol, const struct symbol_node *next)
{
	if (next && next->symbol.in_module == symbol->in_module)
		return next->symbol.start;
	return roundup(symbol->start, PAGE) + PAGE;
}

void symbols_settle(struct symbols *symbols)
{
	struct symbol_node *kept = NULL, *node, *next;

	for (node = RB_MIN(symbol_tree, &symbols->tree); node; node = next) {
		next = RB_NEXT(symbol_tree, &symbols->tree, node);
		if (node->symbol.end == node->symbol.start)
			node->symbol.end = implied_end(&node->symbol, next);
		if (!kept || kept->symbol.start != node->symbol.start) {
			kept = node;
		} else if (is_preferred(symbols, &kept->symbol, &node->symbol)) {
			RB_REMOVE(symbol_tree, &symbols->tree, node);
		} else {
			RB_REMOVE(symbol_tree, &symbols->tree, kept);
			kept = node;
		}
	}
}

struct symbol *symbols_find(const struct symbols *symbols, u64 address)
{
	struct symbol_node *node = RB_ROOT(&symbols->tree);

	while (node) {
		if (address < node->symbol.start)
			node = RB_LEFT(node, link);
		else if (address < node->symbol.end || address == node->symbol.start)
			return &node->symbol;
		else
			node = RB_RIGHT(node, link);
	}
	return NULL;
}

struct symbol *symbols_at(const struct symbols *symbols, size_t index)
{
	return &symbols->nodes[index].symbol;
}

static bool is_version_of(const char *full, const char *name)
{
	size_t length = strlen(name);

	return !strncmp(full, name, length) && (!full[length] || full[length] == '@');
}

size_t symbols_named(const struct symbols *symbols, const char *name, struct symbol **found,
		     size_t max)
{
	size_t nr = 0;

	for (size_t i = 0; i < symbols->nr && nr < max; i++) {
		struct symbol *symbol = symbols_at(symbols, i);
		size_t at = 0;

		if (symbol->data || symbol->plt ||
		    !(is_version_of(symbol->raw_name, name) ||
		      is_version_of(symbol_name(symbol, symbols->demangle), name)))
			continue;
		while (at < nr && found[at]->start < symbol->start)
			at++;
		if (at < nr && found[at]->start == symbol->start)
			continue;
		memmove(&found[at + 1], &found[at], (nr++ - at) * sizeof(struct symbol *));
		/* An alias with no size has the extent of the name that was kept. */
		if (symbol->end == symbol->start)
			symbol = symbols_find(symbols, symbol->start) ?: symbol;
		found[at] = symbol;
	}
	return nr;
}

void symbols_free(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->nr; i++)
		symbol_forget(symbols_at(symbols, i));
	free(symbols->nodes);
	free(symbols->names);
	*symbols = (struct symbols){};
}
