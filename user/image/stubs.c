// SPDX-License-Identifier: MIT
#include "image/stubs.h"

#include <Zydis/Zydis.h>

#include "image/image.h"

#define STUB_SIZE 16
#define SHORT_STUB_SIZE 8

/* Version 1, then the encodings that all linkers use: each value takes four bytes. */
#define STARTS_FORMAT "\x01\x1b\x03\x3b"
#define STARTS_HEADER 12
#define STARTS_ENTRY 8

/* An entry of the global offset table that the dynamic linker fills with a function's address. */
struct slot {
	u64 address;
	const char *name;
};

struct reading {
	struct image *image;
	const struct binary *code;
	ARRAY(struct slot) slots, lazy; /* all by address; those of the PLT by their number */
	u64 got;			/* what %ebx holds in 32-bit code */
	size_t lazy_unit;		/* of the value that a lazy stub pushes */
	ZydisDecoder decoder;
};

/* A slot with no symbol holds what a resolver returns, and the resolver has the function's name. */
static const char *target_name(const struct reading *reading, const GElf_Shdr *header,
			       const GElf_Rela *entry)
{
	Elf *elf = reading->code->elf;
	Elf_Scn *table = elf_getscn(elf, header->sh_link);
	struct image *image = reading->image;
	const struct symbol *resolver;
	GElf_Shdr names;
	GElf_Sym symbol;

	if (!GELF_R_SYM(entry->r_info)) {
		u64 offset = entry->r_addend - image->files->link_shift;

		resolver = symbols_find(image_symbols(image), offset);
		return resolver && resolver->start == offset ? resolver->raw_name : NULL;
	}
	if (!gelf_getshdr(table, &names) ||
	    !gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(entry->r_info), &symbol))
		return NULL;
	return elf_strptr(elf, names.sh_link, symbol.st_name);
}

static bool get_relocation(Elf_Data *data, bool addends, int index, GElf_Rela *entry)
{
	GElf_Rel plain;

	if (addends)
		return gelf_getrela(data, index, entry);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*entry = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

static void read_slots(struct reading *reading, const char *name, bool lazy)
{
	GElf_Shdr header;
	Elf_Scn *section = binary_section(reading->code, name, &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Rela entry;

	for (int i = 0; data && get_relocation(data, header.sh_type == SHT_RELA, i, &entry); i++) {
		struct slot slot = { entry.r_offset, NULL };

		/* Most are of this type, which has one number in both ABIs and names nothing. */
		if (GELF_R_TYPE(entry.r_info) == R_X86_64_RELATIVE)
			continue;
		slot.name = target_name(reading, &header, &entry);
		if (!array_push(&reading->slots, slot) ||
		    (lazy && !array_push(&reading->lazy, slot)))
			return;
	}
}

static int by_address(const void *left, const void *right)
{
	const struct slot *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

static const char *slot_name(const struct reading *reading, u64 address)
{
	struct slot key = { address, NULL };
	const struct slot *slot = reading->slots.nr ?
					  bsearch(&key, reading->slots.at, reading->slots.nr,
						  sizeof(key), by_address) :
					  NULL;

	return slot ? slot->name : NULL;
}

/* A stub jumps through its slot. Where that part lies elsewhere, it pushes the slot's number. */
static const char *stub_name(const struct reading *reading, const u8 *code, size_t size,
			     u64 address)
{
	ZydisDecodedInstruction insn;

	for (size_t at = 0; at < size; at += insn.length) {
		if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&reading->decoder, NULL, code + at,
							      size - at, &insn)))
			break;
		if (insn.mnemonic == ZYDIS_MNEMONIC_PUSH && insn.raw.imm[0].size) {
			u64 number = insn.raw.imm[0].value.u / reading->lazy_unit;

			return number < reading->lazy.nr ? reading->lazy.at[number].name : NULL;
		}
		if (insn.mnemonic != ZYDIS_MNEMONIC_JMP)
			continue;
		if (insn.machine_mode == ZYDIS_MACHINE_MODE_LONG_64)
			return slot_name(reading, address + at + insn.length + insn.raw.disp.value);
		return slot_name(reading, (u32)(insn.raw.disp.value +
						(insn.raw.modrm.mod ? reading->got : 0)));
	}
	return NULL;
}

static const u8 *contents(const struct binary *code, const GElf_Shdr *header)
{
	struct bytes file = code->bytes;

	if (header->sh_offset > file.size || header->sh_size > file.size - header->sh_offset)
		return NULL;
	return file.data + header->sh_offset;
}

static void find_starts(const struct reading *reading, struct stubs *stubs)
{
	GElf_Shdr header;
	const u8 *table = binary_section(reading->code, ".eh_frame_hdr", &header) ?
				  contents(reading->code, &header) :
				  NULL;

	if (!table || header.sh_size < STARTS_HEADER || load32(table) != load32(STARTS_FORMAT))
		return;
	stubs->starts = table + STARTS_HEADER;
	stubs->nr_starts = MIN(load32(stubs->starts - sizeof(u32)),
			       (header.sh_size - STARTS_HEADER) / STARTS_ENTRY);
	stubs->origin = header.sh_addr - reading->image->files->link_shift;
}

static void read_stubs(struct reading *reading, const GElf_Shdr *header, struct stubs *stubs)
{
	const u8 *code = contents(reading->code, header);
	size_t size = header->sh_entsize;

	if (!code)
		return;
	if (size != SHORT_STUB_SIZE && size != STUB_SIZE)
		size = header->sh_addralign == SHORT_STUB_SIZE ? SHORT_STUB_SIZE : STUB_SIZE;
	for (u64 at = 0; at + size <= header->sh_size; at += size) {
		u64 start = header->sh_offset + at;
		const char *name = stub_name(reading, code + at, size, header->sh_addr + at);
		struct symbol stub = { start, start + size, name ?: "[stub]", .plt = true };

		if (stubs->nr && start < stubs->at[stubs->nr - 1].end)
			return;
		if (!array_push(stubs, stub))
			return;
	}
}

static bool holds_stubs(const char *name)
{
	return name && (!strcmp(name, ".plt") || !strcmp(name, ".iplt") ||
			!strncmp(name, ".plt.", strlen(".plt.")));
}

static void load_stubs(struct image *image, struct stubs *stubs)
{
	struct reading reading = { .image = image, .code = image_open(image) };
	Elf *elf = reading.code->elf;
	GElf_Shdr header;
	GElf_Ehdr file;

	if (!gelf_getehdr(elf, &file))
		return;
	reading.lazy_unit = file.e_machine == EM_386 ? sizeof(Elf32_Rel) : 1;
	if (file.e_machine == EM_386)
		ZydisDecoderInit(&reading.decoder, ZYDIS_MACHINE_MODE_LEGACY_32,
				 ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&reading.decoder, ZYDIS_MACHINE_MODE_LONG_64,
				 ZYDIS_STACK_WIDTH_64);
	if (binary_section(reading.code, ".got.plt", &header) ||
	    binary_section(reading.code, ".got", &header))
		reading.got = header.sh_addr;
	read_slots(&reading, ".rela.plt", true);
	read_slots(&reading, ".rel.plt", true);
	read_slots(&reading, ".rela.dyn", false);
	read_slots(&reading, ".rel.dyn", false);
	if (reading.slots.nr)
		qsort(reading.slots.at, reading.slots.nr, sizeof(struct slot), by_address);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    holds_stubs(binary_section_name(reading.code, &header)))
			read_stubs(&reading, &header, stubs);
	}
	find_starts(&reading, stubs);
	free(reading.slots.at);
	free(reading.lazy.at);
}

static int holds(const void *offset, const void *stub)
{
	const struct symbol *symbol = stub;

	return (*(const u64 *)offset >= symbol->end) - (*(const u64 *)offset < symbol->start);
}

struct place place_true_of(struct location at)
{
	struct place place = place_of(at);
	struct image_files *files;
	struct symbol *stub = NULL;

	if (!place.image || place.image->type != IMAGE_FILE)
		return place;
	files = place.image->files;
	if (once_begin(&files->finding_stubs)) {
		/* Loading source lines is the one other late user of the ELF handle. */
		pthread_mutex_lock(&files->lines_lock);
		load_stubs(place.image, &files->stubs);
		pthread_mutex_unlock(&files->lines_lock);
		once_end(&files->finding_stubs);
	}
	if (files->stubs.nr && place.address < files->stubs.at[files->stubs.nr - 1].end)
		stub = bsearch(&place.address, files->stubs.at, files->stubs.nr, sizeof(*stub),
			       holds);
	if (stub || (place.symbol && place.symbol->plt)) {
		place.symbol = stub;
		place.offset = stub ? place.address - stub->start : 0;
	}
	return place;
}

static u64 start_at(const struct stubs *stubs, size_t index)
{
	return stubs->origin + (s32)load32(stubs->starts + index * STARTS_ENTRY);
}

bool place_between_starts(const struct place *place, u64 *start, u64 *end)
{
	const struct stubs *stubs;
	size_t low = 0;

	if (!place->image || place->image->type != IMAGE_FILE)
		return false;
	stubs = &place->image->files->stubs;
	if (!stubs->nr_starts || place->address < start_at(stubs, 0))
		return false;
	for (size_t left = stubs->nr_starts; left > 1; left -= left / 2)
		low += start_at(stubs, low + left / 2) <= place->address ? left / 2 : 0;
	*start = start_at(stubs, low);
	*end = low + 1 < stubs->nr_starts ? start_at(stubs, low + 1) : INT64_MAX;
	return true;
}

void stubs_free(struct stubs *stubs)
{
	for (size_t i = 0; i < stubs->nr; i++)
		symbol_forget(&stubs->at[i]);
	free(stubs->at);
}
