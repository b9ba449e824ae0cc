/* SPDX-License-Identifier: MIT */
/* Code and symbols carried in a recording: see Documentation/file-format.md. This reads them. */
#ifndef PTCAP_IMAGE_EMBEDDED_H
#define PTCAP_IMAGE_EMBEDDED_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/notices.h"
#include "base/once.h"
#include "image/binary.h"

#define EMBEDDED_VERSION 1
#define EMBEDDED_MAGIC 0x474d495041435450ULL /* "PTCAPIMG" */

#define EMBEDDED_MAX_LENGTH (1ULL << 36)
/* All entries together may grow by this factor, and by the allowance on top. */
#define EMBEDDED_MAX_EXPANSION 256
#define EMBEDDED_ALLOWANCE (512ULL << 20)

enum embedded_kind {
	EMBEDDED_FILE = 1,	  /* one that was mapped, "[vdso]", a jitdump or a perf map */
	EMBEDDED_SYMBOLS = 2,	  /* the split debug file of a stripped one */
	EMBEDDED_KERNEL_TEXT = 3, /* memory at an address */
	EMBEDDED_KALLSYMS = 4,	  /* lines of /proc/kallsyms */
	EMBEDDED_MODULES = 5,	  /* /proc/modules, which only perf needs */
	EMBEDDED_CLOCK = 6,	  /* u64 TSC, u64 CLOCK_MONOTONIC in ns, read together */
};

/* Starts the feature section, and each record that carries a part of an entry. */
struct embedded_preamble {
	u64 magic;
	u32 version;
	u32 size;     /* of the part that follows in a record; 0 in the section */
	u64 position; /* of that part in its entry */
};

/* Followed by the path, the extents and one zstd frame of the extents' bytes. */
struct embedded_header {
	u64 size; /* of the whole entry, padded to eight bytes */
	u32 kind;
	u32 path_size; /* with its NUL, padded to eight bytes */
	u64 length;    /* of the original */
	u64 address;
	u64 time;
	u64 inode;
	u8 build_id[BUILD_ID_MAX];
	u8 build_id_size, reserved[3];
	u64 nr_extents;
	u64 packed_size;
};

/* A part of the original that was kept. They ascend and do not touch. */
struct extent {
	u64 offset, size;
};

struct embedded {
	struct embedded_header header;
	struct build_id id;
	const char *path;
	struct bytes whole, extents, packed;
	struct once unpacking;
	struct bytes content;
};

/* A zeroed one is empty. */
struct embedded_store {
	ARRAY(struct embedded *) entries;
	struct arena arena;
	struct buffer partial; /* the entry that records are bringing */
	u64 packed, unpacked;
};

/* @section must outlive the store. Damage gets a notice. */
void embedded_add_section(struct embedded_store *store, struct bytes section,
			  struct notices *notices);
/* @content follows the header of a FINISHED_INIT record. False if it is not ours. */
bool embedded_add_record(struct embedded_store *store, struct bytes content,
			 struct notices *notices);
void embedded_store_free(struct embedded_store *store);

/* By build-id if @id has one; otherwise by path, and by inode where both sides know it. */
struct embedded *embedded_find(const struct embedded_store *store, enum embedded_kind kind,
			       const char *path, const struct build_id *id, u64 inode);

/* The original, with zeros outside the extents. No data if it is damaged. Any thread may call. */
struct bytes embedded_content(struct embedded *entry);
/* False if it is damaged. */
bool embedded_open(struct embedded *entry, struct binary *binary);

struct extent embedded_extent(const struct embedded *entry, size_t index);
/* How many bytes were kept from @offset on. */
u64 embedded_run(const struct embedded *entry, u64 offset);

#endif
