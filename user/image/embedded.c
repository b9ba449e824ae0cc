// SPDX-License-Identifier: MIT
#include "image/embedded.h"

#include <zstd.h>

#include "base/mapped.h"

struct extent embedded_extent(const struct embedded *entry, size_t index)
{
	struct extent extent;

	memcpy(&extent, entry->extents.data + index * sizeof(extent), sizeof(extent));
	return extent;
}

u64 embedded_run(const struct embedded *entry, u64 offset)
{
	for (size_t i = 0; i < entry->header.nr_extents; i++) {
		struct extent extent = embedded_extent(entry, i);

		if (offset - extent.offset < extent.size)
			return extent.offset + extent.size - offset;
	}
	return 0;
}

/* Gives the memory that unpacking will touch, or UINT64_MAX if the extents are not sound. */
static u64 unpacked_size(const struct embedded *entry)
{
	const u64 page = 4096;
	u64 end = 0, total = 0;

	if (entry->header.length > EMBEDDED_MAX_LENGTH)
		return UINT64_MAX;
	for (size_t i = 0; i < entry->header.nr_extents; i++) {
		struct extent extent = embedded_extent(entry, i);

		if (extent.offset < end || extent.offset > entry->header.length ||
		    extent.size > entry->header.length - extent.offset)
			return UINT64_MAX;
		end = extent.offset + extent.size;
		total += extent.size + page;
	}
	return total;
}

static void report_damage(struct notices *notices)
{
	notice_damage(notices, "some of the embedded code is cut off or damaged, and is not used");
}

static void add_entry(struct embedded_store *store, struct bytes whole, struct notices *notices)
{
	struct embedded entry = { .whole = whole }, *kept;
	struct reader reader = reader_of(whole);
	u64 size;

	read_into(&reader, &entry.header, sizeof(entry.header));
	entry.id = build_id_of(entry.header.build_id, entry.header.build_id_size);
	entry.path = bytes_string(read_bytes(&reader, entry.header.path_size));
	entry.extents = read_array(&reader, entry.header.nr_extents, sizeof(struct extent));
	entry.packed = read_bytes(&reader, entry.header.packed_size);
	size = reader.overrun || !entry.path ? UINT64_MAX : unpacked_size(&entry);
	if (size == UINT64_MAX) {
		report_damage(notices);
		return;
	}
	store->packed += entry.packed.size;
	if (store->unpacked + size > EMBEDDED_ALLOWANCE + store->packed * EMBEDDED_MAX_EXPANSION) {
		notice_damage(notices, "embedded %s grows past the limit, and is not used",
			      entry.path);
		return;
	}
	store->unpacked += size;
	kept = arena_new(&store->arena, entry);
	if (kept && !array_push(&store->entries, kept))
		store->arena.failed = true;
}

static bool is_readable(const struct embedded_preamble *preamble, struct notices *notices)
{
	if (preamble->version != EMBEDDED_VERSION)
		notice(notices,
		       "the embedded code is in format %u, and this program reads format %d: upgrade it",
		       preamble->version, EMBEDDED_VERSION);
	return preamble->version == EMBEDDED_VERSION;
}

/* The size of the entry that @bytes start with; more than they hold if that is not clear yet. */
static u64 entry_size(struct bytes bytes)
{
	return MAX(bytes.size >= sizeof(u64) ? load64(bytes.data) : 0,
		   sizeof(struct embedded_header));
}

void embedded_add_section(struct embedded_store *store, struct bytes section,
			  struct notices *notices)
{
	struct reader reader = reader_of(section);
	struct embedded_preamble preamble;

	if (!read_into(&reader, &preamble, sizeof(preamble)) || preamble.magic != EMBEDDED_MAGIC ||
	    !is_readable(&preamble, notices))
		return;
	while (reader.left)
		add_entry(store,
			  read_bytes(&reader, entry_size((struct bytes){ reader.at, reader.left })),
			  notices);
}

bool embedded_add_record(struct embedded_store *store, struct bytes content,
			 struct notices *notices)
{
	struct buffer *partial = &store->partial;
	struct reader reader = reader_of(content);
	struct embedded_preamble preamble;
	struct bytes part, whole;

	if (!read_into(&reader, &preamble, sizeof(preamble)) || preamble.magic != EMBEDDED_MAGIC)
		return false;
	if (!is_readable(&preamble, notices))
		return true;
	part = read_bytes(&reader, preamble.size);
	if (!part.data || preamble.position != partial->nr) {
		report_damage(notices);
		partial->nr = 0;
		if (!part.data || preamble.position)
			return true;
	}
	buffer_add(partial, part.data, part.size);
	whole = (struct bytes){ partial->at, partial->nr };
	if (whole.size >= entry_size(whole)) {
		whole.size = entry_size(whole);
		whole.data = arena_copy(&store->arena, whole.data, whole.size);
		add_entry(store, whole, notices);
		partial->nr = 0;
	}
	return true;
}

void embedded_store_free(struct embedded_store *store)
{
	for (size_t i = 0; i < store->entries.nr; i++)
		unmap(&store->entries.at[i]->content);
	free(store->entries.at);
	buffer_free(&store->partial);
	arena_free(&store->arena);
}

/* Later entries win, since a jitdump or a perf map only grows. */
struct embedded *embedded_find(const struct embedded_store *store, enum embedded_kind kind,
			       const char *path, const struct build_id *id, u64 inode)
{
	for (size_t i = store->entries.nr; i--;) {
		struct embedded *entry = store->entries.at[i];
		bool same_inode = !inode || !entry->header.inode || inode == entry->header.inode;

		if (entry->header.kind == kind &&
		    (id && id->size ? build_id_equal(id, &entry->id) :
				      same_inode && !strcmp(path, entry->path)))
			return entry;
	}
	return NULL;
}

/* Fills @out. Returns what zstd last said: 0 once the frame has ended and its checksum holds. */
static size_t unpack_into(ZSTD_DCtx *zstd, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
	size_t status, before;

	do {
		before = in->pos + out->pos;
		status = ZSTD_decompressStream(zstd, out, in);
	} while (status && !ZSTD_isError(status) && out->pos < out->size &&
		 in->pos + out->pos != before);
	return status;
}

static bool unpack(const struct embedded *entry, u8 *to)
{
	ZSTD_inBuffer in = { entry->packed.data, entry->packed.size, 0 };
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	bool sound = zstd;
	size_t status = 1;
	u8 excess;

	for (size_t i = 0; sound && i < entry->header.nr_extents; i++) {
		struct extent extent = embedded_extent(entry, i);
		ZSTD_outBuffer out = { to + extent.offset, extent.size, 0 };

		status = unpack_into(zstd, &in, &out);
		sound = !ZSTD_isError(status) && out.pos == out.size;
	}
	if (sound && status)
		sound = !unpack_into(zstd, &in, &(ZSTD_outBuffer){ &excess, sizeof(excess), 0 });
	ZSTD_freeDCtx(zstd);
	return sound;
}

struct bytes embedded_content(struct embedded *entry)
{
	if (once_begin(&entry->unpacking)) {
		u8 *data = map_zeros(entry->header.length);

		entry->content = (struct bytes){ data, data ? entry->header.length : 0 };
		if (data && !unpack(entry, data))
			unmap(&entry->content);
		once_end(&entry->unpacking);
	}
	return entry->content;
}

bool embedded_open(struct embedded *entry, struct binary *binary)
{
	binary_borrow(binary, embedded_content(entry));
	binary->embedded = entry;
	return binary->bytes.data;
}
