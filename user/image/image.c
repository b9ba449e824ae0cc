// SPDX-License-Identifier: MIT
#include "image/image.h"

#include <libiberty/hashtab.h>
#include <sys/utsname.h>

#include "base/mapped.h"
#include "image/kernel.h"
#include "image/lines.h"
#include "image/search.h"

#define REMEDY "use --symfs or perf's build-id cache to supply the file that was traced"

struct images *images_new(const struct image_options *options, struct notices *notices)
{
	struct images *images = calloc(1, sizeof(*images));

	if (!images)
		return NULL;
	images->options = *options;
	images->notices = notices;
	images->kernel = kernel_new(images);
	if (images->kernel)
		return images;
	images_free(images);
	return NULL;
}

static void free_image(struct image *image)
{
	struct image_files *files = image->files;

	symbol_forget(&image->only);
	if (!files)
		return;
	lines_free(files->lines);
	stubs_free(&files->stubs);
	symbols_free(&files->symbols);
	binary_close(&files->names);
	binary_close(&files->code);
	free(files->problem);
}

void images_free(struct images *images)
{
	if (!images)
		return;
	kernel_free(images->kernel);
	for (size_t i = 0; i < images->all.nr; i++)
		free_image(images->all.at[i]);
	for (size_t i = 0; i < images->mapped.nr; i++)
		unmap(&images->mapped.at[i]);
	free(images->all.at);
	free(images->mapped.at);
	embedded_store_free(&images->embedded);
	arena_free(&images->arena);
	free(images);
}

struct listed {
	const char *path;
	struct build_id id;
	const struct listed *next; /* with the same hash */
};

void images_list_id(struct images *images, const char *path, struct build_id id)
{
	struct arena *arena = &images->arena;
	u64 hash = htab_hash_string(path);
	struct listed *entry =
		arena_new(arena, (struct listed){ arena_printf(arena, "%s", path), id,
						  trie_get(images->listed, hash) });

	images->listed = trie_put(arena, images->listed, hash, entry);
}

struct build_id images_listed_id(const struct images *images, const char *path)
{
	const struct listed *entry = trie_get(images->listed, htab_hash_string(path));

	while (entry && strcmp(entry->path, path) != 0)
		entry = entry->next;
	return entry ? entry->id : (struct build_id){};
}

static struct image *add_image(struct images *images, enum image_type type, const char *path)
{
	struct image *image =
		arena_new(&images->arena, (struct image){ .type = type, .images = images });

	path = arena_printf(&images->arena, "%s", path);
	if (!image || !path || !array_push(&images->all, image)) {
		images->arena.failed = true;
		return NULL;
	}
	image->name = image->path = path;
	image->short_name = basename(path);
	return image;
}

struct image *images_get(struct images *images, enum image_type type, const char *path,
			 struct build_id id, u64 inode)
{
	struct image *first, *image;
	u64 hash;

	inode = id.size ? 0 : inode;
	hash = htab_hash_string(path) ^ load64(id.bytes) ^ inode << 32;
	first = trie_get(images->by_hash, hash);
	for (image = first; image; image = image->next)
		if (image->type == type && image->inode == inode &&
		    build_id_equal(&image->id, &id) && !strcmp(image->path, path))
			return image;

	image = add_image(images, type, path);
	if (!image)
		return NULL;
	image->id = id;
	image->inode = inode;
	image->next = first;
	image->files = arena_alloc(&images->arena, sizeof(*image->files));
	images->by_hash = trie_put(&images->arena, images->by_hash, hash, image);
	return image->files ? image : NULL;
}

struct image *images_add_function(struct images *images, enum image_type type, const char *path,
				  const char *name, u64 start, u64 size)
{
	struct image *image = add_image(images, type, path);

	name = arena_printf(&images->arena, "%s", name);
	if (!image || !name)
		return NULL;
	image->only = (struct symbol){ .start = start, .end = start + size, .raw_name = name };
	return image;
}

int images_map(struct images *images, const char *path, struct bytes *bytes)
{
	int ret = array_reserve(&images->mapped, 1) ? map_path(path, bytes, NULL) : -ENOMEM;

	if (!ret)
		images->mapped.at[images->mapped.nr++] = *bytes;
	return ret;
}

static bool is_vdso(const struct image *image)
{
	return !strncmp(image->path, "[vdso", strlen("[vdso"));
}

/* Keeps the code that was just opened if it is the image's. Otherwise says why not. */
static bool accept_code(struct image *image, const char *path, struct error *why)
{
	struct binary *code = &image->files->code;
	const struct images *images = image->images;

	if (image->id.size && !build_id_equal(&image->id, &code->id))
		error_set(why, "%s has build-id %s, but %s was traced; " REMEDY, path,
			  code->id.size ? build_id_format(&code->id).text : "none",
			  build_id_format(&image->id).text);
	else if (!binary_has_code(code))
		error_set(why, "%s holds only debug information; " REMEDY, path);
	else if (!image->id.size && image->type == IMAGE_FILE && !images->options.symfs &&
		 images->recorded && code->modified > images->recorded)
		error_set(
			why,
			"%s is newer than the recording, which has no build-id for it; if it is the same file, give --symfs /",
			path);
	else
		return true;
	binary_close(code);
	return false;
}

static bool open_path(struct image *image, const char *path, struct error *why)
{
	int ret = binary_open(&image->files->code, path);

	if (ret)
		error_set(why, "cannot read %s: %s; " REMEDY, path,
			  ret == -EINVAL ? "not a regular file" : strerror(-ret));
	return !ret && accept_code(image, path, why);
}

/* Ours serves if it has the recorded build-id, or for want of one if the kernel is the same. */
static bool open_own_vdso(struct image *image, struct error *why)
{
	const char *release = image->images->release;
	struct utsname host;

	binary_borrow(&image->files->code, own_vdso());
	if (image->files->code.elf && !strcmp(image->path, "[vdso]") &&
	    (image->id.size || !release || (!uname(&host) && !strcmp(release, host.release))) &&
	    accept_code(image, image->path, why))
		return true;
	binary_close(&image->files->code);
	error_set(
		why,
		"%s is another kernel's; bring perf's build-id cache from the traced machine, or run --pack there",
		image->path);
	return false;
}

static bool open_original(struct image *image, struct error *why)
{
	const struct image_options *options = &image->images->options;
	const char *member = is_vdso(image) ? "vdso" : "elf";
	struct path path = search_root_path(options, image->path);
	struct error ignored;

	if (is_vdso(image)) {
		if ((options->symfs && open_path(image, path.text, why)) ||
		    open_own_vdso(image, why))
			return true;
	} else if (image->path[0] == '[') {
		error_set(why, "%s is not a file, and the recording does not hold its code",
			  image->path);
	} else if (!image->id.size && !options->symfs && strcmp(path.text, image->path) != 0) {
		error_set(why, "%s was gone while it ran, and has no build-id; " REMEDY, path.text);
	} else if (open_path(image, path.text, why)) {
		return true;
	}
	return open_path(image, search_cache_path(options, &image->id, member).text, &ignored);
}

/*
 * A file that a build-id vouches for is better than the embedded copy: it needs no unpacking, and
 * may have source lines. Without one, only the copy can be trusted.
 */
static bool open_code(struct image *image, struct error *why)
{
	struct embedded *copy = embedded_find(&image->images->embedded, EMBEDDED_FILE, image->path,
					      &image->id, image->inode);

	if (copy && !image->id.size)
		image->id = copy->id;
	if ((!copy || image->id.size) && open_original(image, why))
		return true;
	if (!copy)
		return false;
	if (embedded_open(copy, &image->files->code))
		return true;
	error_set(why, "the embedded copy of %s is damaged; " REMEDY, image->path);
	return false;
}

static void note_layout(struct image_files *files)
{
	GElf_Shdr text;

	if (binary_section(&files->code, ".text", &text))
		files->link_shift = text.sh_addr - text.sh_offset;
}

const struct binary *image_open(struct image *image)
{
	struct image_files *files = image->files;
	struct error why;

	if (once_begin(&files->opening)) {
		if (open_code(image, &why))
			note_layout(files);
		else
			files->problem = strdup(why.text);
		once_end(&files->opening);
	}
	return &files->code;
}

void image_adopt(struct image *image, const struct binary *binary)
{
	binary_close(&image->files->code);
	image->files->code = *binary;
	note_layout(image->files);
	image->files->opening.done = true;
}

static void load_symbols(struct image *image)
{
	const struct binary *code = image_open(image), *names = code;
	const struct build_id *id = code->id.size ? &code->id : &image->id;
	struct image_files *files = image->files;
	struct images *images = image->images;
	struct embedded *copy;

	if (image->type == IMAGE_ANONYMOUS) {
		symbols_from_perf_map(&files->symbols, code->bytes);
		return;
	}
	if (!binary_section(code, ".symtab", NULL) && (code->elf || id->size)) {
		copy = embedded_find(&images->embedded, EMBEDDED_SYMBOLS, image->path, id,
				     image->inode);
		if (search_debug_file(&images->options, image->path, id, code, ".symtab",
				      &files->names) ||
		    (copy && embedded_open(copy, &files->names)))
			names = &files->names;
	}
	files->symbols.demangle = !images->options.no_demangle;
	symbols_from_binary(&files->symbols, names, code->elf ? code : names);
}

const struct symbols *image_symbols(struct image *image)
{
	if (once_begin(&image->files->naming)) {
		load_symbols(image);
		once_end(&image->files->naming);
	}
	return &image->files->symbols;
}
