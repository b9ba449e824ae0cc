// SPDX-License-Identifier: MIT
#include "image/kernel.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "image/search.h"

#define LIVE_KALLSYMS "/proc/kallsyms"

struct kernel *kernel_new(struct images *images)
{
	struct kernel *kernel = arena_new(&images->arena, (struct kernel){ .images = images });

	if (!kernel)
		return NULL;
	kernel->image = images_get(images, IMAGE_KERNEL, KERNEL_NAME, (struct build_id){}, 0);
	kernel->backdrop = images_get(images, IMAGE_BACKDROP, KERNEL_NAME, (struct build_id){}, 0);
	return kernel->image && kernel->backdrop ? kernel : NULL;
}

void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	for (size_t i = 0; i < kernel->embedded_names.nr; i++)
		symbols_free(&kernel->embedded_names.at[i]->symbols);
	symbols_free(&kernel->symbols);
	free(kernel->embedded_names.at);
	free(kernel->embedded_pieces.at);
	for (size_t i = 0; i < kernel->pieces.nr; i++)
		live_text_free(kernel->pieces.at[i].live);
	free(kernel->pieces.at);
	free(kernel->vmlinux_path);
	buffer_free(&kernel->kallsyms);
	buffer_free(&kernel->modules);
	binary_close(&kernel->kcore);
	binary_close(&kernel->vmlinux);
}

void kernel_take_embedded(struct kernel *kernel)
{
	const struct embedded_store *store = &kernel->images->embedded;
	struct arena *arena = &kernel->images->arena;

	for (; kernel->nr_taken < store->entries.nr; kernel->nr_taken++) {
		struct embedded *entry = store->entries.at[kernel->nr_taken];
		const struct embedded_header *header = &entry->header;
		struct kernel_piece piece = { header->address, header->length, header->time,
					      .embedded = entry };
		struct kernel_names *names;

		if (header->kind == EMBEDDED_KERNEL_TEXT) {
			arena->failed |= !array_push(&kernel->embedded_pieces, piece);
		} else if (header->kind == EMBEDDED_KALLSYMS) {
			names = arena_new(arena, (struct kernel_names){ .embedded = entry });
			arena->failed |= !names || !array_push(&kernel->embedded_names, names);
		}
	}
}

static struct bytes kallsyms_text(const struct kernel *kernel)
{
	return (struct bytes){ kernel->kallsyms.at, kernel->kallsyms.nr };
}

static bool add_segments(struct kernel *kernel, const struct binary *binary, u64 shift)
{
	size_t cursor = 0;
	GElf_Phdr segment;

	while (binary_next_segment(binary, &cursor, &segment)) {
		struct bytes bytes = bytes_from(binary->bytes, segment.p_offset);
		struct kernel_piece piece = { .address = segment.p_vaddr + shift,
					      .size = MIN(segment.p_filesz, bytes.size),
					      .data = bytes.data };

		if (segment.p_flags & PF_X && piece.size && !array_push(&kernel->pieces, piece))
			break;
	}
	return kernel->pieces.nr;
}

static bool is_regular(const char *path)
{
	struct stat info;

	return !stat(path, &info) && S_ISREG(info.st_mode);
}

/* Works out how far the kernel had moved from where this kallsyms has it. */
static bool read_kallsyms(struct kernel *kernel, const char *path)
{
	u64 anchor;

	kernel->kallsyms.nr = 0;
	kernel->kallsyms_shift = 0;
	kernel->modules.nr = 0;
	if (!is_regular(path) || buffer_read(&kernel->kallsyms, AT_FDCWD, path))
		return false;
	anchor = kernel->anchor ? kallsyms_address(kallsyms_text(kernel), kernel->anchor) : 0;
	if (kernel->anchor && !anchor)
		kernel->kallsyms.nr = 0;
	else
		kernel->kallsyms_shift = kernel->anchor_address - anchor;
	return kernel->kallsyms.nr;
}

/* The kcore beside a kallsyms is of use if the two are from the boot that was traced. */
static bool read_copy(struct kernel *kernel, const char *kallsyms)
{
	int length = (int)(basename(kallsyms) - kallsyms);
	struct path kcore = path_printf("%.*skcore", length, kallsyms);

	if (!read_kallsyms(kernel, kallsyms) || !is_regular(kcore.text))
		return false;
	if (kernel->kallsyms_shift) {
		error_set(&kernel->problem, "%s is from another boot than the trace", kcore.text);
		return false;
	}
	buffer_read(&kernel->modules, AT_FDCWD, path_printf("%.*smodules", length, kallsyms).text);
	if (!strcmp(kallsyms, LIVE_KALLSYMS))
		live_text_find(kernel);
	else if (binary_open(&kernel->kcore, kcore.text) ||
		 !add_segments(kernel, &kernel->kcore, 0))
		binary_close(&kernel->kcore);
	kernel->has_kcore = kernel->pieces.nr;
	kernel->kcore_path = kcore;
	return kernel->has_kcore;
}

static bool read_cached_copy(struct kernel *kernel)
{
	const struct image_options *options = &kernel->images->options;
	struct path pattern =
		path_printf("%s/\\[kernel.kcore]/%s/*/kallsyms", search_cache(options).text,
			    build_id_format(&kernel->image->id).text);
	glob_t found = {};

	if (kernel->image->id.size && !glob(pattern.text, 0, NULL, &found))
		for (size_t i = found.gl_pathc; i-- && !read_copy(kernel, found.gl_pathv[i]);)
			;
	globfree(&found);
	return kernel->has_kcore;
}

static bool is_running_kernel(const struct kernel *kernel)
{
	const char *release = kernel->images->release;
	struct build_id running = build_id_of_running_kernel();
	struct utsname host;

	if (kernel->image->id.size)
		return build_id_equal(&kernel->image->id, &running);
	return release && !uname(&host) && !strcmp(release, host.release);
}

static void search_kallsyms(struct kernel *kernel)
{
	const struct images *images = kernel->images;
	const struct image_options *options = &images->options;

	if (options->kallsyms) {
		if (!read_copy(kernel, options->kallsyms) && !kernel->kallsyms.nr)
			notice(images->notices, "%s has no address for %s, and is not used",
			       options->kallsyms, kernel->anchor ?: "any symbol");
		return;
	}
	if (kernel->embedded_names.nr)
		return;
	if (images->input) {
		read_copy(kernel, path_printf("%s/kcore_dir/kallsyms", images->input).text);
		if (kernel->kallsyms.nr)
			return;
	}
	if (read_cached_copy(kernel))
		return;
	if (!options->symfs && is_running_kernel(kernel)) {
		read_copy(kernel, LIVE_KALLSYMS);
		if (kernel->kallsyms.nr)
			return;
	}
	read_kallsyms(kernel, search_cache_path(options, &kernel->image->id, "kallsyms").text);
}

static bool open_vmlinux(struct kernel *kernel, const char *path)
{
	u64 anchor = 0;

	if (!search_open(path, &kernel->image->id, &kernel->vmlinux))
		return false;
	if (kernel->anchor)
		anchor = binary_symbol_address(&kernel->vmlinux, kernel->anchor);
	if (!kernel->vmlinux.elf || (kernel->anchor && !anchor)) {
		binary_close(&kernel->vmlinux);
		return false;
	}
	kernel->vmlinux_shift = kernel->anchor_address - anchor;
	kernel->vmlinux_path = strdup(path);
	return true;
}

static void search_vmlinux(struct kernel *kernel)
{
	static const char *const places[][2] = {
		{ "/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/usr/lib/debug/boot/vmlinux-", ".debug" },
	};
	const struct images *images = kernel->images;
	const struct image_options *options = &images->options;
	const struct build_id *id = &kernel->image->id;

	if (options->vmlinux) {
		if (!open_vmlinux(kernel, options->vmlinux))
			notice(images->notices,
			       "%s is not the traced kernel (build-id %s) with its symbols, and is not used",
			       options->vmlinux, id->size ? build_id_format(id).text : "unknown");
		return;
	}
	if (!id->size || open_vmlinux(kernel, search_cache_path(options, id, "elf").text))
		return;
	for (size_t i = 0; images->release && i < ARRAY_SIZE(places); i++)
		if (open_vmlinux(kernel, path_printf("%s%s%s%s", options->symfs ?: "", places[i][0],
						     images->release, places[i][1])
						 .text))
			return;
}

void kernel_search(struct kernel *kernel)
{
	if (!once_begin(&kernel->searching))
		return;
	search_kallsyms(kernel);
	search_vmlinux(kernel);
	/* A running kernel patches itself all over, so a vmlinux is the last resort. */
	if (!kernel->has_kcore && !kernel->embedded_pieces.nr && binary_has_code(&kernel->vmlinux))
		add_segments(kernel, &kernel->vmlinux, kernel->vmlinux_shift);
	once_end(&kernel->searching);
}

/* The first copy made during the tenancy. */
static const struct kernel_piece *best_piece(const struct kernel_piece *pieces, size_t nr,
					     const struct kernel_tenancy *tenancy, u64 address)
{
	const struct kernel_piece *best = NULL;

	for (size_t i = 0; i < nr && !(best && best->time == tenancy->since); i++)
		if (address - pieces[i].address < pieces[i].size &&
		    pieces[i].time >= tenancy->since &&
		    pieces[i].time < (best ? best->time : tenancy->until))
			best = &pieces[i];
	return best;
}

static const struct kernel_piece *find_piece(struct kernel *kernel,
					     const struct kernel_tenancy *tenancy, u64 address)
{
	const struct kernel_piece *piece = best_piece(kernel->embedded_pieces.at,
						      kernel->embedded_pieces.nr, tenancy, address);

	if (piece)
		return piece;
	kernel_search(kernel);
	return best_piece(kernel->pieces.at, kernel->pieces.nr, tenancy, address);
}

const u8 *kernel_piece_data(const struct kernel_piece *piece)
{
	if (piece->embedded)
		return embedded_content(piece->embedded).data;
	return piece->live ? live_text_read(piece) : piece->data;
}

const u8 *kernel_code(struct kernel *kernel, const struct kernel_tenancy *tenancy, u64 address,
		      size_t *size)
{
	const struct kernel_piece *piece = find_piece(kernel, tenancy, address);
	const u8 *data;
	u64 skip;

	if (!piece)
		return NULL;
	skip = address - piece->address;
	data = kernel_piece_data(piece);
	*size = piece->embedded ? embedded_run(piece->embedded, skip) : piece->size - skip;
	return data && *size ? data + skip : NULL;
}

bool kernel_is_copied(struct kernel *kernel, const struct kernel_tenancy *tenancy, u64 address)
{
	const struct kernel_piece *piece = find_piece(kernel, tenancy, address);

	return piece && (piece->embedded || kernel->has_kcore);
}

static bool names_from_vmlinux(const struct kernel *kernel)
{
	const struct image_options *options = &kernel->images->options;

	if (!kernel->vmlinux.elf || options->kallsyms)
		return false;
	return options->vmlinux || !(kernel->has_kcore || kernel->embedded_names.nr);
}

static const struct symbols *found_symbols(struct kernel *kernel)
{
	if (once_begin(&kernel->naming)) {
		kernel_search(kernel);
		if (names_from_vmlinux(kernel))
			symbols_from_vmlinux(&kernel->symbols, &kernel->vmlinux,
					     kernel->vmlinux_shift);
		else
			symbols_from_kallsyms(&kernel->symbols, kallsyms_text(kernel),
					      kernel->kallsyms_shift);
		once_end(&kernel->naming);
	}
	return &kernel->symbols;
}

void kernel_list_symbols(struct kernel *kernel, struct buffer *text)
{
	const struct symbols *symbols;

	kernel_search(kernel);
	if (!names_from_vmlinux(kernel) && !kernel->kallsyms_shift) {
		buffer_add(text, kernel->kallsyms.at, kernel->kallsyms.nr);
		return;
	}
	symbols = found_symbols(kernel);
	if (kernel->anchor && symbols->nr)
		text_printf(text, "%016" PRIx64 " T %s\n", kernel->anchor_address, kernel->anchor);
	for (size_t i = 0; i < symbols->nr; i++) {
		const struct symbol *symbol = symbols_at(symbols, i);
		const char *types = symbol->data ? "dDW" : "tTW";

		text_printf(text, "%016" PRIx64 " %c %s\n", symbol->start,
			    types[MIN(symbol->binding, STB_WEAK)], symbol->raw_name);
	}
}

static const struct symbols *embedded_symbols(struct kernel_names *names)
{
	if (once_begin(&names->loading)) {
		symbols_from_kallsyms(&names->symbols, embedded_content(names->embedded), 0);
		once_end(&names->loading);
	}
	return &names->symbols;
}

/* Of the embedded lists, takes the first that is as new as the code and knows the address. */
struct symbol *kernel_symbol(struct kernel *kernel, const struct kernel_tenancy *tenancy,
			     u64 address)
{
	const struct kernel_piece *piece = find_piece(kernel, tenancy, address);
	u64 since = piece ? piece->time : 0, best = UINT64_MAX;
	struct symbol *symbol = since ? NULL : symbols_find(found_symbols(kernel), address);

	if (symbol)
		return symbol;
	for (size_t i = 0; i < kernel->embedded_names.nr; i++) {
		struct kernel_names *names = kernel->embedded_names.at[i];
		u64 time = names->embedded->header.time;
		struct symbol *found;

		if (time < since || time >= best)
			continue;
		found = symbols_find(embedded_symbols(names), address);
		if (found) {
			symbol = found;
			best = time;
		}
	}
	return symbol;
}

u64 kernel_address(struct kernel *kernel, const char *name)
{
	u64 address = 0;

	for (size_t i = 0; i < kernel->embedded_names.nr && !address; i++)
		address = kallsyms_address(embedded_content(kernel->embedded_names.at[i]->embedded),
					   name);
	if (address)
		return address;
	kernel_search(kernel);
	if (names_from_vmlinux(kernel)) {
		address = binary_symbol_address(&kernel->vmlinux, name);
		return address ? address + kernel->vmlinux_shift : 0;
	}
	address = kallsyms_address(kallsyms_text(kernel), name);
	return address ? address + kernel->kallsyms_shift : 0;
}
