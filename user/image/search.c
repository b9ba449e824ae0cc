// SPDX-License-Identifier: MIT
#include "image/search.h"

#include <elfutils/libdwelf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define DELETED " (deleted)"
#define DEBUG_ROOT "/usr/lib/debug"

struct path path_printf(const char *format, ...)
{
	struct path path;
	va_list args;

	va_start(args, format);
	if (vsnprintf(path.text, sizeof(path.text), format, args) >= (int)sizeof(path.text))
		path.text[0] = 0;
	va_end(args);
	return path;
}

struct path search_root_path(const struct image_options *options, const char *path)
{
	size_t length = strlen(path), mark = strlen(DELETED);

	if (length > mark && !strcmp(path + length - mark, DELETED))
		length -= mark;
	return path_printf("%s%s%.*s", options->symfs ?: "",
			   options->symfs && *path != '/' ? "/" : "", (int)length, path);
}

struct path search_cache(const struct image_options *options)
{
	if (options->buildid_dir && *options->buildid_dir)
		return path_printf("%s", options->buildid_dir);
	return path_printf("%s/.debug", options->symfs ?: getenv("HOME") ?: ".");
}

struct path search_cache_path(const struct image_options *options, const struct build_id *id,
			      const char *member)
{
	struct build_id_text hex = build_id_format(id);
	struct path entry;
	struct stat info;

	if (!id->size)
		return (struct path){};
	entry = path_printf("%s/.build-id/%.2s/%s", search_cache(options).text, hex.text,
			    hex.text + 2);
	/* Before perf 4.8 an entry was the file itself. */
	if (!stat(entry.text, &info) && S_ISREG(info.st_mode))
		return entry;
	return path_printf("%s/%s", entry.text, member);
}

bool search_open(const char *path, const struct build_id *id, struct binary *binary)
{
	if (!binary_open(binary, path) && (!id->size || build_id_equal(id, &binary->id)))
		return true;
	binary_close(binary);
	return false;
}

struct wanted {
	const struct build_id *id;
	const char *section;
	struct binary *found;
};

static bool try_path(const struct wanted *wanted, const char *path)
{
	if (search_open(path, wanted->id, wanted->found) &&
	    binary_section(wanted->found, wanted->section, NULL))
		return true;
	binary_close(wanted->found);
	return false;
}

static bool try_beside(const struct wanted *wanted, const char *file, const char *name)
{
	const char *slash = strrchr(file, '/');
	int length = slash ? (int)(slash + 1 - file) : 0;

	return try_path(wanted, path_printf("%.*s%s", length, file, name).text) ||
	       try_path(wanted, path_printf("%.*s.debug/%s", length, file, name).text) ||
	       try_path(wanted, path_printf(DEBUG_ROOT "%.*s%s", length, file, name).text);
}

bool search_debug_file(const struct image_options *options, const char *path,
		       const struct build_id *id, const struct binary *code, const char *section,
		       struct binary *debug)
{
	const struct wanted wanted = { id, section, debug };
	const struct path file = search_root_path(options, path);
	struct build_id_text hex = build_id_format(id);
	const char *root = options->symfs ?: "";
	GElf_Word checksum;
	const char *link = code->elf ? dwelf_elf_gnu_debuglink(code->elf, &checksum) : NULL;

	if (link && try_beside(&wanted, file.text, link))
		return true;
	/* The other places name files in ways that could fit any version. */
	return id->size &&
	       (try_path(&wanted, search_cache_path(options, id, "elf").text) ||
		try_path(&wanted, search_cache_path(options, id, "debug").text) ||
		try_path(&wanted, path_printf("%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug", root,
					      hex.text, hex.text + 2)
					  .text) ||
		try_path(&wanted, path_printf("%s" DEBUG_ROOT "%s.debug", root, path).text) ||
		try_path(&wanted, path_printf("%s" DEBUG_ROOT "%s", root, path).text) ||
		try_beside(&wanted, file.text, basename(file.text)));
}
