// SPDX-License-Identifier: MIT
#include "image/vmcore.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_NOTES (16 << 20)

#define ENTRY_PRESENT (1ULL << 0)
#define ENTRY_LARGE (1ULL << 7)
#define ENTRY_NO_EXECUTE (1ULL << 63)
#define PAGE_BITS 12
#define TABLE_BITS 9

static void take_info(struct vmcore *core, Elf *elf, const GElf_Phdr *segment)
{
	static const char owner[] = "VMCOREINFO";
	Elf_Data *notes = elf_getdata_rawchunk(elf, (s64)segment->p_offset,
					       MIN(segment->p_filesz, MAX_NOTES), ELF_T_NHDR);
	size_t at = 0, name, content;
	GElf_Nhdr note;

	while (notes && (at = gelf_getnote(notes, at, &note, &name, &content))) {
		const char *bytes = notes->d_buf;

		if (note.n_namesz == sizeof(owner) && !memcmp(bytes + name, owner, sizeof(owner)))
			text_printf(&core->info, "\n%.*s", (int)note.n_descsz, bytes + content);
	}
}

static int by_address(const void *a, const void *b)
{
	const struct vmcore_segment *first = a, *second = b;

	return COMPARE(first->address, second->address);
}

/* kdump lists the kernel's image a second time. */
static void drop_overlaps(struct vmcore *core)
{
	size_t kept = 0;
	u64 end = 0;

	qsort(core->segments.at, core->segments.nr, sizeof(*core->segments.at), by_address);
	for (size_t i = 0; i < core->segments.nr; i++) {
		struct vmcore_segment segment = core->segments.at[i];
		u64 seen = end - MIN(end, segment.address);

		if (seen >= segment.size)
			continue;
		end = segment.address + segment.size;
		core->segments.at[kept++] =
			(struct vmcore_segment){ segment.address + seen, segment.size - seen,
						 segment.offset + seen };
	}
	core->segments.nr = kept;
}

static int take_segments(struct vmcore *core, Elf *elf, const char *path, struct error *err)
{
	GElf_Ehdr header;
	GElf_Phdr segment;
	u64 total = 0;

	if (!gelf_getehdr(elf, &header) || header.e_type != ET_CORE)
		return failure(
			err, EINVAL,
			"%s is not an ELF memory dump; have makedumpfile write one with -E, or copy /proc/vmcore",
			path);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		u64 stored = core->file_size - MIN(core->file_size, segment.p_offset);
		struct vmcore_segment memory = { segment.p_paddr, MIN(segment.p_filesz, stored),
						 segment.p_offset };

		if (segment.p_type == PT_NOTE && !core->info.nr)
			take_info(core, elf, &segment);
		if (segment.p_type == PT_LOAD && memory.address + memory.size > memory.address &&
		    !array_push(&core->segments, memory))
			return no_memory(err);
	}
	if (core->segments.nr)
		drop_overlaps(core);
	for (size_t i = 0; i < core->segments.nr; i++)
		total += core->segments.at[i].size;
	if (!total || total > core->file_size)
		return failure(err, EINVAL, "%s has no sound list of the memory in it", path);
	return core->info.failed ? no_memory(err) : 0;
}

int vmcore_open(struct vmcore *core, const char *path, struct error *err)
{
	struct stat status;
	Elf *elf;
	int ret;

	*core = (struct vmcore){ .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) };
	if (core->fd < 0 || fstat(core->fd, &status))
		return failure(err, errno, "cannot read %s: %m", path);
	if (!S_ISREG(status.st_mode))
		return failure(err, EINVAL, "cannot read %s: not a regular file", path);
	core->file_size = status.st_size;
	elf_version(EV_CURRENT);
	elf = elf_begin(core->fd, ELF_C_READ, NULL);
	ret = take_segments(core, elf, path, err);
	elf_end(elf);
	return ret;
}

void vmcore_close(struct vmcore *core)
{
	if (core->fd >= 0)
		close(core->fd);
	free(core->segments.at);
	buffer_free(&core->info);
}

static int holds(const void *key, const void *element)
{
	const struct vmcore_segment *segment = element;
	u64 address = *(const u64 *)key;

	return address < segment->address ? -1 : address - segment->address >= segment->size;
}

bool vmcore_read(const struct vmcore *core, u64 physical, void *to, size_t size)
{
	bool whole = true;

	for (size_t done = 0, step; done < size; done += step, physical += step) {
		const struct vmcore_segment *segment = bsearch(
			&physical, core->segments.at, core->segments.nr, sizeof(*segment), holds);
		u64 within = segment ? physical - segment->address : physical % VMCORE_PAGE;

		step = MIN(size - done, (segment ? segment->size : VMCORE_PAGE) - within);
		if (segment && pread(core->fd, (u8 *)to + done, step,
				     (off_t)(segment->offset + within)) == (ssize_t)step)
			continue;
		memset((u8 *)to + done, 0, step);
		whole = false;
	}
	return whole;
}

bool vmcore_info(const struct vmcore *core, const char *key, int base, u64 *value)
{
	const char *line = core->info.nr ? (const char *)core->info.at : NULL;
	size_t length = strlen(key);

	for (; line; line = strchr(line + 1, '\n')) {
		if (!strncmp(line + 1, key, length) && line[1 + length] == '=') {
			*value = strtoull(line + length + 2, NULL, base);
			return true;
		}
	}
	return false;
}

struct vmcore_mapping vmcore_translate(struct vmcore_view view, u64 address)
{
	unsigned int bits = PAGE_BITS + TABLE_BITS * (view.label->page_table_levels == 5 ? 4 : 3);
	u64 entry = address >= VMCORE_KERNEL_MAP ? view.label->top_entry : 0;
	u64 denied = entry, frames = view.label->frame_mask, within;

	while (entry & ENTRY_PRESENT && !(entry & ENTRY_LARGE) && bits > PAGE_BITS) {
		bits -= TABLE_BITS;
		vmcore_read(view.core,
			    (entry & frames) +
				    (address >> bits) % (1 << TABLE_BITS) * sizeof(entry),
			    &entry, sizeof(entry));
		denied |= entry;
	}
	within = address % (1ULL << bits);
	return (struct vmcore_mapping){
		.physical = ((entry & frames) >> bits << bits) + within,
		.size = (1ULL << bits) - within,
		.present = entry & ENTRY_PRESENT,
		.executable = entry & ENTRY_PRESENT && !(denied & ENTRY_NO_EXECUTE),
	};
}

bool vmcore_read_virtual(struct vmcore_view view, u64 address, void *to, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		struct vmcore_mapping mapping = vmcore_translate(view, address + done);

		step = MIN(size - done, mapping.size);
		if (!mapping.present)
			return false;
		/* A filtered dump leaves out pages of zeros. */
		vmcore_read(view.core, mapping.physical, (u8 *)to + done, step);
	}
	return true;
}
