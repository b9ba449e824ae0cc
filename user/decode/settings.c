// SPDX-License-Identifier: MIT
/* What a file's events and its AUXTRACE_INFO record say about how the trace was made. */
#include "decode/intake.h"

#include "base/size.h"

#define MAX_TIME_SHIFT 32
#define BUS_HZ 100000000

static struct pt_cpu cpu_of(const char *cpuid)
{
	const char *at = cpuid ? strchr(cpuid, ',') : NULL;
	unsigned long numbers[3] = {};
	char *end;

	for (size_t i = 0; at && *at == ',' && i < ARRAY_SIZE(numbers); i++, at = end)
		numbers[i] = strtoul(at + 1, &end, 10);
	return (struct pt_cpu){ numbers[0], numbers[1], numbers[2] };
}

static void take_events(struct recording *recording, struct perfdata *file, const u64 *info)
{
	bool timed = info[PT_INFO_TIME_ZERO_VALID];

	for (size_t i = 0; i < file->events.nr; i++) {
		const struct perf_event_attr *attr = &file->events.at[i]->attr;

		timed &= !!(attr->sample_type & PERF_SAMPLE_TIME);
		recording->aux_samples |=
			attr->sample_type & PERF_SAMPLE_AUX && attr->aux_sample_size;
		if (attr->type != info[PT_INFO_PMU_TYPE])
			continue;
		file->pt = file->pt ?: file->events.at[i];
		timed &= !!(attr->config & info[PT_INFO_TSC_MASK]);
		recording->kernel_traced |= !attr->exclude_kernel;
	}
	recording->timeless |= !timed;
}

static void take_clock(struct recording *recording, const u64 *info)
{
	struct time_conv *clock = &recording->clock;
	u64 hz;

	recording->config.tsc_ctc_numerator = info[PT_INFO_TSC_CTC_NUMERATOR];
	recording->config.tsc_ctc_denominator = info[PT_INFO_TSC_CTC_DENOMINATOR];
	recording->config.max_non_turbo_ratio = info[PT_INFO_MAX_NONTURBO_RATIO];
	if (!(u32)info[PT_INFO_TIME_MULT] || info[PT_INFO_TIME_SHIFT] > MAX_TIME_SHIFT) {
		recording->timeless = true;
		return;
	}
	*clock = (struct time_conv){ info[PT_INFO_TIME_ZERO], info[PT_INFO_TIME_MULT],
				     info[PT_INFO_TIME_SHIFT] };
	/* Old files leave the ratio out. The TSC runs at it. */
	hz = time_to_tsc(clock, clock->zero + NSEC_PER_SEC);
	if (!recording->config.max_non_turbo_ratio)
		recording->config.max_non_turbo_ratio = (hz + BUS_HZ / 2) / BUS_HZ;
}

static bool is_32_bit(const char *arch)
{
	return arch && arch[0] == 'i' && arch[1] && !strcmp(arch + 2, "86");
}

int intake_configure(struct intake *intake, struct error *err)
{
	struct recording *recording = intake->recording;
	struct perfdata *file = &intake->input.file;
	struct reader reader =
		reader_of(bytes_from(file->pt_info, sizeof(struct record_auxtrace_info)));
	u64 info[PT_INFO_FIELDS];

	if (reader.left < (PT_INFO_PER_CPU + 1) * sizeof(u64))
		return failure(err, EINVAL, "%s holds no Intel PT trace%s", recording->name,
			       intake->notices.damaged ?
				       ": it is cut or damaged before the trace begins" :
				       "; record with ptcap, or perf record -e intel_pt//");
	for (size_t i = 0; i < PT_INFO_FIELDS; i++)
		info[i] = read_u64(&reader);
	if (info[PT_INFO_FILTER_LENGTH])
		recording->filter = bytes_string(
			read_bytes(&reader, roundup(info[PT_INFO_FILTER_LENGTH] + 1, sizeof(u64))));
	recording->event_trace = read_u64(&reader);
	recording->snapshots = info[PT_INFO_SNAPSHOT];
	recording->per_cpu = info[PT_INFO_PER_CPU];
	recording->switches = MIN(info[PT_INFO_SWITCHES], PT_SWITCHES_CPU_WIDE);

	take_events(recording, file, info);
	if (!file->pt)
		return failure(err, EINVAL, "%s is damaged: none of its events is Intel PT",
			       recording->name);
	take_clock(recording, info);
	recording->config.ctl = file->pt->attr.config;
	if (!(recording->config.ctl & PT_CONFIG_PT))
		recording->config.ctl |= PT_CONFIG_BRANCH;
	if (!recording->config.cpu.family)
		recording->config.cpu = cpu_of(perfdata_string(file, FEATURE_CPUID));

	if (is_32_bit(perfdata_string(file, FEATURE_ARCH)))
		recording->kernel_start = 0xc0000000;
	kernel_maps_start(&recording->timeline->kernel, recording->kernel_start);
	timeline_kernel_changed(recording->timeline, 0);
	return 0;
}
