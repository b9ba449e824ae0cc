// SPDX-License-Identifier: MIT
#include "support/wrap.h"

#include <err.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "perfdata/writer.h"
#include "support/tracer.h"

#define PMU_TYPE 8
#define THREAD 100

static const struct record_trailer trailer = { .pid = THREAD, .tid = THREAD, .time = 1, .id = 1 };

static void add_info(struct buffer *records, u64 config, u64 numerator, const char *filter)
{
	struct record_auxtrace_info info = { .header.type = RECORD_AUXTRACE_INFO,
					     .type = AUXTRACE_INTEL_PT };
	u64 fields[PT_INFO_FIELDS] = {
		[PT_INFO_PMU_TYPE] = PMU_TYPE,
		[PT_INFO_TIME_MULT] = 1,
		[PT_INFO_TIME_ZERO_VALID] = true,
		[PT_INFO_TSC_MASK] = PT_CONFIG_TSC,
		[PT_INFO_NORETCOMP_MASK] = PT_CONFIG_NORETCOMP,
		[PT_INFO_MTC_MASK] = PT_CONFIG_MTC,
		[PT_INFO_MTC_PERIOD_MASK] = PT_CONFIG_MTC_PERIOD,
		[PT_INFO_TSC_CTC_NUMERATOR] = numerator,
		[PT_INFO_TSC_CTC_DENOMINATOR] = TRACER_DENOMINATOR,
		[PT_INFO_CYC_MASK] = PT_CONFIG_CYC,
		[PT_INFO_MAX_NONTURBO_RATIO] = TRACER_BASE_RATIO,
		[PT_INFO_FILTER_LENGTH] = strlen(filter),
	};
	struct buffer body = {};

	buffer_add(&body, &info, sizeof(info));
	buffer_add(&body, fields, sizeof(fields));
	if (*filter)
		buffer_string(&body, filter);
	buffer_zeros(&body, -body.nr % sizeof(u64));
	buffer_u64(&body, !!(config & PT_CONFIG_EVENT));
	record_add(records, body.at, body.nr, NULL, NULL);
	buffer_free(&body);
}

static void add_thread(struct buffer *records, const struct wrap_options *options)
{
	struct record_comm comm = { .header.type = PERF_RECORD_COMM, .pid = THREAD, .tid = THREAD };

	record_add(records, &comm, sizeof(comm), "test", &trailer);
	for (size_t i = 0; i < options->nr_code; i++) {
		const struct wrap_code *code = &options->code[i];
		struct record_mmap2 map = {
			.header = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER },
			.pid = THREAD,
			.tid = THREAD,
			.start = code->address,
			.offset = WRAP_PAGE,
			.prot = PROT_READ | PROT_EXEC,
			.flags = MAP_PRIVATE,
		};
		struct stat status;

		if (stat(code->path, &status))
			err(1, "%s", code->path);
		map.length = roundup(status.st_size - WRAP_PAGE, WRAP_PAGE);
		record_add(records, &map, sizeof(map), code->path, &trailer);
	}
}

void wrap_trace(int fd, const struct wrap_options *options, struct bytes trace)
{
	u64 ids[] = { trailer.id, trailer.id + 1 };
	const struct writer_event events[] = {
		{ .attr = { .type = PMU_TYPE,
			    .size = PERFDATA_ATTR_SIZE,
			    .config = options->config,
			    .sample_period = 1,
			    .sample_type = PTCAP_SAMPLE_TYPE,
			    .exclude_kernel = true,
			    .sample_id_all = true },
		  .name = "intel_pt//u",
		  .ids = { &ids[0], 1, 1 } },
		{ .attr = { .type = PERF_TYPE_RAW,
			    .size = PERFDATA_ATTR_SIZE,
			    .sample_period = 1000,
			    .sample_type =
				    PTCAP_SAMPLE_TYPE | PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT,
			    .aux_output = true,
			    .sample_id_all = true },
		  .name = "loads",
		  .ids = { &ids[1], 1, 1 } },
	};
	struct record_auxtrace piece = { .reference = 1ULL << 50, .tid = THREAD, .cpu = -1 };
	struct buffer records = {}, cpu = {};
	struct writer writer = {};
	struct error error;

	add_info(&records, options->config, options->numerator, options->filter);
	add_thread(&records, options);
	if (writer_start(&writer, fd, "perf.data", false, events, 1 + options->pebs, &error))
		errx(1, "%s", error.text);
	text_printf(&cpu, "GenuineIntel,%s", options->cpu);
	feature_add_string(&writer.features[FEATURE_CPUID], (char *)cpu.at);
	feature_add_string(&writer.features[FEATURE_ARCH], "x86_64");
	if (writer_records(&writer, records.at, records.nr, &error) ||
	    writer_trace(&writer, piece, &(struct iovec){ (void *)trace.data, trace.size }, 1,
			 &error) ||
	    writer_finish(&writer, &error))
		errx(1, "%s", error.text);
	writer_free(&writer);
	buffer_free(&records);
	buffer_free(&cpu);
}
