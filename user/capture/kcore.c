// SPDX-License-Identifier: MIT
#include "capture/kcore.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/system.h"
#include "image/symbols.h"
#include "perfdata/writer.h"

#define INT3 0xcc
#define MAX_AREA (64 * MIB)

bool kcore_open(struct kcore *kcore, struct copies *copies)
{
	*kcore = (struct kcore){ .copies = copies };
	if (live_memory_open(&kcore->memory))
		return true;
	copies->notice(
		"the kernel's code is not in the recording: cannot read /proc/kcore: %m; it takes root, and no kernel lockdown");
	return false;
}

static bool is_blank(const u8 *bytes, size_t size)
{
	return (!bytes[0] || bytes[0] == INT3) && !memcmp(bytes, bytes + 1, size - 1);
}

/* Reads pages until @end or a blank one. The guard page after each area reads as zeros. */
static void read_area(const struct kcore *kcore, u64 start, u64 end, struct buffer *out)
{
	while (out->nr < MIN(end - start, MAX_AREA) &&
	       live_memory_read(&kcore->memory, start + out->nr, CAPTURE_PAGE, out)) {
		if (is_blank(out->at + out->nr - CAPTURE_PAGE, CAPTURE_PAGE)) {
			out->nr -= CAPTURE_PAGE;
			break;
		}
	}
}

static void keep_text(const struct kcore *kcore, u64 address, u64 time, struct buffer *text)
{
	struct embed_origin origin = { .kind = EMBEDDED_KERNEL_TEXT,
				       .address = address,
				       .time = time };

	if (time)
		copies_end_kernel(kcore->copies, address, time);
	copies_add_kernel(kcore->copies, origin, text);
}

static u64 page_of(u64 address)
{
	return address & -CAPTURE_PAGE;
}

/* Where a module's two areas of code start, and the first data after each. */
struct module_layout {
	u64 core, core_end, init_end;
};

static struct module_layout read_layout(const char *name, u64 init)
{
	struct module_layout layout = { UINT64_MAX, UINT64_MAX, UINT64_MAX };
	DIR *sections = opendir(path_printf("/sys/module/%s/sections", name).text);
	ARRAY(u64) data = {};
	u64 address;

	for (struct dirent *entry; sections && (entry = readdir(sections));) {
		const char *section = entry->d_name;

		if (read_number(dirfd(sections), section, &address) || !address)
			continue;
		if (!strstr(section, "text") && !strstr(section, "altinstr_")) {
			if (!array_push(&data, page_of(address)))
				break;
		} else if (strncmp(section, ".init", strlen(".init")) != 0) {
			layout.core = MIN(layout.core, page_of(address));
		}
	}
	for (size_t i = 0; i < data.nr; i++) {
		if (data.at[i] > layout.core)
			layout.core_end = MIN(layout.core_end, data.at[i]);
		if (data.at[i] > init)
			layout.init_end = MIN(layout.init_end, data.at[i]);
	}
	if (sections)
		closedir(sections);
	free(data.at);
	return layout;
}

static void add_mapping(struct buffer *records, const char *name, u64 start, u64 size, u64 anchor,
			struct build_id id)
{
	struct record_mmap2 map = { .header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_KERNEL, 0 },
				    .pid = -1,
				    .start = start,
				    .length = size,
				    .offset = anchor,
				    .prot = PROT_READ | PROT_EXEC };

	if (id.size)
		mapping_set_build_id(&map, &id);
	record_add(records, &map, sizeof(map), name, &(struct record_trailer){ .pid = -1 });
}

static void copy_loaded_modules(struct kcore *kcore, struct buffer *records)
{
	struct buffer list = {}, text = {};

	if (buffer_read(&list, AT_FDCWD, "/proc/modules"))
		list.nr = 0;
	for (size_t at = 0; at < list.nr; at += strcspn((char *)list.at + at, "\n") + 1) {
		const char *line = (char *)list.at + at;
		struct path name = path_printf("%.*s", (int)strcspn(line, " "), line);
		struct module_layout layout = read_layout(name.text, UINT64_MAX);

		read_area(kcore, layout.core, layout.core_end, &text);
		if (text.nr)
			add_mapping(records, path_printf("[%s]", name.text).text, layout.core,
				    text.nr, 0, (struct build_id){});
		keep_text(kcore, layout.core, 0, &text);
	}
	copies_add_kernel(kcore->copies, (struct embed_origin){ .kind = EMBEDDED_MODULES }, &list);
}

/* The next line of kallsyms that has @mark. The search goes on from *@rest, which it moves. */
static struct bytes next_line_with(const struct buffer *kallsyms, const char **rest,
				   const char *mark)
{
	const char *found = strstr(*rest, mark), *start;

	if (!found)
		return (struct bytes){};
	for (start = found; start > (char *)kallsyms->at && start[-1] != '\n';)
		start--;
	*rest = strchrnul(found, '\n');
	return (struct bytes){ (const u8 *)start, *rest - start };
}

/* BPF programs, and the pages of kprobes and ftrace, are listed as modules are, with no size. */
static void copy_generated(struct kcore *kcore, const struct buffer *kallsyms, const char *mark)
{
	const char *rest = (char *)kallsyms->at;
	ARRAY(struct kcore_symbol) done = {};
	struct buffer text = {};
	struct bytes line;

	while ((line = next_line_with(kallsyms, &rest, mark)).data) {
		u64 page = page_of(strtoull((const char *)line.data, NULL, 16)), end = UINT64_MAX;

		for (size_t i = 0; i < done.nr; i++)
			if (page < done.at[i].address + done.at[i].size)
				end = MIN(end, MAX(page, done.at[i].address));
		read_area(kcore, page, end, &text);
		if (text.nr)
			text.failed |=
				!array_push(&done, (struct kcore_symbol){ page, text.nr, 0 });
		keep_text(kcore, page, 0, &text);
	}
	free(done.at);
}

void kcore_copy_all(struct kcore *kcore, struct buffer *records)
{
	struct buffer kallsyms = {}, text = {};
	u64 start = 0, end = 0;

	if (!buffer_read(&kallsyms, AT_FDCWD, "/proc/kallsyms")) {
		start = kallsyms_address((struct bytes){ kallsyms.at, kallsyms.nr }, "_text");
		end = kallsyms_address((struct bytes){ kallsyms.at, kallsyms.nr }, "_etext");
	}
	if (!start || end <= start) {
		kcore->copies->notice(
			"the kernel's addresses are hidden, so its trace will not decode; run as root, with kernel.kptr_restrict below 2");
		buffer_free(&kallsyms);
		return;
	}
	add_mapping(records, "[kernel.kallsyms]_text", start, end - start, start,
		    build_id_of_running_kernel());
	live_memory_read(&kcore->memory, start, end - start, &text);
	keep_text(kcore, start, 0, &text);
	copy_loaded_modules(kcore, records);
	copy_generated(kcore, &kallsyms, "\t[bpf]");
	copy_generated(kcore, &kallsyms, "\t[__builtin__");
	copies_add_kernel(kcore->copies, (struct embed_origin){ .kind = EMBEDDED_KALLSYMS },
			  &kallsyms);
}

static void copy_module_symbols(const struct kcore *kcore, const char *name, u64 address, u64 init,
				u64 time)
{
	struct embed_origin origin = { .kind = EMBEDDED_KALLSYMS,
				       .address = address,
				       .time = time };
	struct buffer kallsyms = {}, lines = {};
	struct bytes line;

	if (!buffer_read(&kallsyms, AT_FDCWD, "/proc/kallsyms")) {
		const char *rest = (char *)kallsyms.at;

		while ((line = next_line_with(&kallsyms, &rest, path_printf("\t[%s]", name).text))
			       .data)
			text_printf(&lines, "%.*s\n", (int)line.size, line.data);
	}
	buffer_free(&kallsyms);
	/* The names in the initialization code have gone with it by now. */
	if (init)
		text_printf(&lines, "%016" PRIx64 " t %s.init.text\t[%s]\n", init, name, name);
	copies_add_kernel(kcore->copies, origin, &lines);
}

void kcore_copy_module(struct kcore *kcore, const char *name, u64 time)
{
	struct module_layout layout;
	struct buffer text = {};
	u64 init = 0;

	/* This part is freed within milliseconds. How much of it is code can be settled later. */
	read_number(AT_FDCWD, path_printf("/sys/module/%s/sections/.init.text", name).text, &init);
	init = page_of(init);
	read_area(kcore, init, UINT64_MAX, &text);
	layout = read_layout(name, init);
	text.nr = MIN(text.nr, layout.init_end - init);
	keep_text(kcore, init, time, &text);

	read_area(kcore, layout.core, layout.core_end, &text);
	keep_text(kcore, layout.core, time, &text);
	set_urgent(false);
	copy_module_symbols(kcore, name, layout.core, init, time);
}

static bool copy_symbol(struct kcore *kcore, const struct kcore_symbol *symbol)
{
	struct buffer text = {};

	if (live_memory_read(&kcore->memory, symbol->address, symbol->size, &text) &&
	    is_blank(text.at, text.nr)) {
		buffer_free(&text);
		return false;
	}
	keep_text(kcore, symbol->address, symbol->time, &text);
	return true;
}

void kcore_copy_blank(struct kcore *kcore)
{
	for (size_t i = kcore->blank.nr; i--;)
		if (copy_symbol(kcore, &kcore->blank.at[i]))
			kcore->blank.at[i] = kcore->blank.at[--kcore->blank.nr];
}

void kcore_see_symbol(struct kcore *kcore, const struct record_ksymbol *record)
{
	struct kcore_symbol symbol = { record->start, record->length,
				       record_time(&record->header) };

	/* The other kinds get their content from TEXT_POKE records. */
	if (kcore->memory.fd < 0 || record->type != PERF_RECORD_KSYMBOL_TYPE_BPF || !symbol.size)
		return;
	if (!(record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)) {
		/* A trampoline is announced before it is generated. */
		if (!copy_symbol(kcore, &symbol) && !array_push(&kcore->blank, symbol))
			kcore->copies->notice(
				"some kernel code is not in the recording: out of memory");
		return;
	}
	copies_end_kernel(kcore->copies, symbol.address, symbol.time);
	for (size_t i = kcore->blank.nr; i--;)
		if (kcore->blank.at[i].address == symbol.address)
			kcore->blank.at[i] = kcore->blank.at[--kcore->blank.nr];
}

void kcore_close(struct kcore *kcore)
{
	live_memory_close(&kcore->memory);
	free(kcore->blank.at);
}
