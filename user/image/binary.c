// SPDX-License-Identifier: MIT
#include "image/binary.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include "base/buffer.h"
#include "base/mapped.h"

struct build_id build_id_of(const void *bytes, size_t size)
{
	struct build_id id = { .size = MIN(size, BUILD_ID_MAX) };

	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

struct build_id_text build_id_format(const struct build_id *id)
{
	struct build_id_text hex = {};

	for (size_t i = 0; i < id->size; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}

struct build_id build_id_of_running_kernel(void)
{
	struct build_id id = {};
	struct buffer notes = {};
	struct reader reader;
	Elf64_Nhdr note;

	buffer_read(&notes, AT_FDCWD, "/sys/kernel/notes");
	reader = reader_of((struct bytes){ notes.at, notes.nr });
	while (!id.size && read_into(&reader, &note, sizeof(note))) {
		const char *name =
			bytes_string(read_bytes(&reader, roundup((u64)note.n_namesz, 4)));
		struct bytes content = read_bytes(&reader, roundup((u64)note.n_descsz, 4));

		if (note.n_type == NT_GNU_BUILD_ID && name && !strcmp(name, "GNU") && content.data)
			id = build_id_of(content.data, note.n_descsz);
	}
	buffer_free(&notes);
	return id;
}

void binary_borrow(struct binary *binary, struct bytes bytes)
{
	const void *id;
	ssize_t size;

	*binary = (struct binary){ .bytes = bytes };
	elf_version(EV_CURRENT);
	if (bytes.size < sizeof(Elf32_Ehdr) || memcmp(bytes.data, ELFMAG, SELFMAG) != 0)
		return;
	binary->elf = elf_memory((char *)bytes.data, bytes.size);
	size = binary->elf ? dwelf_elf_gnu_build_id(binary->elf, &id) : 0;
	if (size > 0)
		binary->id = build_id_of(id, size);
}

int binary_open(struct binary *binary, const char *path)
{
	struct bytes bytes;
	struct stat info;
	int ret = map_path(path, &bytes, &info);

	binary_borrow(binary, bytes);
	binary->mapped = true;
	binary->modified = ret ? 0 : info.st_mtime;
	return ret;
}

int binary_open_fd(struct binary *binary, int fd)
{
	struct bytes bytes;
	int ret = map_fd(fd, &bytes);

	binary_borrow(binary, bytes);
	binary->mapped = true;
	return ret;
}

void binary_close(struct binary *binary)
{
	elf_end(binary->elf);
	if (binary->mapped)
		unmap(&binary->bytes);
	*binary = (struct binary){};
}

struct bytes own_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return (struct bytes){};
	/* The section headers come last. */
	return (struct bytes){ (const u8 *)header,
			       header->e_shoff + (size_t)header->e_shnum * header->e_shentsize };
}

const char *binary_section_name(const struct binary *binary, const GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(binary->elf, &names))
		return "";
	return elf_strptr(binary->elf, names, header->sh_name) ?: "";
}

Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	GElf_Shdr unwanted;

	header = header ?: &unwanted;
	while ((section = elf_nextscn(binary->elf, section)))
		if (gelf_getshdr(section, header) &&
		    !strcmp(binary_section_name(binary, header), name))
			return header->sh_type == SHT_NOBITS ? NULL : section;
	return NULL;
}

bool binary_next_segment(const struct binary *binary, size_t *cursor, GElf_Phdr *segment)
{
	while (*cursor < UINT16_MAX && gelf_getphdr(binary->elf, (int)(*cursor)++, segment))
		if (segment->p_type == PT_LOAD)
			return true;
	return false;
}

bool binary_has_code(const struct binary *binary)
{
	Elf_Scn *section = NULL;
	bool hollow = false;
	GElf_Shdr header;

	while ((section = elf_nextscn(binary->elf, section))) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;
		if (header.sh_type != SHT_NOBITS)
			return true;
		hollow = true;
	}
	return !hollow;
}
