// SPDX-License-Identifier: MIT
/* Names of source lines, and their text. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "output/script_line.h"

#define CACHED_FILES 64
#define MAX_SOURCE_SIZE (32 * MIB)

struct source_file {
	const char *path;
	struct buffer content;
	ARRAY(u32) starts; /* of its lines */
	u64 last_use;
};

struct sources {
	struct source_file files[CACHED_FILES];
	u64 uses;
	ARRAY(struct source_line) last_shown; /* by task */
};

void print_source_line(struct printer *printer, const char *prefix, const struct place *place,
		       const struct source_line *known)
{
	struct buffer *text = printer->text;
	struct source_line found;

	if (!place->image)
		return;
	if (!known && place_source(place, &found, 1))
		known = &found;
	if (!known) {
		found = (struct source_line){ .path = place_origin(place) };
		known = found.path ? &found : NULL;
	}
	if (known && !known->line && !strcmp(known->path, "??"))
		return;
	text_string(text, prefix);
	if (known) {
		text_escaped(text, printer->styles->options->full_source_path ?
					   known->path :
					   basename(known->path));
		text_char(text, ':');
		text_decimal(text, known->line, 0);
	} else {
		text_escaped(text, place->dso_short);
		text_char(text, '[');
		text_hex(text, place_link_address(place), 0);
		text_char(text, ']');
	}
}

/* A file that cannot be read has no lines. */
static void load(struct source_file *file, const char *path)
{
	struct stat status;

	buffer_free(&file->content);
	file->starts.nr = 0;
	file->path = path;
	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    (u64)status.st_size > MAX_SOURCE_SIZE || buffer_read(&file->content, AT_FDCWD, path))
		return;
	for (size_t at = 0; at < file->content.nr && array_push(&file->starts, at);)
		at += strcspn((const char *)file->content.at + at, "\n") + 1;
}

static const struct source_file *find_file(struct sources *sources, const char *path)
{
	struct source_file *file = sources->files, *oldest = file;

	for (; file < sources->files + CACHED_FILES; file++) {
		if (file->path && (file->path == path || !strcmp(file->path, path)))
			break;
		if (file->last_use < oldest->last_use)
			oldest = file;
	}
	if (file == sources->files + CACHED_FILES) {
		file = oldest;
		load(file, path);
	}
	file->last_use = ++sources->uses;
	return file;
}

void print_source_code(struct printer *printer, const struct task *task, struct location at)
{
	struct sources *sources = printer->sources;
	struct place place = place_image_of(at);
	struct source_line source, *last;
	const struct source_file *file;
	const char *code;
	size_t size;

	if (!place.image || !place_source(&place, &source, 1))
		return;
	if (!array_cover(&sources->last_shown, task->index)) {
		printer->text->failed = true;
		return;
	}
	last = &sources->last_shown.at[task->index];
	if (last->path && last->line == source.line && !strcmp(last->path, source.path))
		return;
	file = find_file(sources, source.path);
	if (!source.line || source.line > file->starts.nr)
		return;
	*last = source;
	code = (const char *)file->content.at + file->starts.at[source.line - 1];
	size = strcspn(code, "\n");
	text_printf(printer->text, "|%-8u ", source.line);
	text_escaped_line(printer->text, code, size - (size && code[size - 1] == '\r'));
	text_char(printer->text, '\n');
}

struct sources *sources_new(void)
{
	return calloc(1, sizeof(struct sources));
}

void sources_free(struct sources *sources)
{
	if (!sources)
		return;
	for (size_t i = 0; i < CACHED_FILES; i++) {
		buffer_free(&sources->files[i].content);
		free(sources->files[i].starts.at);
	}
	free(sources->last_shown.at);
	free(sources);
}
