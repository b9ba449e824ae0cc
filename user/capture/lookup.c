// SPDX-License-Identifier: MIT
#include "capture/lookup.h"

#include <fcntl.h>

#include "image/search.h"

int lookup_open(struct lookup *lookup, const char *path, int fd, struct error *err)
{
	struct binary *code = &lookup->code;
	int ret;

	*lookup = (struct lookup){ .path = path, .symbols.demangle = true };
	ret = fd < 0 ? binary_open(code, path) : binary_open_fd(code, fd);
	if (ret)
		return failure(err, -ret, "cannot read %s: %s", path, strerror(-ret));
	if (!code->elf)
		return failure(err, ENOEXEC, "%s is not an executable or a library", path);
	if (!binary_section(code, ".symtab", NULL))
		search_debug_file(&(struct image_options){}, path, &code->id, code, ".symtab",
				  &lookup->debug);
	symbols_from_binary(&lookup->symbols, lookup->debug.elf ? &lookup->debug : code, code);
	return 0;
}

int lookup_open_kernel(struct lookup *lookup, struct error *err)
{
	struct buffer text = {};

	*lookup = (struct lookup){};
	if (!buffer_read(&text, AT_FDCWD, "/proc/kallsyms"))
		symbols_from_kallsyms(&lookup->symbols, (struct bytes){ text.at, text.nr }, 0);
	buffer_free(&text);
	if (!lookup->symbols.nr)
		return failure(
			err, EACCES,
			"the kernel's symbols are hidden; run as root, with kernel.kptr_restrict below 2");
	return 0;
}

void lookup_close(struct lookup *lookup)
{
	symbols_free(&lookup->symbols);
	binary_close(&lookup->debug);
	binary_close(&lookup->code);
}

struct matches lookup_find(const struct lookup *lookup, struct near *near)
{
	const struct symbols *symbols = &lookup->symbols;
	struct path name = path_printf("%s", near->wanted);
	char *parameters = strrchr(name.text, '(');
	struct matches found = {};
	size_t all;

	/* Demangled names come without their parameters. */
	if (parameters && parameters > name.text && !strstr(parameters, "::"))
		*parameters = 0;
	all = symbols_named(symbols, name.text, found.at, LOOKUP_MAX);
	for (size_t i = 0; i < all; i++)
		if (!strstr(found.at[i]->raw_name, ".cold") || strstr(name.text, ".cold"))
			found.at[found.nr++] = found.at[i];

	for (size_t i = 0; !found.nr && i < symbols->nr; i++) {
		struct symbol *symbol = symbols_at(symbols, i);

		if (!symbol->data && !symbol->plt)
			near_consider(near, symbol_name(symbol, symbols->demangle));
	}
	return found;
}

int lookup_failure(const struct near *near, const char *where, struct error *err)
{
	error_set(err, "there is no function '%s' in %s", near->wanted, where);
	near_suggest(near, err);
	return -ENOENT;
}
