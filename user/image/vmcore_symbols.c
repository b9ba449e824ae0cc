// SPDX-License-Identifier: MIT
/* The tables that /proc/kallsyms is made from, read out of a dump. */
#include <ctype.h>
#include <elf.h>
#include <inttypes.h>

#include "base/reader.h"
#include "base/text.h"
#include "image/vmcore.h"

#define MAX_TABLE (64 << 20)
#define MAX_SYMBOL_TEXT (256 << 20)
#define MAX_MODULES 4096
#define MAX_NAME 512
#define MAX_MODULE_NAME 56
#define TOKENS 256
#define LONG_NAME 0x80

/* With a NUL after it. No data if it cannot be read. */
static struct bytes load(struct vmcore_view view, u64 address, u64 size)
{
	u8 *data = size <= MIN(MAX_TABLE, view.core->file_size) ? calloc(size + 1, 1) : NULL;

	if (data && vmcore_read_virtual(view, address, data, size))
		return (struct bytes){ data, size };
	free(data);
	return (struct bytes){};
}

struct kernel_tables {
	struct bytes names, tokens, offsets;
	u16 token_start[TOKENS];
	u64 base;
};

static u64 address_of(struct vmcore_view view, const char *key)
{
	u64 address = 0;

	vmcore_info(view.core, key, 16, &address);
	return address;
}

/* The names come before the tokens, and those just before their index. */
static bool load_tables(struct vmcore_view view, struct kernel_tables *tables)
{
	u64 names = address_of(view, "SYMBOL(kallsyms_names)");
	u64 tokens = address_of(view, "SYMBOL(kallsyms_token_table)");
	u64 index = address_of(view, "SYMBOL(kallsyms_token_index)");
	u32 count;

	if (!vmcore_read_virtual(view, address_of(view, "SYMBOL(kallsyms_num_syms)"), &count,
				 sizeof(count)) ||
	    !vmcore_read_virtual(view, address_of(view, "SYMBOL(kallsyms_relative_base)"),
				 &tables->base, sizeof(tables->base)) ||
	    !vmcore_read_virtual(view, index, tables->token_start, sizeof(tables->token_start)))
		return false;
	tables->names = load(view, names, tokens - names);
	tables->tokens = load(view, tokens, index - tokens);
	tables->offsets =
		load(view, address_of(view, "SYMBOL(kallsyms_offsets)"), count * sizeof(s32));
	return tables->names.size && tables->tokens.size && tables->offsets.size;
}

/* An entry is a count of one or two bytes, then tokens that spell the type letter and the name. */
static bool next_name(const struct kernel_tables *tables, struct bytes *rest, char name[MAX_NAME])
{
	size_t header, count, length = 0;

	if (rest->size < 2)
		return false;
	header = rest->data[0] & LONG_NAME ? 2 : 1;
	count = header == 2 ? rest->data[0] - LONG_NAME + rest->data[1] * LONG_NAME : rest->data[0];
	if (header + count > rest->size)
		return false;
	for (size_t i = 0; i < count; i++) {
		size_t start =
			MIN(tables->token_start[rest->data[header + i]], tables->tokens.size);
		const char *token = (const char *)tables->tokens.data + start;
		size_t size = strnlen(token, MAX_NAME - 1 - length);

		memcpy(name + length, token, size);
		length += size;
	}
	name[length] = 0;
	*rest = bytes_from(*rest, header + count);
	return length > 1;
}

static void add_kernel_symbols(const struct kernel_tables *tables, struct buffer *out)
{
	const s32 *offsets = (const void *)tables->offsets.data;
	size_t count = tables->offsets.size / sizeof(*offsets);
	/* Some kernels keep per-CPU symbols as they are, and count downwards for all others. */
	bool negated = offsets[count - 1] < 0;
	struct bytes rest = tables->names;
	char name[MAX_NAME];

	for (size_t i = 0; i < count && out->nr < MAX_SYMBOL_TEXT && next_name(tables, &rest, name);
	     i++)
		if (!negated || offsets[i] < 0)
			text_printf(out, "%" PRIx64 " %c %s\n",
				    tables->base + (u32)(negated ? ~offsets[i] : offsets[i]),
				    name[0], name + 1);
}

bool vmcore_kernel_symbols(struct vmcore_view view, struct buffer *out)
{
	struct kernel_tables tables = {};
	bool found = load_tables(view, &tables);

	if (found)
		add_kernel_symbols(&tables, out);
	free((void *)tables.names.data);
	free((void *)tables.tokens.data);
	free((void *)tables.offsets.data);
	return found;
}

/* Returns the bytes that it read. */
static u64 add_module(struct vmcore_view view, u64 entry, struct buffer *out)
{
	char module[MAX_MODULE_NAME + 1] = {};
	struct ptcap_dump_symbols table;
	struct bytes symbols, types, names;
	const Elf64_Sym *symbol;
	u64 address, last_name = 0;

	if (!vmcore_read_virtual(view, entry + view.label->module_name, module, MAX_MODULE_NAME) ||
	    !vmcore_read_virtual(view, entry + view.label->module_symbols, &address,
				 sizeof(address)) ||
	    !vmcore_read_virtual(view, address, &table, sizeof(table)))
		return 0;
	symbols = load(view, table.symtab, table.count * sizeof(*symbol));
	types = load(view, table.typetab, symbols.size / sizeof(*symbol));
	symbol = (const void *)symbols.data;
	for (size_t i = 0; i < types.size; i++)
		last_name = MAX(last_name, symbol[i].st_name);
	/* The table's size is not kept, and the page after its last name may not be there. */
	names = load(view, table.strtab, last_name + MAX_NAME);
	if (!names.data)
		names = load(view, table.strtab,
			     last_name + -(table.strtab + last_name) % VMCORE_PAGE);

	for (size_t i = 0; i < types.size && out->nr < MAX_SYMBOL_TEXT; i++)
		if (symbol[i].st_name && symbol[i].st_name < names.size &&
		    tolower(types.data[i]) == 't')
			text_printf(out, "%" PRIx64 " %c %.*s\t[%s]\n", symbol[i].st_value,
				    types.data[i], MAX_NAME, names.data + symbol[i].st_name,
				    module);
	free((void *)symbols.data);
	free((void *)types.data);
	free((void *)names.data);
	return symbols.size + names.size;
}

void vmcore_module_symbols(struct vmcore_view view, struct buffer *out)
{
	u64 entry = view.label->module_list, bytes = 0;

	for (int i = 0; i < MAX_MODULES && bytes < MAX_SYMBOL_TEXT; i++) {
		if (entry >= view.label->modules_start)
			bytes += add_module(view, entry, out);
		if (!vmcore_read_virtual(view, entry, &entry, sizeof(entry)) ||
		    entry == view.label->module_list)
			break;
	}
}
