/* SPDX-License-Identifier: MIT */
/* A table of symbols that gives the answers perf gives. Once filled, any thread may use it. */
#ifndef PTCAP_IMAGE_SYMBOLS_H
#define PTCAP_IMAGE_SYMBOLS_H

#include "image/binary.h"
#include "image/place.h"

/* A zeroed one is empty. Names point into what it was filled from, which must outlive it. */
struct symbols {
	struct symbol_node *nodes;
	size_t nr, room;
	struct symbol_tree {
		struct symbol_node *rbh_root;
	} tree;
	bool demangle;
	char *names; /* those that had to be copied */
};

/*
 * The symbols of @names, at their offsets in @code, with its PLT entries. The two are the same
 * file unless the symbols were split off.
 */
void symbols_from_binary(struct symbols *symbols, const struct binary *names,
			 const struct binary *code);
/* Those of a vmlinux, at their addresses plus @shift. */
void symbols_from_vmlinux(struct symbols *symbols, const struct binary *vmlinux, u64 shift);
/* The text of /proc/kallsyms. With a @shift it is from another boot, so modules are left out. */
void symbols_from_kallsyms(struct symbols *symbols, struct bytes text, u64 shift);
/* The text of a JIT's /tmp/perf-PID.map. */
void symbols_from_perf_map(struct symbols *symbols, struct bytes text);
void symbols_free(struct symbols *symbols);

/* The address of one symbol, without making a table. 0 if it is not there. */
u64 kallsyms_address(struct bytes text, const char *name);
u64 binary_symbol_address(const struct binary *binary, const char *name);

struct symbol *symbols_find(const struct symbols *symbols, u64 address);

/* Every symbol, aliases and repeats included, for @index below @nr. */
struct symbol *symbols_at(const struct symbols *symbols, size_t index);

/*
 * The functions called @name, raw or demangled and whatever their version, by address and each
 * once. Fills up to @max, and returns how many there are up to that.
 */
size_t symbols_named(const struct symbols *symbols, const char *name, struct symbol **found,
		     size_t max);

/* Made at first use; release it with symbol_forget() unless a table holds the symbol. */
const char *symbol_name(struct symbol *symbol, bool demangle);
void symbol_forget(struct symbol *symbol);
/* As perf shows C++ and Rust names, in memory to free. NULL if @name is not mangled. */
char *demangled(const char *name);

/* For the functions above that fill a table: reserve once, add, and settle after each source. */
bool symbols_reserve(struct symbols *symbols, size_t count);
void symbols_add(struct symbols *symbols, struct symbol symbol);
void symbols_settle(struct symbols *symbols);

#endif
