// SPDX-License-Identifier: MIT
#include "output/dump_record.h"

#include <inttypes.h>

#include "output/record_text.h"

#define ROW 16

static const char *const names[] = {
	[PERF_RECORD_THROTTLE] = "THROTTLE",
	[PERF_RECORD_UNTHROTTLE] = "UNTHROTTLE",
	[PERF_RECORD_READ] = "READ",
	[PERF_RECORD_SAMPLE] = "SAMPLE",
	[PERF_RECORD_AUX] = "AUX",
	[PERF_RECORD_ITRACE_START] = "ITRACE_START",
	[PERF_RECORD_LOST] = "LOST",
	[PERF_RECORD_LOST_SAMPLES] = "LOST_SAMPLES",
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = "AUX_OUTPUT_HW_ID",
	[RECORD_ATTR] = "ATTR",
	[RECORD_TRACING_DATA] = "TRACING_DATA",
	[RECORD_BUILD_ID] = "BUILD_ID",
	[RECORD_FINISHED_ROUND] = "FINISHED_ROUND",
	[RECORD_ID_INDEX] = "ID_INDEX",
	[RECORD_AUXTRACE_INFO] = "AUXTRACE_INFO",
	[RECORD_AUXTRACE] = "AUXTRACE",
	[RECORD_AUXTRACE_ERROR] = "AUXTRACE_ERROR",
	[RECORD_THREAD_MAP] = "THREAD_MAP",
	[RECORD_CPU_MAP] = "CPU_MAP",
	[RECORD_EVENT_UPDATE] = "EVENT_UPDATE",
	[RECORD_TIME_CONV] = "TIME_CONV",
	[RECORD_FEATURE] = "FEATURE",
	[RECORD_FINISHED_INIT] = "FINISHED_INIT",
};

/* perf's labels, as it spells them. */
static const struct {
	const char *label;
	bool mask;
} info_fields[PT_INFO_FIELDS] = {
	[PT_INFO_PMU_TYPE] = { "PMU Type", false },
	[PT_INFO_TIME_SHIFT] = { "Time Shift", false },
	[PT_INFO_TIME_MULT] = { "Time Muliplier", false },
	[PT_INFO_TIME_ZERO] = { "Time Zero", false },
	[PT_INFO_TIME_ZERO_VALID] = { "Cap Time Zero", false },
	[PT_INFO_TSC_MASK] = { "TSC bit", true },
	[PT_INFO_NORETCOMP_MASK] = { "NoRETComp bit", true },
	[PT_INFO_SWITCHES] = { "Have sched_switch", false },
	[PT_INFO_SNAPSHOT] = { "Snapshot mode", false },
	[PT_INFO_PER_CPU] = { "Per-cpu maps", false },
	[PT_INFO_MTC_MASK] = { "MTC bit", true },
	[PT_INFO_MTC_PERIOD_MASK] = { "MTC freq bits", true },
	[PT_INFO_TSC_CTC_NUMERATOR] = { "TSC:CTC numerator", false },
	[PT_INFO_TSC_CTC_DENOMINATOR] = { "TSC:CTC denominator", false },
	[PT_INFO_CYC_MASK] = { "CYC bit", true },
	[PT_INFO_MAX_NONTURBO_RATIO] = { "Max non-turbo ratio", false },
	[PT_INFO_FILTER_LENGTH] = { "Filter string len.", false },
};

static void print_bytes(struct buffer *text, struct bytes bytes)
{
	text_printf(text, ".\n. ... raw event: size %zu bytes\n", bytes.size);
	for (size_t at = 0; at < bytes.size; at += ROW) {
		size_t size = MIN(bytes.size - at, ROW);
		char letters[ROW + 1];

		text_printf(text, ".  %04zx: ", at);
		text_bytes(text, bytes.data + at, size);
		text_spaces(text, 3 * (ROW - size) + 2);
		for (size_t i = 0; i < ROW; i++) {
			u8 byte = i < size ? bytes.data[at + i] : ' ';

			letters[i] = byte >= ' ' && byte <= '~' ? (char)byte : '.';
		}
		letters[ROW] = '\n';
		buffer_add(text, letters, sizeof(letters));
	}
	text_char(text, '\n');
}

static void print_info(struct buffer *text, struct reader body)
{
	u32 type = read_u64(&body);
	u64 value = 0;
	struct bytes filter;

	text_printf(text, " type: %u\n", type);
	if (type != AUXTRACE_INTEL_PT)
		return;
	for (int i = 0; i < PT_INFO_FIELDS; i++) {
		value = read_u64(&body);
		if (body.overrun)
			return;
		text_printf(text, "  %-20s", info_fields[i].label);
		text_printf(text, info_fields[i].mask ? "%#" PRIx64 "\n" : "%" PRIu64 "\n", value);
	}
	filter = read_bytes(&body, value ? (value | 7) + 1 : 0);
	text_printf(text, "  %-20s", "Filter string");
	text_escaped(text, bytes_string(filter) ?: "");
	text_char(text, '\n');
	if (body.left >= sizeof(u64))
		text_printf(text, "  %-20s%d\n", "Cap Event Trace", read_u64(&body) != 0);
}

static void print_time_conv(struct buffer *text, const struct record_time_conv *clock)
{
	text_printf(text,
		    "\n... Time Shift      %" PRIu64 "\n... Time Muliplier  %" PRIu64
		    "\n... Time Zero       %" PRIu64 "\n",
		    clock->shift, clock->mult, clock->zero);
	if (clock->header.size > offsetof(struct record_time_conv, cycles))
		text_printf(text,
			    "... Time Cycles     %" PRIu64 "\n... Time Mask       %#" PRIx64
			    "\n... Cap Time Zero   %u\n... Cap Time Short  %u\n",
			    clock->cycles, clock->mask, clock->zero_valid, clock->short_counter);
	text_string(text, ": unhandled!\n");
}

static void print_ids(struct buffer *text, struct reader body)
{
	struct id_index_entry entry;
	u64 nr = read_u64(&body);

	text_printf(text, " nr: %" PRIu64 "\n", nr);
	while (nr-- && read_into(&body, &entry, sizeof(entry)))
		text_printf(text, " ... id: %" PRIu64 "  idx: %" PRIu64 "  cpu: %d  tid: %d\n",
			    entry.id, entry.index, (s32)entry.cpu, (s32)entry.tid);
}

static void print_threads(struct buffer *text, struct reader body)
{
	u64 nr = read_u64(&body);
	struct {
		s64 tid;
		char comm[16];
	} entry;

	text_printf(text, " nr: %" PRIu64 " thread%s: ", nr, nr > 1 ? "s" : "");
	for (u64 i = 0; i < nr && read_into(&body, &entry, sizeof(entry)); i++)
		text_printf(text, "%s%d", i ? ", " : "", (s32)entry.tid);
	text_char(text, '\n');
}

/* The two layouts that one CPU, no CPU or all of them take. Others show only as bytes. */
static void print_cpus(struct buffer *text, struct reader body)
{
	enum {
		LIST = 0,
		RANGE = 2
	};
	struct {
		u16 layout, count_or_any, first, last;
	} map;

	if (read_into(&body, &map, sizeof(map))) {
		if (map.layout == LIST && map.count_or_any == 1)
			text_printf(text, ": %d", (s16)map.first);
		else if (map.layout == RANGE && !map.count_or_any)
			text_printf(text, ": %u-%u", map.first, map.last);
	}
	text_char(text, '\n');
}

/* The fixed part of any record, zeroed where the record is too short. */
union fixed {
	struct perf_event_header header;
	u8 bytes[sizeof(struct record_mmap2)];
	struct record_lost lost;
	struct record_aux aux;
	struct record_thread thread;
	struct record_auxtrace trace;
	struct record_time_conv clock;
};

static void print_fields(struct buffer *text, const union fixed *is, struct reader body,
			 const struct sample *sample)
{
	switch (is->header.type) {
	case PERF_RECORD_SAMPLE:
		text_printf(text,
			    "(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64 " addr: %#" PRIx64
			    "\n",
			    is->header.misc, sample->pid, sample->tid, sample->ip, sample->period,
			    sample->addr);
		break;
	case PERF_RECORD_AUX:
		text_printf(text,
			    " offset: %#" PRIx64 " size: %#" PRIx64 " flags: %#" PRIx64
			    " [%s%s%s]\n",
			    is->aux.offset, is->aux.size, is->aux.flags,
			    is->aux.flags & PERF_AUX_FLAG_TRUNCATED ? "T" : "",
			    is->aux.flags & PERF_AUX_FLAG_OVERWRITE ? "O" : "",
			    is->aux.flags & PERF_AUX_FLAG_PARTIAL ? "P" : "");
		break;
	case PERF_RECORD_ITRACE_START:
		text_printf(text, " pid: %u tid: %u\n", is->thread.pid, is->thread.tid);
		break;
	case PERF_RECORD_LOST:
		text_printf(text, ": id:%" PRIu64 ": lost:%" PRIu64 "\n", is->lost.id,
			    is->lost.lost);
		break;
	case RECORD_AUXTRACE:
		text_printf(text,
			    " size: %#" PRIx64 "  offset: %#" PRIx64 "  ref: %#" PRIx64
			    "  idx: %u  tid: %d  cpu: %d\n",
			    is->trace.size, is->trace.offset, is->trace.reference, is->trace.index,
			    is->trace.tid, is->trace.cpu);
		break;
	case RECORD_AUXTRACE_INFO:
		print_info(text, body);
		break;
	case RECORD_TIME_CONV:
		print_time_conv(text, &is->clock);
		break;
	case RECORD_ID_INDEX:
		print_ids(text, body);
		break;
	case RECORD_THREAD_MAP:
		print_threads(text, body);
		break;
	case RECORD_CPU_MAP:
		print_cpus(text, body);
		break;
	case RECORD_FINISHED_INIT:
		text_string(text, ": unhandled!\n");
		break;
	default:
		text_char(text, '\n');
	}
}

static void print_place(struct buffer *text, const struct input *input,
			const struct input_record *record, const struct sample *sample)
{
	const struct event *event = input->file.events.nr ? input->file.events.at[0] : NULL;
	u64 fields = 0;

	for (size_t i = 0; i < input->file.events.nr; i++)
		fields |= input->file.events.at[i]->attr.sample_type;
	if (record->header->type != PERF_RECORD_SAMPLE && !(event && event->attr.sample_id_all)) {
		text_string(text, "-1 -1 ");
		fields = 0;
	}
	if (fields & PERF_SAMPLE_CPU)
		text_printf(text, "%u ", sample->cpu);
	if (fields & PERF_SAMPLE_TIME)
		text_printf(text, "%" PRIu64 " ", sample->time);
	text_printf(text, "%#" PRIx64 " [%#x]: ", record->offset, record->header->size);
}

void dump_record(struct buffer *text, const struct input *input, const struct input_record *record,
		 const struct sample *sample)
{
	const u32 type = record->header->type;
	union fixed fixed = { .bytes = { 0 } };

	memcpy(&fixed, record->header, MIN(record->bytes.size, sizeof(fixed)));
	text_printf(text, "\n%#" PRIx64 "@", record->offset);
	text_escaped(text, input->name);
	text_printf(text, " [%#x]: event: %d\n", record->header->size, type);
	print_bytes(text, record->bytes);
	print_place(text, input, record, sample);
	if (type < ARRAY_SIZE(names) && names[type]) {
		text_printf(text, "PERF_RECORD_%s", names[type]);
		print_fields(text, &fixed,
			     reader_of(bytes_from(record->bytes, sizeof(fixed.header))), sample);
	} else if (type <= PERF_RECORD_TEXT_POKE) {
		record_text(text,
			    record->bytes.size < sizeof(fixed) ? &fixed.header : record->header,
			    NULL);
	} else {
		text_string(text, "PERF_RECORD_UNKNOWN\n");
	}
}
