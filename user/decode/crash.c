// SPDX-License-Identifier: MIT
#include "decode/crash.h"

#include "base/size.h"
#include "decode/crash_rings.h"
#include "image/embed.h"
#include "image/kernel.h"
#include "image/search.h"
#include "perfdata/file.h"
#include "perfdata/writer.h"

/* Any number will do that is not one of perf's fixed types. */
#define PT_PMU_TYPE 8
#define EVENT_ID 1
#define CLOCK_SHIFT 28

struct conversion {
	const char *path;
	struct vmcore core;
	crash_labels labels;
	struct vmcore_view view;
	struct writer writer;
	struct buffer entries;
	u64 text_start, text_size; /* the first piece, which is the kernel's own */
	struct notices *notices;
};

static int embed_text(struct conversion *c, u64 start, u64 size, struct error *err)
{
	struct embed_origin origin = { .kind = EMBEDDED_KERNEL_TEXT, .address = start };
	u8 *text = malloc(size);
	int ret;

	if (!text)
		return no_memory(err);
	if (!c->text_size) {
		c->text_start = start;
		c->text_size = size;
	}
	vmcore_read_virtual(c->view, start, text, size);
	ret = embed_bytes(&c->entries, &origin, (struct bytes){ text, size }, err);
	free(text);
	return ret;
}

/* Whatever is executable: the kernel, modules, BPF programs and trampolines alike. */
static int embed_all_text(struct conversion *c, struct error *err)
{
	u64 run = 0, total = 0;
	int ret = 0;

	for (u64 address = VMCORE_KERNEL_MAP; !ret && address;) {
		struct vmcore_mapping mapping = vmcore_translate(c->view, address);

		if (mapping.executable) {
			run += mapping.size;
			total += mapping.size;
			if (total > c->core.file_size)
				return failure(err, EINVAL, "the page tables in %s are damaged",
					       c->path);
		} else if (run) {
			ret = embed_text(c, address - run, run, err);
			run = 0;
		}
		address += mapping.size;
	}
	return ret;
}

static int embed_symbols(struct conversion *c, struct error *err)
{
	struct buffer names = {};
	int ret = 0;

	if (!vmcore_kernel_symbols(c->view, &names))
		notice(c->notices,
		       "%s does not say where the kernel's symbols are; a dump by QEMU needs -device vmcoreinfo",
		       c->path);
	vmcore_module_symbols(c->view, &names);
	if (names.failed)
		ret = no_memory(err);
	else if (names.nr)
		ret = embed_bytes(&c->entries, &(struct embed_origin){ .kind = EMBEDDED_KALLSYMS },
				  (struct bytes){ names.at, names.nr }, err);
	buffer_free(&names);
	return ret;
}

static int write_start(struct conversion *c, int fd, struct error *err)
{
	const struct ptcap_dump_label *label = c->view.label;
	struct writer_event event = { .attr = { .type = PT_PMU_TYPE,
						.size = PERFDATA_ATTR_SIZE,
						.config = label->config,
						.sample_period = 1,
						.sample_type = PTCAP_SAMPLE_TYPE,
						.sample_id_all = 1 },
				      .name = "intel_pt//",
				      .ids = { .at = &(u64){ EVENT_ID }, .nr = 1 } };
	int ret = writer_start(&c->writer, fd, "the converted dump", false, &event, 1, err);

	feature_add_string(&c->writer.features[FEATURE_VERSION], "ptcap " PTCAP_VERSION);
	feature_add_string(&c->writer.features[FEATURE_ARCH], "x86_64");
	feature_add_string(&c->writer.features[FEATURE_CPUID],
			   path_printf("GenuineIntel,%u,%u,%u", label->caps.family,
				       label->caps.model, label->caps.stepping)
				   .text);
	embed_in_section(&c->writer.features[FEATURE_PTCAP],
			 (struct bytes){ c->entries.at, c->entries.nr });
	return ret;
}

static int write_description(struct conversion *c, struct error *err)
{
	const struct ptcap_dump_label *label = c->view.label;
	struct time_conv clock = { .mult = (NSEC_PER_MSEC << CLOCK_SHIFT) / label->tsc_khz,
				   .shift = CLOCK_SHIFT };
	u64 fields[PT_INFO_FIELDS] = {
		[PT_INFO_PMU_TYPE] = PT_PMU_TYPE,
		[PT_INFO_TIME_SHIFT] = clock.shift,
		[PT_INFO_TIME_MULT] = clock.mult,
		[PT_INFO_TIME_ZERO] = label->time_ns - tsc_to_time(&clock, label->tsc),
		[PT_INFO_TIME_ZERO_VALID] = true,
		[PT_INFO_SNAPSHOT] = true,
		[PT_INFO_TSC_CTC_NUMERATOR] = label->caps.tsc_ctc_num,
		[PT_INFO_TSC_CTC_DENOMINATOR] = label->caps.tsc_ctc_den,
		[PT_INFO_MAX_NONTURBO_RATIO] = label->caps.max_nonturbo_ratio,
	};
	struct record_mmap kernel = { .header = { PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 0 },
				      .pid = -1,
				      .start = c->text_start,
				      .length = c->text_size,
				      .offset = c->text_start };
	struct buffer records = {};
	int ret;

	record_add_pt_info(&records, fields, NULL, label->config & PT_CONFIG_EVENT);
	record_add(&records, &kernel, sizeof(kernel), KERNEL_NAME "_text",
		   &(struct record_trailer){ .pid = -1, .tid = -1, .id = EVENT_ID });
	ret = records.failed ? no_memory(err) :
			       writer_records(&c->writer, records.at, records.nr, err);
	buffer_free(&records);
	return ret;
}

static int write_ring(struct conversion *c, u32 index, struct error *err)
{
	const struct ptcap_dump_label *label = &c->labels.at[index];
	struct record_auxtrace record = {
		.reference = label->tsc, .index = index, .tid = -1, .cpu = label->cpu
	};
	struct crash_trace trace = {};
	int ret = 0;

	if (label->config != c->view.label->config) {
		notice(c->notices,
		       "CPU %u is left out: another session traced it, with other terms",
		       label->cpu);
		return 0;
	}
	ret = crash_read_trace(&c->core, label, &trace);
	if (ret == -ENOMEM) {
		ret = no_memory(err);
	} else if (ret) {
		ret = failure(err, EINVAL, "the ring of CPU %u in %s is damaged", label->cpu,
			      c->path);
	} else if (!trace.bytes.size) {
		notice(c->notices, "the ring of CPU %u holds no trace", label->cpu);
	} else {
		if (trace.unpublished)
			notice(c->notices,
			       "CPU %u did not answer at the crash; its trace ends at the last packet known to be new",
			       label->cpu);
		ret = writer_trace(&c->writer, record,
				   &(struct iovec){ (void *)trace.bytes.data, trace.bytes.size }, 1,
				   err);
	}
	free(trace.memory);
	return ret;
}

static int convert(struct conversion *c, int fd, struct error *err)
{
	int ret;

	if (!crash_find_labels(&c->core, &c->labels))
		return no_memory(err);
	if (!c->labels.nr)
		return failure(
			err, ENOENT,
			"%s holds no rings; ptcap -a -S -e intel_pt//k must be running, on its module, at the crash",
			c->path);
	c->view = (struct vmcore_view){ &c->core, &c->labels.at[0] };
	ret = embed_all_text(c, err) ?: embed_symbols(c, err);
	ret = ret ?: write_start(c, fd, err) ?: write_description(c, err);
	for (u32 i = 0; !ret && i < c->labels.nr; i++)
		if (!i || c->labels.at[i].cpu != c->labels.at[i - 1].cpu)
			ret = write_ring(c, i, err);
	return ret ?: writer_finish(&c->writer, err);
}

int crash_convert(const char *path, int fd, struct notices *notices, struct error *err)
{
	struct conversion c = { .path = path, .notices = notices };
	int ret = vmcore_open(&c.core, path, err) ?: convert(&c, fd, err);

	writer_free(&c.writer);
	buffer_free(&c.entries);
	free(c.labels.at);
	vmcore_close(&c.core);
	return ret;
}
