// SPDX-License-Identifier: MIT
#include "image/live_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include "image/binary.h"

bool live_memory_open(struct live_memory *memory)
{
	struct binary core = {};
	size_t cursor = 0;
	GElf_Phdr segment;

	*memory = (struct live_memory){ .fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC) };
	if (memory->fd < 0)
		return false;
	elf_version(EV_CURRENT);
	core.elf = elf_begin(memory->fd, ELF_C_READ, NULL);
	while (binary_next_segment(&core, &cursor, &segment) &&
	       array_push(&memory->segments,
			  (struct live_segment){ segment.p_vaddr, segment.p_filesz,
						 segment.p_offset }))
		;
	binary_close(&core);
	return true;
}

void live_memory_close(struct live_memory *memory)
{
	if (memory->fd >= 0)
		close(memory->fd);
	free(memory->segments.at);
	*memory = (struct live_memory){ .fd = -1 };
}

bool live_memory_read(const struct live_memory *memory, u64 address, u64 size, struct buffer *out)
{
	for (size_t i = 0; i < memory->segments.nr; i++) {
		const struct live_segment *segment = &memory->segments.at[i];
		u64 skip = address - segment->address;

		if (skip >= segment->size || size > segment->size - skip)
			continue;
		buffer_reserve(out, size);
		if (out->failed || pread(memory->fd, out->at + out->nr, size,
					 (off_t)(segment->offset + skip)) != (ssize_t)size)
			break;
		out->nr += size;
		return true;
	}
	return false;
}
