// SPDX-License-Identifier: MIT
#include "image/jitdump.h"

#include <errno.h>
#include <fnmatch.h>

#define JITDUMP_MAGIC 0x4a695444 /* "JiTD" */
#define JITDUMP_ARCH_TIMESTAMP 1

struct dump_header {
	u32 magic, version, size, machine, reserved, pid;
	u64 stamp, flags;
};

struct dump_record {
	u32 type, size;
	u64 stamp;
};

enum {
	DUMP_LOAD,
	DUMP_MOVE,
};

/* Then the name, and at the very end of the record the code. */
struct dump_load {
	u32 pid, tid;
	u64 vma, address, size, index;
};

struct dump_move {
	u32 pid, tid;
	u64 vma, from, to, size, index;
};

bool is_jitdump_path(const char *path)
{
	return !fnmatch("*/jit-[0-9]*.dump", path, 0) ||
	       !fnmatch("*/jit-[0-9]*.dump (deleted)", path, 0);
}

static bool read_load(struct reader *reader, struct jit_load *load)
{
	struct dump_load fixed;

	read_into(reader, &fixed, sizeof(fixed));
	load->address = fixed.address;
	load->index = fixed.index;
	load->name = read_string(reader);
	read_bytes(reader, reader->left - fixed.size);
	load->code = read_bytes(reader, fixed.size);
	return !reader->overrun;
}

static bool read_move(struct reader *reader, const struct trie *by_index, struct jit_load *load)
{
	const struct jit_load *original;
	struct dump_move move;

	if (!read_into(reader, &move, sizeof(move)))
		return false;
	original = trie_get(by_index, move.index);
	if (original)
		*load = (struct jit_load){ load->stamp, move.to, move.index, original->name,
					   original->code };
	return original;
}

int jitdump_parse(struct jitdump *dump, struct bytes file)
{
	struct reader reader = reader_of(file);
	const struct trie *by_index = NULL;
	struct dump_header header;
	struct arena arena = {};
	size_t indexed = 0;
	bool failed = false;

	*dump = (struct jitdump){};
	if (!read_into(&reader, &header, sizeof(header)) || header.magic != JITDUMP_MAGIC ||
	    !read_bytes(&reader, header.size - sizeof(header)).data)
		return -EINVAL;
	dump->tsc_stamps = header.flags & JITDUMP_ARCH_TIMESTAMP;

	while (reader.left && !failed) {
		struct dump_record record;
		struct jit_load load = {};
		struct reader body;
		bool found;

		read_into(&reader, &record, sizeof(record));
		body = reader_of(read_bytes(&reader, record.size - sizeof(record)));
		load.stamp = record.stamp;
		/* Few compilers move code, so the others do not pay for an index. */
		for (; record.type == DUMP_MOVE && indexed < dump->loads.nr; indexed++)
			by_index = trie_put(&arena, by_index, dump->loads.at[indexed].index,
					    arena_new(&arena, dump->loads.at[indexed]));
		found = record.type == DUMP_MOVE ?
				read_move(&body, by_index, &load) :
				record.type == DUMP_LOAD && read_load(&body, &load);
		failed = arena.failed || (found && !array_push(&dump->loads, load));
	}
	dump->cut = reader.overrun;
	arena_free(&arena);
	return failed ? -ENOMEM : 0;
}
