/* SPDX-License-Identifier: MIT */
/* A file of code in memory, usually ELF. Only one thread at a time may use its ELF handle. */
#ifndef PTCAP_IMAGE_BINARY_H
#define PTCAP_IMAGE_BINARY_H

#include <gelf.h>
#include <time.h>

#include "base/reader.h"

#define BUILD_ID_MAX 20

/* Padded with zeros. The size is 0 when there is none. */
struct build_id {
	u8 bytes[BUILD_ID_MAX];
	u8 size;
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

struct build_id build_id_of(const void *bytes, size_t size);
struct build_id_text build_id_format(const struct build_id *id);
/* Size 0 if the running kernel has none. */
struct build_id build_id_of_running_kernel(void);

/* Old perf files pad short ids and call them long, so sizes are not compared. */
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a->bytes, b->bytes, BUILD_ID_MAX);
}

/* A zeroed one is closed. */
struct binary {
	struct bytes bytes;
	Elf *elf; /* NULL if it is something else */
	struct build_id id;
	bool mapped;
	time_t modified;
	const struct embedded *embedded; /* if set, only its extents are there */
};

/* These return 0 or a negative errno. */
int binary_open(struct binary *binary, const char *path);
int binary_open_fd(struct binary *binary, int fd);
void binary_borrow(struct binary *binary, struct bytes bytes);
void binary_close(struct binary *binary);

/* The vDSO of this process; no data if it has none. */
struct bytes own_vdso(void);

const char *binary_section_name(const struct binary *binary, const GElf_Shdr *header);
/* NULL unless it is there with contents. @header may be NULL. */
Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *header);

/* Steps through the loadable segments. Start with @cursor at 0. */
bool binary_next_segment(const struct binary *binary, size_t *cursor, GElf_Phdr *segment);

/* False for a split debug file, which has the build-id and the sections, but not their bytes. */
bool binary_has_code(const struct binary *binary);

#endif
