// SPDX-License-Identifier: MIT
#include "output/header.h"

#include <inttypes.h>

#include "base/size.h"

struct page {
	struct buffer *text;
	const struct perfdata *file;
	struct reader feature; /* the one being shown */
};

static u32 word(struct page *page)
{
	return read_u32(&page->feature);
}

static u64 wide_word(struct page *page)
{
	return read_u64(&page->feature);
}

/* Counts down a loop whose length comes from the file. */
static bool more(const struct page *page, u64 *count)
{
	return page->feature.left && (*count)--;
}

static const char *string(struct page *page)
{
	const char *found = read_feature_string(&page->feature);

	return found ? found : "";
}

static void add(struct page *page, const char *before, const char *value, const char *after)
{
	text_string(page->text, before);
	text_escaped(page->text, value);
	text_string(page->text, after);
}

static void show_cpus(struct page *page)
{
	u32 possible = word(page);

	text_printf(page->text, "# nrcpus online : %u\n# nrcpus avail : %u\n", word(page),
		    possible);
}

static void show_memory(struct page *page)
{
	text_printf(page->text, "# total memory : %" PRIu64 " kB\n", wide_word(page));
}

static void show_command(struct page *page)
{
	text_string(page->text, "# cmdline : ");
	for (u64 count = word(page); more(page, &count);) {
		char *copy = strdup(string(page)), *rest = copy;

		page->text->failed |= !copy;
		while (rest) {
			const char *part = strsep(&rest, "'");

			add(page, "", part, rest ? "\\'" : " ");
		}
		free(copy);
	}
	text_char(page->text, '\n');
}

static void show_events(struct page *page)
{
	u64 count = word(page);
	u32 size = word(page);

	while (more(page, &count)) {
		struct bytes stored = read_bytes(&page->feature, size);
		struct perf_event_attr attr = {};
		const char *before = ", id = { ";
		u64 ids = word(page);
		bool any = ids;

		if (stored.data)
			memcpy(&attr, stored.data, MIN(stored.size, sizeof(attr)));
		add(page, "# event : name = ", string(page), ", ");
		for (; more(page, &ids); before = ", ")
			text_printf(page->text, "%s%" PRIu64, before, wide_word(page));
		text_string(page->text, any ? " }" : "");
		attr_text(page->text, &attr);
		text_char(page->text, '\n');
	}
}

/* Reads a list of strings, and shows each on a line if @before is given. */
static void show_list(struct page *page, const char *before)
{
	for (u64 count = word(page); more(page, &count);) {
		const char *item = string(page);

		if (before)
			add(page, before, item, "\n");
	}
}

/* The file has sockets, threads, ids, dies and die ids, but shows them in another order. */
static void show_topology(struct page *page)
{
	struct reader sizes = reader_of(page->file->features[FEATURE_NRCPUS]), ids;
	u32 cpus = read_u32(&sizes);
	struct page threads;
	bool dies;

	show_list(page, "# sibling sockets : ");
	threads = *page;
	show_list(page, NULL);
	ids = reader_of(read_array(&page->feature, cpus, 2 * sizeof(u32)));
	dies = page->feature.left >= sizeof(u32) && load32(page->feature.at);
	show_list(page, "# sibling dies    : ");
	show_list(&threads, "# sibling threads : ");
	for (u32 cpu = 0; ids.left; cpu++) {
		text_printf(page->text, "# CPU %u: Core ID %d, ", cpu, read_u32(&ids));
		if (dies)
			text_printf(page->text, "Die ID %d, ", word(page));
		text_printf(page->text, "Socket ID %d\n", read_u32(&ids));
	}
}

static void show_nodes(struct page *page)
{
	for (u64 count = word(page); more(page, &count);) {
		u32 node = word(page);
		u64 total = wide_word(page), unused = wide_word(page);

		text_printf(page->text,
			    "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB\n",
			    node, total, unused);
		text_printf(page->text, "# node%u cpu list : ", node);
		add(page, "", string(page), "\n");
	}
}

static void show_pmus(struct page *page)
{
	u64 count = word(page);

	text_string(page->text, count ? "# pmu mappings: " : "# pmu mappings: not available");
	for (const char *before = ""; more(page, &count); before = ", ") {
		u32 type = word(page);

		add(page, before, string(page), " = ");
		text_decimal(page->text, type, 0);
	}
	text_char(page->text, '\n');
}

static void show_groups(struct page *page)
{
	for (u64 count = word(page); more(page, &count);) {
		const char *name = string(page);
		u64 leader = word(page), end = leader + word(page);

		add(page, "# group: ", strcmp(name, "{anon_group}") ? name : "", "{");
		for (u64 i = leader; i < MIN(end, page->file->events.nr); i++) {
			name = page->file->events.at[i]->name;
			add(page, i > leader ? "," : "", name ? name : "", "");
		}
		text_string(page->text, "}\n");
	}
}

static void show_caches(struct page *page)
{
	text_string(page->text, "# CPU cache info:\n");
	word(page); /* the version */
	for (u64 count = word(page); more(page, &count);) {
		size_t start;

		text_printf(page->text, "#  L%d ", word(page));
		read_array(&page->feature, 3, sizeof(u32));
		start = page->text->nr;
		add(page, "", string(page), " ");
		text_left(page->text, start, 16);
		start = page->text->nr;
		add(page, "", string(page), "");
		text_right(page->text, start, 8);
		add(page, " [", string(page), "]\n");
	}
}

static void show_times(struct page *page)
{
	u64 times[2];

	for (int i = 0; i < 2; i++) {
		times[i] = wide_word(page);
		text_printf(page->text, "# time of %s sample : %llu.%06llu\n", i ? "last" : "first",
			    times[i] / NSEC_PER_SEC, times[i] % NSEC_PER_SEC / NSEC_PER_USEC);
	}
	text_printf(page->text, "# sample duration : %10.3f ms\n",
		    (double)(times[1] - times[0]) / NSEC_PER_MSEC);
}

static bool has_bit(struct bytes bitmap, u64 bit)
{
	return bit / 8 < bitmap.size && bitmap.data[bit / 8] >> bit % 8 & 1;
}

static void show_blocks(struct buffer *text, u64 block_size, struct bytes bitmap)
{
	const char *unit = "BKMG", *before = "";
	u64 size = 0, first = 0;

	for (u64 bit = 0; bit < 8 * bitmap.size; bit++)
		size += has_bit(bitmap, bit) * block_size;
	for (; size >= 2 * KIB && unit[1]; size /= KIB)
		unit++;
	text_printf(text, " [%" PRIu64 "%c]: ", size, *unit);
	for (u64 bit = 0; bit < 8 * bitmap.size; bit++) {
		if (!has_bit(bitmap, bit)) {
			first = bit + 1;
		} else if (!has_bit(bitmap, bit + 1)) {
			text_printf(text, "%s%" PRIu64, before, first);
			if (bit > first)
				text_printf(text, "-%" PRIu64, bit);
			before = ",";
		}
	}
	text_char(text, '\n');
}

static void show_memory_nodes(struct page *page)
{
	u64 block_size, count;

	wide_word(page); /* the version */
	block_size = wide_word(page);
	count = wide_word(page);
	text_printf(page->text, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n",
		    count, block_size);
	while (more(page, &count)) {
		text_printf(page->text, "#  %3" PRIu64, wide_word(page));
		wide_word(page);
		show_blocks(page->text, block_size,
			    read_array(&page->feature, (wide_word(page) + 63) / 64, sizeof(u64)));
	}
}

static void show_directory(struct page *page)
{
	text_printf(page->text, "# directory data version : %" PRIu64 "\n", wide_word(page));
}

static void show_compression(struct page *page)
{
	u32 values[4]; /* version, type, level, ratio */

	read_into(&page->feature, values, sizeof(values));
	text_printf(page->text, "# compressed : %s, level = %d, ratio = %d\n",
		    values[1] == 1 ? "Zstd" : "Unknown", values[2], values[3]);
}

/* With no @pmu, its name follows the list. */
static void show_capabilities(struct page *page, const char *pmu)
{
	struct page list = *page;
	u64 count = word(&list);

	for (u64 strings = 2 * (u64)word(page); more(page, &strings);)
		string(page);
	add(page, "# ", pmu ? pmu : string(page),
	    count ? " pmu capabilities: " : " pmu capabilities: not available");
	for (const char *before = ""; more(&list, &count); before = ", ") {
		add(page, before, string(&list), "=");
		add(page, "", string(&list), "");
	}
	text_char(page->text, '\n');
}

static void show_cpu_capabilities(struct page *page)
{
	show_capabilities(page, "cpu");
}

static void show_other_capabilities(struct page *page)
{
	for (u64 count = word(page); more(page, &count);)
		show_capabilities(page, NULL);
}

static void show_hybrid(struct page *page)
{
	text_string(page->text, "# hybrid cpu system:\n");
	for (u64 count = word(page); more(page, &count);) {
		add(page, "# ", string(page), " cpu list : ");
		add(page, "", string(page), "\n");
	}
}

/* By their bit. */
static const struct feature_view {
	const char *name;
	void (*show)(struct page *page);
	const char *label; /* of a string; with no colon, the whole line */
	bool lengthy;
} features[] = {
	[1] = { .name = "TRACING_DATA" },
	{ .name = "BUILD_ID" },
	{ "HOSTNAME", .label = "hostname : " },
	{ "OSRELEASE", .label = "os release : " },
	{ "VERSION", .label = "perf version : " },
	{ "ARCH", .label = "arch : " },
	{ "NRCPUS", .show = show_cpus },
	{ "CPUDESC", .label = "cpudesc : " },
	{ "CPUID", .label = "cpuid : " },
	{ "TOTAL_MEM", .show = show_memory },
	{ "CMDLINE", .show = show_command },
	{ "EVENT_DESC", .show = show_events },
	{ "CPU_TOPOLOGY", show_topology, .lengthy = true },
	{ "NUMA_TOPOLOGY", show_nodes, .lengthy = true },
	{ "BRANCH_STACK", .label = "contains samples with branch stack" },
	{ "PMU_MAPPINGS", .show = show_pmus },
	{ "GROUP_DESC", .show = show_groups },
	{ "AUXTRACE", .label = "contains AUX area data (e.g. instruction trace)" },
	{ "STAT", .label = "contains stat data" },
	{ "CACHE", show_caches, .lengthy = true },
	{ "SAMPLE_TIME", .show = show_times },
	{ "MEM_TOPOLOGY", show_memory_nodes, .lengthy = true },
	{ .name = "CLOCKID" },
	{ "DIR_FORMAT", .show = show_directory },
	{ .name = "BPF_PROG_INFO" },
	{ .name = "BPF_BTF" },
	{ "COMPRESSED", .show = show_compression },
	{ "CPU_PMU_CAPS", .show = show_cpu_capabilities },
	{ .name = "CLOCK_DATA" },
	{ "HYBRID_TOPOLOGY", show_hybrid, .lengthy = true },
	{ "PMU_CAPS", .show = show_other_capabilities },
};

static void show_features(struct buffer *text, const struct perfdata *file, bool full)
{
	for (size_t bit = 1; bit < ARRAY_SIZE(features); bit++) {
		struct page page = { text, file, reader_of(file->features[bit]) };
		const struct feature_view *view = &features[bit];

		if (!file->features[bit].data)
			continue;
		if (view->lengthy && !full) {
			text_printf(text, "# %s info available, use -I to display\n", view->name);
		} else if (view->show) {
			view->show(&page);
		} else if (view->label) {
			text_string(text, "# ");
			add(&page, view->label, strchr(view->label, ':') ? string(&page) : "",
			    "\n");
		}
	}
}

void header_text(struct buffer *text, const struct perfdata *file, time_t modified, bool full)
{
	struct file_section data = file->pipe ? (struct file_section){} : file->header.data;
	char date[64] = "?\n";

	ctime_r(&modified, date);
	text_printf(text, "# ========\n# captured on    : %s# header version : 1\n", date);
	text_printf(text, "# data offset    : %" PRIu64 "\n# data size      : %" PRIu64 "\n",
		    data.offset, data.size);
	text_printf(text, "# feat offset    : %" PRIu64 "\n", data.offset + data.size);
	if (!file->pipe) {
		show_features(text, file, full);
		text_string(text, "# missing features: ");
		for (size_t bit = 1; bit < ARRAY_SIZE(features); bit++) {
			if (!(file->header.features[0] >> bit & 1))
				text_printf(text, "%s ", features[bit].name);
		}
		text_char(text, '\n');
	}
	text_string(text, "# ========\n#\n");
	if (file->pipe)
		show_features(text, file, full);
}
