// SPDX-License-Identifier: MIT
#include "lib/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/running.h"
#include "image/binary.h"
#include "perfdata/format.h"

#define PAGE ((u64)PTCAP_PAGE_BYTES)

struct code_page {
	u64 address;
	u8 *bytes; /* once it has had some */
	enum {
		PAGE_UNREAD,
		PAGE_PRESENT,
		PAGE_ABSENT
	} state;
	bool wanted;
};

static const struct code_source *source_at(const struct memory *memory, u64 address)
{
	for (size_t i = memory->sources.nr; i--;) {
		if (address - memory->sources.at[i].start < memory->sources.at[i].size)
			return &memory->sources.at[i];
	}
	return NULL;
}

static bool fetch(const struct memory *memory, u64 address, u8 *bytes)
{
	const struct code_source *source = source_at(memory, address);
	u64 offset = source ? address - source->start + source->offset : 0;
	ssize_t size;

	if (!source)
		return memory->read_page && !memory->read_page(memory->context, address, bytes);
	if (source->bytes) {
		memcpy(bytes, source->bytes + offset, PAGE);
		return true;
	}
	size = TEMP_FAILURE_RETRY(pread(source->fd, bytes, PAGE, (off_t)offset));
	if (size > 0)
		memset(bytes + size, 0, PAGE - size);
	return size > 0;
}

static void load(struct memory *memory, struct code_page *page)
{
	u8 bytes[PAGE];

	if (fetch(memory, page->address, bytes)) {
		page->bytes = page->bytes ?: arena_alloc(&memory->arena, PAGE);
		page->state = page->bytes ? PAGE_PRESENT : PAGE_UNREAD;
		if (page->bytes)
			memcpy(page->bytes, bytes, PAGE);
		return;
	}
	memory->nr_absent += page->state != PAGE_ABSENT;
	page->state = PAGE_ABSENT;
	if (memory->read_page && !page->wanted) {
		page->wanted = array_push(&memory->wanted, page);
		memory->failed |= !page->wanted;
	}
}

static struct code_page *page_at(struct memory *memory, u64 address)
{
	struct code_page **recent = &memory->recent[address / PAGE % ARRAY_SIZE(memory->recent)];
	struct code_page *page = *recent;

	if (!page || page->address != address)
		page = trie_get(memory->pages, address);
	if (!page) {
		page = arena_new(&memory->arena, (struct code_page){ .address = address });
		memory->pages = trie_put(&memory->arena, memory->pages, address, page);
	}
	if (page && page->state == PAGE_UNREAD)
		load(memory, page);
	memory->failed |= memory->arena.failed;
	return *recent = page;
}

static const u8 *code_at(const struct region *region, u64 address, size_t *size)
{
	struct memory *memory = container_of(region, struct memory, region);
	const struct code_page *page = page_at(memory, address - address % PAGE);

	*size = PAGE - address % PAGE;
	return page && page->state == PAGE_PRESENT ? page->bytes + address % PAGE : NULL;
}

static struct location locate(const struct space *space, u64 address)
{
	return (struct location){ &container_of(space, struct memory, space)->region, address };
}

static u64 base(const struct space *space __maybe_unused,
		const struct region *region __maybe_unused)
{
	return 0;
}

void memory_init(struct memory *memory)
{
	memory->space = (struct space){ 1, locate, base };
	memory->region = (struct region){ code_at };
}

void memory_clear(struct memory *memory)
{
	arena_free(&memory->arena);
	memory->arena = (struct arena){};
	memory->pages = NULL;
	memory->wanted.nr = memory->nr_absent = 0;
	memory->failed = false;
	memset((void *)memory->recent, 0, sizeof(memory->recent));
}

/* Closes the sources that lie wholly in the range. */
static void drop_sources(struct memory *memory, u64 first, u64 last)
{
	size_t kept = 0;

	for (size_t i = 0; i < memory->sources.nr; i++) {
		const struct code_source *source = &memory->sources.at[i];

		if (source->start < first || source->start + source->size - 1 > last)
			memory->sources.at[kept++] = *source;
		else if (source->fd >= 0)
			close(source->fd);
	}
	memory->sources.nr = kept;
}

void memory_free(struct memory *memory)
{
	drop_sources(memory, 0, UINT64_MAX);
	arena_free(&memory->arena);
	free(memory->sources.at);
	free((void *)memory->wanted.at);
}

/* Whole pages are read again, so all that they hold counts as changed. */
void memory_invalidate(struct memory *memory, u64 first, u64 last)
{
	struct code_page *page;
	bool known = false;

	first -= first % PAGE;
	for (u64 at = first; (page = trie_ceiling(memory->pages, at)) && page->address <= last;) {
		known |= page->state != PAGE_UNREAD;
		page->state = PAGE_UNREAD;
		at = page->address + 1;
	}
	if (known)
		memory->changed(memory, first, last | (PAGE - 1));
}

void memory_retry(struct memory *memory)
{
	size_t kept = 0;

	for (size_t i = 0; i < memory->wanted.nr; i++) {
		struct code_page *page = memory->wanted.at[i];

		if (page->state == PAGE_ABSENT) {
			load(memory, page);
			if (page->state != PAGE_ABSENT)
				memory->changed(memory, page->address, page->address + PAGE - 1);
		}
		page->wanted = page->state == PAGE_ABSENT;
		if (page->wanted)
			memory->wanted.at[kept++] = page;
	}
	memory->wanted.nr = kept;
}

/* As in a mapping, the range is widened to whole pages. It keeps a copy of @source.fd. */
static int add_source(struct memory *memory, struct code_source source, struct error *err)
{
	u64 lead = source.start % PAGE, last;

	if (source.offset % PAGE != lead ||
	    __builtin_add_overflow(source.start, source.size - 1, &last) || source.size > INT64_MAX)
		return failure(err, EINVAL, "code at %#llx does not fit the pages there",
			       (unsigned long long)source.start);
	source.start -= lead;
	source.offset -= lead;
	last |= PAGE - 1;
	source.size = last - source.start + 1;
	if (!array_reserve(&memory->sources, 1))
		return no_memory(err);
	if (!source.bytes) {
		source.fd = fcntl(source.fd, F_DUPFD_CLOEXEC, 0);
		if (source.fd < 0)
			return failure(err, errno, "cannot keep a file of code open: %m");
	}
	drop_sources(memory, source.start, last);
	memory->sources.at[memory->sources.nr++] = source;
	memory_invalidate(memory, source.start, last);
	return 0;
}

static int open_code(const char *path)
{
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int memory_add_elf(struct memory *memory, const char *path, u64 bias, struct error *err)
{
	int fd = open_code(path), ret;
	struct binary binary = {};
	GElf_Phdr segment;
	size_t cursor = 0;

	ret = fd < 0 ? -errno : binary_open_fd(&binary, fd);
	if (ret)
		ret = failure(err, -ret, "cannot read %s: %s", path, strerror(-ret));
	else if (!binary.elf || !binary_has_code(&binary))
		ret = failure(err, ENOEXEC, "%s is not an ELF file with code", path);
	while (!ret && binary_next_segment(&binary, &cursor, &segment)) {
		if (segment.p_flags & PF_X && segment.p_filesz)
			ret = add_source(memory,
					 (struct code_source){ segment.p_vaddr + bias,
							       segment.p_filesz, segment.p_offset,
							       .fd = fd },
					 err);
	}
	binary_close(&binary);
	if (fd >= 0)
		close(fd);
	return ret;
}

/* Code that is in no file, or in one that has gone, is left to the callback. */
static int add_mapping(struct memory *memory, pid_t pid, const struct record_mmap2 *map,
		       struct error *err)
{
	struct code_source source = { map->start, map->length, map->offset, .fd = -1 };
	const char *name = (const char *)(map + 1);
	char path[PATH_MAX + 32];
	int ret;

	/* Only a 64-bit process has the same one as we do. */
	if (!strcmp(name, "[vdso]") && map->start > UINT32_MAX) {
		source.bytes = own_vdso().data;
		source.size = MIN(source.size, roundup(own_vdso().size, PAGE));
		return source.bytes ? add_source(memory, source, err) : 0;
	}
	if (!map->inode)
		return 0;
	snprintf(path, sizeof(path), "/proc/%d/root%s", pid, name);
	source.fd = open_code(path);
	if (source.fd < 0)
		return errno == ENOENT ? 0 : failure(err, errno, "cannot open %s: %m", name);
	ret = add_source(memory, source, err);
	close(source.fd);
	return ret;
}

int memory_add_process(struct memory *memory, pid_t pid, struct error *err)
{
	struct buffer records = {};
	int ret = 0;

	if (!running_mappings(pid, pid, &records) || records.failed)
		ret = records.failed ?
			      no_memory(err) :
			      failure(err, ESRCH, "cannot read the mappings of process %d", pid);
	for (size_t at = 0; !ret && at < records.nr;) {
		const struct record_mmap2 *map = (const void *)(records.at + at);

		ret = add_mapping(memory, pid, map, err);
		at += map->header.size;
	}
	buffer_free(&records);
	return ret;
}
