// SPDX-License-Identifier: MIT
#include "image/origins.h"

static Elf_Scn *find_table(Elf *elf, u32 type, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;

	while ((section = elf_nextscn(elf, section))) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			break;
	}
	return section;
}

/* A file's name comes before its local symbols. The global ones of all files follow at the end. */
static void add_symbols(struct origins *origins, Elf *elf, Elf_Data *table, size_t strings)
{
	const char *file = NULL;
	GElf_Shdr section;
	GElf_Sym symbol;

	for (int i = 1; gelf_getsym(table, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		bool local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;

		if (type == STT_FILE)
			file = elf_strptr(elf, strings, symbol.st_name);
		if ((type != STT_FUNC && type != STT_NOTYPE && type != STT_GNU_IFUNC) ||
		    !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section) ||
		    !(section.sh_flags & SHF_EXECINSTR))
			continue;
		if (!array_push(&origins->list,
				(struct origin){ symbol.st_value, section.sh_addr + section.sh_size,
						 symbol.st_size, local && file ? file : "??" }))
			return;
	}
}

/* Of symbols at one address, the largest comes last. */
static int by_start(const void *a, const void *b)
{
	const struct origin *left = a, *right = b;

	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	if (left->size != right->size)
		return left->size < right->size ? -1 : 1;
	return !strcmp(right->file, "??") - !strcmp(left->file, "??");
}

const char *origin_of(struct origins *origins, Elf *elf, u64 address)
{
	size_t low = 0, high;

	if (!origins->loaded && elf) {
		GElf_Shdr header;
		Elf_Scn *table = find_table(elf, SHT_SYMTAB, &header);

		table = table ? table : find_table(elf, SHT_DYNSYM, &header);
		if (table)
			add_symbols(origins, elf, elf_getdata(table, NULL), header.sh_link);
		if (origins->list.nr)
			qsort(origins->list.at, origins->list.nr, sizeof(struct origin), by_start);
	}
	origins->loaded = true;
	for (high = origins->list.nr; low < high;) {
		size_t middle = (low + high) / 2;

		if (origins->list.at[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < origins->list.at[low - 1].end ? origins->list.at[low - 1].file :
								NULL;
}
