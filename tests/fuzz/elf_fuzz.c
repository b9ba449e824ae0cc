// SPDX-License-Identifier: MIT
/* Files of code and symbols: ELF with its DWARF, kallsyms, perf maps and jitdumps. */
#include "decode/recording.h"
#include "fuzz/memory_file.h"
#include "image/embed.h"
#include "image/jitdump.h"
#include "image/symbols.h"

#define PROBES 64

static void probe_code(const char *path, size_t size)
{
	const struct raw_source sources[] = { { RAW_IMAGE, path, 0 },
					      { RAW_ELF, path, 1ULL << 32 } };
	struct recording_options options = { .path = path,
					     .raw = true,
					     .sources = sources,
					     .nr_sources = ARRAY_SIZE(sources),
					     .images.symfs = "/proc/self/fd" };
	struct recording *recording;
	const struct view *view;
	struct error err;

	if (recording_open(&options, &recording, &err))
		return;
	view = recording_task_view(recording, recording_task(recording, -1, 0), 0, NULL);
	for (u64 address = 0; address < size; address += size / PROBES + 1) {
		struct place place = place_of(view_locate(view, address));
		struct source_line lines[4];
		size_t nr = place_source(&place, lines, ARRAY_SIZE(lines));

		assert(!place.symbol || (place_name(&place) && place.offset <= place.address));
		while (nr--)
			assert(strlen(lines[nr].path) + strlen(lines[nr].function ?: "") <
			       SIZE_MAX);
	}
	recording_close(recording);
}

/* Whatever is kept must come back as it was. */
static void embed_and_compare(struct bytes bytes, int fd)
{
	const struct embed_origin origin = { .kind = EMBEDDED_FILE, .path = "/none" };
	struct embedded_store store = {};
	struct notices notices = {};
	struct buffer section = {};
	struct binary binary;
	struct error err;

	binary_open_fd(&binary, fd);
	embed_in_section(&section, (struct bytes){});
	embed_binary(&section, &origin, &binary, &err);
	embedded_add_section(&store, (struct bytes){ section.at, section.nr }, &notices);
	assert(store.entries.nr == 1);
	for (size_t i = 0; bytes.size && i < store.entries.at[0]->header.nr_extents; i++) {
		struct extent kept = embedded_extent(store.entries.at[0], i);

		assert(!memcmp(embedded_content(store.entries.at[0]).data + kept.offset,
			       bytes.data + kept.offset, kept.size));
	}
	embedded_store_free(&store);
	buffer_free(&section);
	binary_close(&binary);
}

static void read_other_kinds(struct bytes bytes)
{
	struct symbols symbols = {};
	struct jitdump dump;

	symbols_from_kallsyms(&symbols, bytes, 0);
	symbols_find(&symbols, kallsyms_address(bytes, "_text"));
	symbols_free(&symbols);
	symbols_from_perf_map(&symbols, bytes);
	symbols_free(&symbols);
	jitdump_parse(&dump, bytes);
	for (size_t i = 0; i < dump.loads.nr; i++)
		assert(dump.loads.at[i].code.data + dump.loads.at[i].code.size <=
		       bytes.data + bytes.size);
	free(dump.loads.at);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct memory_file file = memory_file(data, size, false);

	probe_code(file.path, size);
	embed_and_compare((struct bytes){ data, size }, file.fd);
	read_other_kinds((struct bytes){ data, size });
	close(file.fd);
	return 0;
}
