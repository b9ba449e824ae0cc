// SPDX-License-Identifier: MIT
/* Which symbols of an ELF file count, and where they lie. */
#include "image/symbols.h"

#define MAX_SEGMENTS 64

struct table {
	const struct binary *binary;
	Elf_Data *entries;
	size_t index, names;
	int nr;
};

static int entries_in(const struct binary *binary, const Elf_Data *data, Elf_Type type)
{
	return data ? (int)MIN(data->d_size / gelf_fsize(binary->elf, type, 1, EV_CURRENT),
			       INT32_MAX) :
		      0;
}

static struct table table_of(const struct binary *binary, const char *name)
{
	struct table table = { .binary = binary };
	GElf_Shdr header;
	Elf_Scn *section = binary_section(binary, name, &header);

	if (section && (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)) {
		table.entries = elf_getdata(section, NULL);
		table.index = elf_ndxscn(section);
		table.names = header.sh_link;
		table.nr = entries_in(binary, table.entries, ELF_T_SYM);
	}
	return table;
}

/* Returns the entry's name, or NULL. */
static const char *table_get(const struct table *table, int index, GElf_Sym *entry)
{
	if (!gelf_getsym(table->entries, index, entry))
		return NULL;
	return elf_strptr(table->binary->elf, table->names, entry->st_name);
}

static bool section_of(const struct binary *binary, const GElf_Sym *entry, GElf_Shdr *header)
{
	return gelf_getshdr(elf_getscn(binary->elf, entry->st_shndx), header);
}

/* Functions and objects count, and so do visible labels in sections named for text or data. */
static bool counts(const struct binary *binary, const GElf_Sym *entry, GElf_Shdr *section)
{
	int type = GELF_ST_TYPE(entry->st_info), visibility = GELF_ST_VISIBILITY(entry->st_other);
	const char *name;

	if (!entry->st_name || entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS ||
	    !section_of(binary, entry, section) || !(section->sh_flags & SHF_ALLOC))
		return false;
	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
	name = binary_section_name(binary, section);
	return visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
	       (strstr(name, "text") || strstr(name, "data"));
}

struct layout {
	const struct binary *code; /* NULL: symbols keep their addresses, plus @shift */
	u64 shift;
	GElf_Phdr segments[MAX_SEGMENTS];
	size_t nr;
};

static u64 position_of(const struct layout *layout, const GElf_Sym *entry, GElf_Shdr *section)
{
	if (!layout->code)
		return entry->st_value + layout->shift;
	for (size_t i = 0; i < layout->nr; i++) {
		const GElf_Phdr *segment = &layout->segments[i];

		if (entry->st_value - segment->p_vaddr < MAX(segment->p_memsz, segment->p_filesz))
			return entry->st_value - segment->p_vaddr + segment->p_offset;
	}
	if (section->sh_type == SHT_NOBITS)
		section_of(layout->code, entry, section);
	return entry->st_value - section->sh_addr + section->sh_offset;
}

static void add_table(struct symbols *symbols, const struct table *table,
		      const struct layout *layout)
{
	for (int i = 0; i < table->nr; i++) {
		GElf_Shdr section;
		GElf_Sym entry;
		const char *name = table_get(table, i, &entry);
		u64 start;

		if (!name || !counts(table->binary, &entry, &section))
			continue;
		start = position_of(layout, &entry, &section);
		symbols_add(symbols,
			    (struct symbol){ .start = start,
					     .end = start + entry.st_size,
					     .raw_name = name,
					     .binding = GELF_ST_BIND(entry.st_info),
					     .data = !(section.sh_flags & SHF_EXECINSTR) });
	}
	symbols_settle(symbols);
}

struct plt {
	struct table targets;
	Elf_Data *relocations;
	bool addends;
	GElf_Shdr header;
	int nr;
};

static struct plt plt_of(const struct binary *code)
{
	struct plt plt = { .targets = table_of(code, ".dynsym") };
	GElf_Shdr header;
	Elf_Scn *section = binary_section(code, ".rela.plt", &header) ?:
				   binary_section(code, ".rel.plt", &header);

	if (section && plt.targets.nr && header.sh_link == plt.targets.index &&
	    binary_section(code, ".plt", &plt.header)) {
		plt.relocations = elf_getdata(section, NULL);
		plt.addends = header.sh_type == SHT_RELA;
		plt.nr = entries_in(code, plt.relocations, plt.addends ? ELF_T_RELA : ELF_T_REL);
	}
	return plt;
}

/* Like perf, takes the entries to follow their relocations' order, after one for the linker. */
static void add_plt(struct symbols *symbols, const struct plt *plt)
{
	u64 size = plt->header.sh_entsize, start = plt->header.sh_offset + size;

	for (int i = 0; i < plt->nr; i++, start += size) {
		GElf_Rela with = {};
		GElf_Rel without = {};
		const char *name;
		GElf_Sym entry;

		if (plt->addends)
			gelf_getrela(plt->relocations, i, &with);
		else
			gelf_getrel(plt->relocations, i, &without);
		name = table_get(&plt->targets, (int)GELF_R_SYM(with.r_info | without.r_info),
				 &entry);
		symbols_add(symbols, (struct symbol){ .start = start,
						      .end = start + size,
						      .raw_name = name ?: "",
						      .binding = STB_GLOBAL,
						      .plt = true });
	}
}

void symbols_from_binary(struct symbols *symbols, const struct binary *names,
			 const struct binary *code)
{
	struct table full = table_of(names, ".symtab"), dynamic = table_of(names, ".dynsym");
	struct layout layout = { .code = code };
	struct plt plt = plt_of(code);
	size_t cursor = 0;

	while (layout.nr < MAX_SEGMENTS &&
	       binary_next_segment(code, &cursor, &layout.segments[layout.nr]))
		layout.nr++;
	if (!symbols_reserve(symbols, (size_t)full.nr + dynamic.nr + plt.nr))
		return;
	add_table(symbols, &full, &layout);
	add_table(symbols, &dynamic, &layout);
	if (symbols->nr)
		add_plt(symbols, &plt);
}

void symbols_from_vmlinux(struct symbols *symbols, const struct binary *vmlinux, u64 shift)
{
	struct table table = table_of(vmlinux, ".symtab");

	if (symbols_reserve(symbols, table.nr))
		add_table(symbols, &table, &(struct layout){ .shift = shift });
}

u64 binary_symbol_address(const struct binary *binary, const char *name)
{
	struct table table = table_of(binary, ".symtab");
	GElf_Sym entry;

	for (int i = 0; i < table.nr; i++)
		if (!strcmp(table_get(&table, i, &entry) ?: "", name))
			return entry.st_value;
	return 0;
}
