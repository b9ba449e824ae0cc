// SPDX-License-Identifier: MIT
/*
 * Usage: samples_tool OUT ELF STRIDE [NAME]
 * Writes a recording that maps ELF, under NAME, and has a sample every STRIDE bytes of its code.
 * Where NAME is [kernel.kallsyms]_text, ELF is a kernel that ran 2 MiB above where it was linked.
 */
#include <fcntl.h>
#include <stdio.h>

#include "support/sketch.h"

#define BIAS 0x200000
#define PAGE 4096

int main(int argc, char **argv)
{
	const char *name = argc > 4 ? argv[4] : argv[2];
	struct sketch *sketch;
	struct binary binary;
	size_t cursor = 0;
	GElf_Phdr segment;

	if (argc < 4 || binary_open(&binary, argv[2]))
		return 2;
	sketch = sketch_start(
		(struct sketch_options){ .fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600) });
	sketch_comm(sketch, "program", true);
	while (binary_next_segment(&binary, &cursor, &segment)) {
		u64 start = BIAS + segment.p_vaddr, slack = segment.p_offset % PAGE;

		if (!(segment.p_flags & PF_X))
			continue;
		if (start >> 63)
			sketch_kernel_mmap(sketch, start, segment.p_filesz, name);
		else
			sketch_mmap(sketch, start - slack, segment.p_filesz + slack,
				    segment.p_offset - slack, name,
				    binary.id.size ? &binary.id : NULL);
		for (u64 at = 0; at < segment.p_filesz; at += strtoul(argv[3], NULL, 10)) {
			sketch->now.time++;
			sketch_sample(sketch, start + at);
		}
	}
	sketch_finish(sketch);
	sketch_free(sketch);
	binary_close(&binary);
	return 0;
}
