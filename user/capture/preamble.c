// SPDX-License-Identifier: MIT
#include "capture/preamble.h"

#include <cpuid.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LEAF_BRAND 0x80000002
#define LEAF_CRYSTAL 0x15

static void describe_cpu(struct buffer *features)
{
	u32 vendor[4] = {}, brand[13] = {}, signature = 0, family, model, unused;

	__get_cpuid(0, &unused, &vendor[0], &vendor[2], &vendor[1]);
	__get_cpuid(1, &signature, &unused, &unused, &unused);
	family = signature >> 8 & 0xf;
	model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
	if (family == 0xf)
		family += signature >> 20 & 0xff;
	feature_add_string(
		&features[FEATURE_CPUID],
		path_printf("%s,%u,%u,%u", (char *)vendor, family, model, signature & 0xf).text);

	for (u32 leaf = LEAF_BRAND, *at = brand; leaf < LEAF_BRAND + 3; leaf++, at += 4)
		__get_cpuid(leaf, &at[0], &at[1], &at[2], &at[3]);
	feature_add_string(&features[FEATURE_CPUDESC], (char *)brand);
}

static void describe_run(const struct preamble *preamble, struct buffer *features)
{
	const struct events *events = preamble->events;
	struct utsname system = {};
	u32 count = 0;

	uname(&system);
	feature_add_string(&features[FEATURE_HOSTNAME], system.nodename);
	feature_add_string(&features[FEATURE_OSRELEASE], system.release);
	feature_add_string(&features[FEATURE_VERSION],
			   source_is_module(events->source) ?
				   VERSION_PREFIX PTCAP_VERSION :
				   VERSION_PREFIX PTCAP_VERSION VERSION_KERNEL_DRIVER);
	feature_add_string(&features[FEATURE_ARCH], system.machine);
	buffer_u32(&features[FEATURE_NRCPUS], events->nr_rings / 2);
	buffer_u32(&features[FEATURE_NRCPUS], id_list_count(&events->online));
	buffer_u32(&features[FEATURE_PMU_MAPPINGS], 1);
	buffer_u32(&features[FEATURE_PMU_MAPPINGS], events->source->pmu_type);
	feature_add_string(&features[FEATURE_PMU_MAPPINGS], "intel_pt");
	buffer_add(&features[FEATURE_TRACING_DATA], preamble->tracing_data.at,
		   preamble->tracing_data.nr);

	while (preamble->argv[count])
		count++;
	buffer_u32(&features[FEATURE_CMDLINE], count);
	for (u32 i = 0; i < count; i++)
		feature_add_string(&features[FEATURE_CMDLINE], preamble->argv[i]);
}

static void add_pt_info(const struct preamble *preamble, struct buffer *out)
{
	const struct events *events = preamble->events;
	u64 fields[PT_INFO_FIELDS] = {
		[PT_INFO_PMU_TYPE] = events->source->pmu_type,
		[PT_INFO_TIME_SHIFT] = preamble->clock.shift,
		[PT_INFO_TIME_MULT] = preamble->clock.mult,
		[PT_INFO_TIME_ZERO] = preamble->clock.zero,
		[PT_INFO_TIME_ZERO_VALID] = preamble->clock.zero_valid,
		[PT_INFO_SWITCHES] = events->switches,
		[PT_INFO_SNAPSHOT] = events->source->overwrite,
	};
	u32 denominator = 0, numerator = 0, unused;

	__get_cpuid(LEAF_CRYSTAL, &denominator, &numerator, &unused, &unused);
	fields[PT_INFO_TSC_CTC_NUMERATOR] = numerator;
	fields[PT_INFO_TSC_CTC_DENOMINATOR] = denominator;
	read_number(AT_FDCWD, PT_PMU_DIR "/max_nonturbo_ratio",
		    &fields[PT_INFO_MAX_NONTURBO_RATIO]);

	record_add_pt_info(out, fields, events->filter,
			   pt_leaf_has_event_trace(&events->source->leaf));
}

int preamble_write(const struct preamble *preamble, struct writer *writer, int fd, const char *path,
		   bool pipe, struct error *err)
{
	const struct events *events = preamble->events;
	struct buffer records = {};
	int ret = writer_start(writer, fd, path, pipe, events->described.at, events->described.nr,
			       err);

	describe_cpu(writer->features);
	describe_run(preamble, writer->features);
	/* A killed recorder writes no feature table, and a pipe has none. */
	for (int feature = 0; !ret && feature < PERFDATA_FEATURE_BITS; feature++)
		ret = writer_announce(writer, feature, err);

	buffer_add(&records, &preamble->clock, sizeof(preamble->clock));
	add_pt_info(preamble, &records);
	buffer_add(&records, preamble->kernel_mappings.at, preamble->kernel_mappings.nr);
	if (!ret)
		ret = records.failed ? no_memory(err) :
				       writer_records(writer, records.at, records.nr, err);
	buffer_free(&records);
	return ret;
}
