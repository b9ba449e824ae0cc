// SPDX-License-Identifier: MIT
/*
 * wrap_tool [-c CONFIG] [-m F,M,S] [-n NUMERATOR] [-f FILTER] [-p] OUTPUT TRACE [ELF ADDRESS]...
 *
 * Wraps raw packets in a perf.data file, as one thread's, so that perf can decode them too. Each
 * ELF file is mapped at its address from its second page on. A TSC tick is a nanosecond. With -p
 * there is also an event whose PEBS records go into the trace.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "perfdata/writer.h"
#include "support/tracer.h"

#define PMU_TYPE 8
#define THREAD 100
#define PAGE 0x1000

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

static void add_thread(struct buffer *records, char **files)
{
	struct record_comm comm = { .header.type = PERF_RECORD_COMM, .pid = THREAD, .tid = THREAD };

	record_add(records, &comm, sizeof(comm), "test", &trailer);
	for (; files[0] && files[1]; files += 2) {
		struct record_mmap2 map = {
			.header = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER },
			.pid = THREAD,
			.tid = THREAD,
			.start = strtoull(files[1], NULL, 16),
			.offset = PAGE,
			.prot = PROT_READ | PROT_EXEC,
			.flags = MAP_PRIVATE,
		};
		struct stat status;

		if (stat(files[0], &status))
			err(1, "%s", files[0]);
		map.length = roundup(status.st_size - PAGE, PAGE);
		record_add(records, &map, sizeof(map), files[0], &trailer);
	}
}

struct options {
	u64 config, numerator;
	const char *cpu, *filter;
	bool pebs;
};

static struct options parse(int argc, char **argv)
{
	struct options options = { .numerator = 200, .cpu = "6,255,0", .filter = "" };

	for (int option; (option = getopt(argc, argv, "c:m:n:f:p")) != -1;) {
		if (option == 'c' || option == 'n')
			*(option == 'c' ? &options.config : &options.numerator) =
				strtoull(optarg, NULL, 0);
		else if (option == 'm' || option == 'f')
			*(option == 'm' ? &options.cpu : &options.filter) = optarg;
		else if (option == 'p')
			options.pebs = true;
		else
			exit(2);
	}
	if (argc - optind < 2)
		errx(2, "too few arguments");
	return options;
}

int main(int argc, char **argv)
{
	const struct options options = parse(argc, argv);
	u64 ids[] = { trailer.id, trailer.id + 1 };
	const struct writer_event events[] = {
		{ .attr = { .type = PMU_TYPE,
			    .size = PERFDATA_ATTR_SIZE,
			    .config = options.config,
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
	const char *output = argv[optind], *input = argv[optind + 1];
	struct buffer trace = {}, records = {}, cpu = {};
	int fd = creat(output, 0600);
	struct writer writer = {};
	struct error error;

	if (fd < 0 || buffer_read(&trace, AT_FDCWD, input))
		errx(1, "cannot open %s or %s", output, input);
	add_info(&records, options.config, options.numerator, options.filter);
	add_thread(&records, argv + optind + 2);
	if (writer_start(&writer, fd, output, false, events, 1 + options.pebs, &error))
		errx(1, "%s", error.text);
	buffer_printf(&cpu, "GenuineIntel,%s", options.cpu);
	feature_add_string(&writer.features[FEATURE_CPUID], (char *)cpu.at);
	feature_add_string(&writer.features[FEATURE_ARCH], "x86_64");
	if (writer_records(&writer, records.at, records.nr, &error) ||
	    writer_trace(&writer, piece, &(struct iovec){ trace.at, trace.nr }, 1, &error) ||
	    writer_finish(&writer, &error))
		errx(1, "%s", error.text);
	writer_free(&writer);
	buffer_free(&trace);
	buffer_free(&records);
	buffer_free(&cpu);
	return 0;
}
