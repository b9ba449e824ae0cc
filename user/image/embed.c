// SPDX-License-Identifier: MIT
#include "image/embed.h"

#include <x86intrin.h>
#include <zstd.h>

#include "base/size.h"
#include "image/search.h"
#include "perfdata/format.h"

#define LEVEL 2
#define RECORD_PART (60 * KIB)

typedef ARRAY(struct extent) extent_list;

static void pad(struct buffer *out, size_t from)
{
	buffer_zeros(out, -(out->nr - from) % sizeof(u64));
}

static bool compress_part(ZSTD_CCtx *zstd, struct buffer *out, struct bytes part,
			  ZSTD_EndDirective how)
{
	ZSTD_inBuffer in = { part.data, part.size, 0 };
	size_t status;

	do {
		ZSTD_outBuffer room;

		if (!buffer_reserve(out, ZSTD_CStreamOutSize()))
			return false;
		room = (ZSTD_outBuffer){ out->at, out->room, out->nr };
		status = ZSTD_compressStream2(zstd, &room, &in, how);
		out->nr = room.pos;
	} while (!ZSTD_isError(status) && (how == ZSTD_e_end ? status : in.size - in.pos));
	return !ZSTD_isError(status);
}

static bool compress(struct buffer *out, struct bytes bytes, const struct extent *extents,
		     size_t nr)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	bool done = zstd;

	if (!zstd)
		return false;
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	for (size_t i = 0; done && i < nr; i++)
		done = compress_part(zstd, out,
				     bytes_part(bytes, extents[i].offset, extents[i].size),
				     ZSTD_e_continue);
	done = done && compress_part(zstd, out, (struct bytes){}, ZSTD_e_end);
	ZSTD_freeCCtx(zstd);
	return done;
}

static int add_entry(struct buffer *out, const struct embed_origin *origin, struct bytes bytes,
		     const struct extent *extents, size_t nr, struct error *err)
{
	const char *path = origin->path ?: "";
	struct embedded_header header = {
		.kind = origin->kind,
		.path_size = roundup(strlen(path) + 1, sizeof(u64)),
		.length = bytes.size,
		.address = origin->address,
		.time = origin->time,
		.inode = origin->inode,
		.build_id_size = origin->id.size,
		.nr_extents = nr,
	};
	size_t start = out->nr, packed;
	bool done;

	if (bytes.size > EMBEDDED_MAX_LENGTH)
		return failure(err, EFBIG, "%s is too large to embed", path);
	memcpy(header.build_id, origin->id.bytes, BUILD_ID_MAX);
	buffer_zeros(out, sizeof(header));
	buffer_string(out, path);
	pad(out, start);
	buffer_add(out, extents, nr * sizeof(*extents));
	packed = out->nr;
	done = compress(out, bytes, extents, nr);
	header.packed_size = out->nr - packed;
	pad(out, start);
	if (!done || out->failed) {
		out->nr = start;
		return no_memory(err);
	}
	header.size = out->nr - start;
	memcpy(out->at + start, &header, sizeof(header));
	return 0;
}

int embed_bytes(struct buffer *out, const struct embed_origin *origin, struct bytes bytes,
		struct error *err)
{
	return add_entry(out, origin, bytes, &(struct extent){ 0, bytes.size }, 1, err);
}

static bool keep(extent_list *extents, const struct binary *binary, u64 offset, u64 size)
{
	if (offset >= binary->bytes.size || !size)
		return true;
	return array_push(extents,
			  (struct extent){ offset, MIN(size, binary->bytes.size - offset) });
}

static bool is_needed(const struct binary *binary, const GElf_Shdr *section)
{
	static const char *const names[] = { ".rela.plt", ".rel.plt",	   ".rela.dyn",
					     ".rel.dyn",  ".eh_frame_hdr", ".gnu_debuglink" };
	u32 type = section->sh_type;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(binary_section_name(binary, section), names[i]))
			return true;
	return type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || type == SHT_NOTE;
}

/* Headers, code, notes and symbols: no data, and no debug information. */
static bool choose_extents(const struct binary *binary, const GElf_Ehdr *file, extent_list *extents)
{
	bool done = keep(extents, binary, 0, file->e_ehsize) &&
		    keep(extents, binary, file->e_phoff, (u64)file->e_phnum * file->e_phentsize);
	Elf_Scn *next = NULL;
	GElf_Phdr segment;
	GElf_Shdr section;
	size_t sections;

	if (!elf_getshdrnum(binary->elf, &sections))
		done &= keep(extents, binary, file->e_shoff, sections * file->e_shentsize);
	for (int i = 0; i < file->e_phnum && gelf_getphdr(binary->elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE ||
		    (segment.p_type == PT_LOAD && segment.p_flags & PF_X))
			done &= keep(extents, binary, segment.p_offset, segment.p_filesz);
	while ((next = elf_nextscn(binary->elf, next)))
		if (gelf_getshdr(next, &section) && section.sh_type != SHT_NOBITS &&
		    is_needed(binary, &section))
			done &= keep(extents, binary, section.sh_offset, section.sh_size);
	return done;
}

static int compare_extents(const void *a, const void *b)
{
	const struct extent *left = a, *right = b;

	return COMPARE(left->offset, right->offset);
}

static void merge_extents(extent_list *extents)
{
	struct extent *last = extents->at;

	if (!extents->nr)
		return;
	qsort(extents->at, extents->nr, sizeof(*last), compare_extents);
	for (const struct extent *next = last + 1; next < extents->at + extents->nr; next++) {
		if (next->offset > last->offset + last->size)
			*++last = *next;
		else
			last->size = MAX(last->size, next->offset + next->size - last->offset);
	}
	extents->nr = last + 1 - extents->at;
}

int embed_binary(struct buffer *out, const struct embed_origin *origin, const struct binary *binary,
		 struct error *err)
{
	struct embed_origin own = *origin;
	extent_list extents = {};
	GElf_Ehdr file;
	int ret;

	own.id = binary->id;
	if (!gelf_getehdr(binary->elf, &file))
		return embed_bytes(out, &own, binary->bytes, err);
	if (choose_extents(binary, &file, &extents)) {
		merge_extents(&extents);
		ret = add_entry(out, &own, binary->bytes, extents.at, extents.nr, err);
	} else {
		ret = no_memory(err);
	}
	free(extents.at);
	return ret;
}

int embed_file(struct buffer *out, const struct embed_origin *origin, int fd, struct error *err)
{
	struct embed_origin symbols = *origin;
	struct binary binary, debug = {};
	size_t start = out->nr;
	int ret = binary_open_fd(&binary, fd);

	if (ret)
		return failure(err, -ret, "cannot read %s: %s", origin->path, strerror(-ret));
	if (origin->id.size && !build_id_equal(&origin->id, &binary.id))
		ret = failure(err, ESTALE, "%s has changed since it was mapped", origin->path);
	else
		ret = embed_binary(out, origin, &binary, err);

	symbols.kind = EMBEDDED_SYMBOLS;
	if (!ret && binary.elf && !binary_section(&binary, ".symtab", NULL) &&
	    search_debug_file(&(struct image_options){}, origin->path, &binary.id, &binary,
			      ".symtab", &debug))
		ret = embed_binary(out, &symbols, &debug, err);
	if (ret)
		out->nr = start;
	binary_close(&debug);
	binary_close(&binary);
	return ret;
}

int embed_clock(struct buffer *out, struct error *err)
{
	u64 pair[2] = {}, narrowest = UINT64_MAX;

	/* The tightest of a few readings is one that nothing interrupted. */
	for (int i = 0; i < 5; i++) {
		u64 before = __rdtsc(), width;
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC, &now);
		width = __rdtsc() - before;
		if (width < narrowest) {
			narrowest = width;
			pair[0] = before + width / 2;
			pair[1] = now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
		}
	}
	return embed_bytes(out, &(struct embed_origin){ .kind = EMBEDDED_CLOCK },
			   (struct bytes){ (const u8 *)pair, sizeof(pair) }, err);
}

void embed_in_section(struct buffer *section, struct bytes entries)
{
	const struct embedded_preamble preamble = { .magic = EMBEDDED_MAGIC,
						    .version = EMBEDDED_VERSION };

	if (!section->nr)
		buffer_add(section, &preamble, sizeof(preamble));
	buffer_add(section, entries.data, entries.size);
}

/* perf takes no notice of what follows the header of a FINISHED_INIT record. */
void embed_in_records(struct buffer *records, struct bytes entries)
{
	for (u64 size; entries.size; entries = bytes_from(entries, size)) {
		size = load64(entries.data);
		for (u64 position = 0; position < size; position += RECORD_PART) {
			struct embedded_preamble preamble = { EMBEDDED_MAGIC, EMBEDDED_VERSION,
							      MIN(size - position, RECORD_PART),
							      position };
			struct perf_event_header header = {
				.type = RECORD_FINISHED_INIT,
				.size = sizeof(header) + sizeof(preamble) + preamble.size,
			};

			buffer_add(records, &header, sizeof(header));
			buffer_add(records, &preamble, sizeof(preamble));
			buffer_add(records, entries.data + position, preamble.size);
		}
	}
}
