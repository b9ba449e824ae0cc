// SPDX-License-Identifier: MIT
#include "support/sketch.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PT_TYPE 8
#define PT_ID 1
#define CLOCK_ID 2

static struct error err;

static void require(int status)
{
	if (status) {
		fprintf(stderr, "sketch: %s\n", err.text);
		abort();
	}
}

static void add(struct sketch *sketch, const void *fixed, size_t size, const char *name,
		const struct record_trailer *trailer)
{
	struct buffer record = {};

	record_add(&record, fixed, size, name, trailer);
	sketch_bytes(sketch, record.at, record.nr);
	buffer_free(&record);
}

static void add_info(struct sketch *sketch, struct sketch_options options)
{
	const struct {
		struct perf_event_header header;
		u64 type, fields[PT_INFO_FIELDS];
	} info = { { .type = RECORD_AUXTRACE_INFO },
		   AUXTRACE_INTEL_PT,
		   { [PT_INFO_PMU_TYPE] = PT_TYPE,
		     [PT_INFO_TIME_MULT] = 1,
		     [PT_INFO_TIME_ZERO_VALID] = 1,
		     [PT_INFO_TSC_MASK] = PT_CONFIG_TSC,
		     [PT_INFO_NORETCOMP_MASK] = PT_CONFIG_NORETCOMP,
		     [PT_INFO_SWITCHES] =
			     options.per_thread ? PT_SWITCHES_NONE : PT_SWITCHES_CPU_WIDE,
		     [PT_INFO_PER_CPU] = !options.per_thread } };

	add(sketch, &info, sizeof(info), NULL, NULL);
}

struct sketch *sketch_start(struct sketch_options options)
{
	const struct perf_event_attr common = { .sample_type = PTCAP_SAMPLE_TYPE,
						.sample_period = 1,
						.sample_id_all = 1,
						.exclude_kernel = !options.kernel };
	struct writer_event events[] = { { common, "intel_pt//", { &(u64){ PT_ID }, 1, 1 } },
					 { common, "cpu-clock", { &(u64){ CLOCK_ID }, 1, 1 } } };
	struct sketch *sketch = calloc(1, sizeof(*sketch));
	int fd = options.fd ?: memfd_create("sketch", 0);

	require(!sketch || fd < 0);
	events[0].attr.type = PT_TYPE;
	events[0].attr.config = options.timeless ? 0 : PT_CONFIG_TSC;
	events[1].attr.type = PERF_TYPE_SOFTWARE;
	snprintf(sketch->path, sizeof(sketch->path), "/proc/self/fd/%d", fd);
	sketch->now = (struct record_trailer){ .pid = 100, .tid = 100, .id = CLOCK_ID };
	require(writer_start(&sketch->writer, fd, "sketch", options.pipe, events,
			     ARRAY_SIZE(events), &err));
	feature_add_string(&sketch->writer.features[FEATURE_VERSION], "ptcap test");
	feature_add_string(&sketch->writer.features[FEATURE_ARCH], "x86_64");
	if (options.pipe)
		require(writer_announce(&sketch->writer, FEATURE_VERSION, &err));
	add_info(sketch, options);
	if (options.kernel)
		sketch_kernel_mmap(sketch, SKETCH_KERNEL, SKETCH_KERNEL_SIZE,
				   "[kernel.kallsyms]_text");
	return sketch;
}

void sketch_finish(struct sketch *sketch)
{
	require(writer_finish(&sketch->writer, &err));
}

struct recording *sketch_open(struct sketch *sketch, struct recording_options options)
{
	if (!sketch->recording)
		sketch_finish(sketch);
	recording_close(sketch->recording);
	options.path = sketch->path;
	require(recording_open(&options, &sketch->recording, &err));
	return sketch->recording;
}

void sketch_free(struct sketch *sketch)
{
	recording_close(sketch->recording);
	close(sketch->writer.fd);
	writer_free(&sketch->writer);
	free(sketch);
}

void sketch_bytes(struct sketch *sketch, const void *bytes, size_t size)
{
	require(writer_records(&sketch->writer, bytes, size, &err));
}

void sketch_record(struct sketch *sketch, const void *fixed, size_t size, const char *name)
{
	add(sketch, fixed, size, name, &sketch->now);
}

void sketch_mmap(struct sketch *sketch, u64 start, u64 length, u64 offset, const char *path,
		 const struct build_id *id)
{
	struct record_mmap2 map = { .header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 },
				    .pid = sketch->now.pid,
				    .tid = sketch->now.tid,
				    .start = start,
				    .length = length,
				    .offset = offset,
				    .prot = PROT_READ | PROT_EXEC };

	if (id) {
		map.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		map.build_id_size = id->size;
		memcpy(map.build_id, id->bytes, id->size);
	}
	sketch_record(sketch, &map, sizeof(map), path);
}

void sketch_kernel_mmap(struct sketch *sketch, u64 start, u64 length, const char *name)
{
	struct record_mmap map = {
		{ PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 0 }, -1, 0, start, length, start
	};

	sketch_record(sketch, &map, sizeof(map), name);
}

void sketch_comm(struct sketch *sketch, const char *comm, bool exec)
{
	struct record_comm record = { { PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0,
					0 },
				      sketch->now.pid,
				      sketch->now.tid };

	sketch_record(sketch, &record, sizeof(record), comm);
}

void sketch_task(struct sketch *sketch, u32 type, u32 pid, u32 tid)
{
	struct record_task task = { { type, 0, 0 },  pid, sketch->now.pid, tid, sketch->now.tid,
				    sketch->now.time };

	sketch_record(sketch, &task, sizeof(task), NULL);
}

void sketch_switch(struct sketch *sketch, u32 pid, u32 tid)
{
	struct record_thread out = {
		{ PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, 0 }, pid, tid
	};

	sketch_record(sketch, &out, sizeof(out), NULL);
	sketch->now.pid = pid;
	sketch->now.tid = tid;
}

void sketch_ksymbol(struct sketch *sketch, u64 start, u32 length, const char *name, bool present)
{
	struct record_ksymbol symbol = { { PERF_RECORD_KSYMBOL, 0, 0 },
					 start,
					 length,
					 PERF_RECORD_KSYMBOL_TYPE_BPF,
					 present ? 0 : PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER };

	sketch_record(sketch, &symbol, sizeof(symbol), name);
}

void sketch_poke(struct sketch *sketch, u64 address, struct bytes before, struct bytes after)
{
	struct record_text_poke poke = { { PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL, 0 },
					 address,
					 before.size,
					 after.size };
	struct buffer whole = {};

	buffer_add(&whole, &poke, offsetof(struct record_text_poke, bytes));
	buffer_add(&whole, before.data, before.size);
	buffer_add(&whole, after.data, after.size);
	sketch_record(sketch, whole.at, whole.nr, NULL);
	buffer_free(&whole);
}

void sketch_sample(struct sketch *sketch, u64 ip)
{
	const struct record_trailer *now = &sketch->now;
	const struct {
		struct perf_event_header header;
		u64 id, ip;
		u32 pid, tid;
		u64 time, cpu;
	} sample = { { PERF_RECORD_SAMPLE,
		       ip >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, 0 },
		     CLOCK_ID,
		     ip,
		     now->pid,
		     now->tid,
		     now->time,
		     now->cpu };

	add(sketch, &sample, sizeof(sample), NULL, NULL);
}

void sketch_trace(struct sketch *sketch, u64 offset, const void *data, size_t size)
{
	struct record_auxtrace trace = {
		.offset = offset,
		.reference = sketch->now.time,
		.index = sketch->now.cpu == UINT32_MAX ? sketch->now.tid : sketch->now.cpu,
		.tid = sketch->now.cpu == UINT32_MAX ? sketch->now.tid : UINT32_MAX,
		.cpu = sketch->now.cpu
	};

	require(writer_trace(&sketch->writer, trace, &(struct iovec){ (void *)data, size }, 1,
			     &err));
}

void sketch_round(struct sketch *sketch)
{
	const struct perf_event_header round = { RECORD_FINISHED_ROUND, 0, sizeof(round) };

	sketch_bytes(sketch, &round, sizeof(round));
}

void sketch_embed(struct sketch *sketch, struct embed_origin origin, const void *data, size_t size)
{
	struct buffer entry = {}, records = {};

	require(embed_bytes(&entry, &origin, (struct bytes){ data, size }, &err));
	if (sketch->writer.pipe)
		embed_in_records(&records, (struct bytes){ entry.at, entry.nr });
	else
		embed_in_section(&sketch->writer.features[FEATURE_PTCAP],
				 (struct bytes){ entry.at, entry.nr });
	sketch_bytes(sketch, records.at, records.nr);
	buffer_free(&entry);
	buffer_free(&records);
}

const struct view *sketch_view(const struct sketch *sketch, s32 tid, u64 time)
{
	const struct recording *recording = sketch->recording;

	return recording_task_view(recording, recording_task(recording, tid, time), time, NULL);
}
