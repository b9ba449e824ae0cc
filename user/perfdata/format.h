/* SPDX-License-Identifier: MIT */
/*
 * The layout of a perf.data file. Everything is little-endian.
 *
 *	file:	file_header, sample ids, file_attr[], records, file_section[], features
 *	pipe:	the first 16 bytes of file_header, then records
 *
 * The kernel's own record types, flags and perf_event_attr come from <linux/perf_event.h>.
 */
#ifndef PTCAP_PERFDATA_FORMAT_H
#define PTCAP_PERFDATA_FORMAT_H

#include <linux/perf_event.h>

#include "base/types.h"

#define PERFDATA_MAGIC 0x32454c4946524550ULL /* "PERFILE2" */
#define PERFDATA_PIPE_HEADER_SIZE 16
#define PERFDATA_ATTR_SIZE 128 /* the largest attribute that perf 6.1 accepts */
#define PERFDATA_FEATURE_BITS 256
#define PERFDATA_STRING_ALIGN 64 /* in features: a u32 padded length, then the text */
#define PERFDATA_BUILD_ID_MAX 20

struct file_section {
	u64 offset;
	u64 size;
};

struct file_header {
	u64 magic;
	u64 size;      /* of this header */
	u64 attr_size; /* of one entry in attrs */
	struct file_section attrs;
	struct file_section data; /* the size stays 0 until the recorder has finished */
	struct file_section unused;
	u64 features[PERFDATA_FEATURE_BITS / 64];
};

/* As we write it. Other writers' attributes have other sizes; the ids always come last. */
struct file_attr {
	u8 attr[PERFDATA_ATTR_SIZE];
	struct file_section ids; /* u64 each */
};

/* Right after the data comes one file_section for each bit that is set, lowest bit first. */
enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,  /* record_build_id, repeated */
	FEATURE_HOSTNAME = 3,  /* string */
	FEATURE_OSRELEASE = 4, /* string */
	FEATURE_VERSION = 5,   /* string */
	FEATURE_ARCH = 6,      /* string */
	FEATURE_NRCPUS = 7,    /* u32 possible, u32 online */
	FEATURE_CPUDESC = 8,   /* string */
	FEATURE_CPUID = 9,     /* string: "GenuineIntel,family,model,stepping" in decimal */
	FEATURE_CMDLINE = 11,  /* u32 count, strings */
	FEATURE_EVENT_DESC =
		12, /* u32 count, u32 attr size, { attr, u32 nr, string, u64 ids[nr] } */
	FEATURE_PMU_MAPPINGS = 16, /* u32 count, { u32 type, string } */
	FEATURE_AUXTRACE = 18,	   /* u64 count, file_section[] of the AUXTRACE records */
	FEATURE_SAMPLE_TIME = 21,  /* u64 first, u64 last */
	FEATURE_DIR_FORMAT = 24,   /* u64 version */
	FEATURE_COMPRESSED = 27,   /* u32 version, type, level, ratio, buffer size */
	FEATURE_PTCAP = 200,	   /* ours; perf skips bits that it does not know */
};

/* In ptcap's FEATURE_VERSION. The suffix marks the kernel's driver, whose trace can come late. */
#define VERSION_PREFIX "ptcap "
#define VERSION_KERNEL_DRIVER " with intel_pt"

/* Record types that the recorder makes up, as opposed to the kernel's PERF_RECORD_*. */
enum user_record {
	RECORD_USER_FIRST = 64,
	RECORD_ATTR = 64, /* pipes: an attribute, then its u64 ids */
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_AUXTRACE_ERROR = 72,
	RECORD_THREAD_MAP = 73,
	RECORD_CPU_MAP = 74,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81, /* a piece of one zstd stream of records */
	RECORD_FINISHED_INIT = 82,
	RECORD_COMPRESSED2 = 83, /* the same, after a u64 length, and padded */
};

/*
 * With sample_id_all, a kernel record other than a sample ends in those of TID, TIME, ID,
 * STREAM_ID, CPU and IDENTIFIER that its event samples. This is the set that ptcap records.
 */
#define PTCAP_SAMPLE_TYPE                                                        \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

struct record_trailer {
	u32 pid, tid;
	u64 time;
	u32 cpu, reserved;
	u64 id;
};

/* In the kernel's records a name is NUL-terminated and padded to eight bytes. */
struct record_mmap {
	struct perf_event_header header;
	u32 pid, tid;
	u64 start, length, offset;
	char path[];
};

struct record_mmap2 {
	struct perf_event_header header;
	u32 pid, tid;
	u64 start, length, offset;
	union {
		struct {
			u32 major, minor;
			u64 inode, generation;
		};
		struct { /* with PERF_RECORD_MISC_MMAP_BUILD_ID */
			u8 build_id_size, reserved[3];
			u8 build_id[PERFDATA_BUILD_ID_MAX];
		};
	};
	u32 prot, flags;
	char path[];
};

struct record_comm {
	struct perf_event_header header;
	u32 pid, tid;
	char comm[];
};

/* FORK and EXIT. */
struct record_task {
	struct perf_event_header header;
	u32 pid, ppid;
	u32 tid, ptid;
	u64 time;
};

struct record_lost {
	struct perf_event_header header;
	u64 id, lost;
};

struct record_aux {
	struct perf_event_header header;
	u64 offset, size;
	u64 flags; /* PERF_AUX_FLAG_* */
};

/* ITRACE_START names the thread that starts; SWITCH_CPU_WIDE names the other one. */
struct record_thread {
	struct perf_event_header header;
	u32 pid, tid;
};

struct record_ksymbol {
	struct perf_event_header header;
	u64 start;
	u32 length;
	u16 type, flags;
	char name[];
};

struct record_text_poke {
	struct perf_event_header header;
	u64 address;
	u16 old_length, new_length;
	u8 bytes[]; /* the old, then the new */
};

/* @size bytes of tracepoint formats follow, outside header.size. */
struct record_tracing_data {
	struct perf_event_header header;
	u32 size, reserved;
};

#define RECORD_MISC_BUILD_ID_SIZE (1 << 15) /* build_id_size is valid; otherwise it is 20 */

struct record_build_id {
	struct perf_event_header header;
	s32 pid; /* -1: the host */
	u8 build_id[PERFDATA_BUILD_ID_MAX];
	u8 build_id_size, reserved[3];
	char path[];
};

struct id_index_entry {
	u64 id, index, cpu, tid;
};

#define AUXTRACE_INTEL_PT 1

/* The u64 fields of AUXTRACE_INFO. Old files stop anywhere after PT_INFO_PER_CPU. */
enum pt_info {
	PT_INFO_PMU_TYPE,
	PT_INFO_TIME_SHIFT,
	PT_INFO_TIME_MULT,
	PT_INFO_TIME_ZERO,
	PT_INFO_TIME_ZERO_VALID,
	PT_INFO_TSC_MASK,
	PT_INFO_NORETCOMP_MASK,
	PT_INFO_SWITCHES, /* enum pt_switches */
	PT_INFO_SNAPSHOT,
	PT_INFO_PER_CPU,
	PT_INFO_MTC_MASK,
	PT_INFO_MTC_PERIOD_MASK,
	PT_INFO_TSC_CTC_NUMERATOR,
	PT_INFO_TSC_CTC_DENOMINATOR,
	PT_INFO_CYC_MASK,
	PT_INFO_MAX_NONTURBO_RATIO,
	PT_INFO_FILTER_LENGTH, /* then the filter and a NUL, padded, and "has Event Trace" */
	PT_INFO_FIELDS,
};

enum pt_switches {
	PT_SWITCHES_NONE,
	PT_SWITCHES_TRACEPOINT,
	PT_SWITCHES_PER_TASK,
	PT_SWITCHES_CPU_WIDE,
};

/* The PT event's attr.config. Apart from PT_CONFIG_PT these are IA32_RTIT_CTL's bits. */
#define PT_CONFIG_PT (1ULL << 0) /* clear: branches are traced, whatever PT_CONFIG_BRANCH says */
#define PT_CONFIG_CYC (1ULL << 1)
#define PT_CONFIG_PWR_EVT (1ULL << 4)
#define PT_CONFIG_FUP_ON_PTW (1ULL << 5)
#define PT_CONFIG_MTC (1ULL << 9)
#define PT_CONFIG_TSC (1ULL << 10)
#define PT_CONFIG_NORETCOMP (1ULL << 11)
#define PT_CONFIG_PTW (1ULL << 12)
#define PT_CONFIG_BRANCH (1ULL << 13)
#define PT_CONFIG_MTC_PERIOD (0xfULL << 14)
#define PT_CONFIG_CYC_THRESH (0xfULL << 19)
#define PT_CONFIG_PSB_PERIOD (0xfULL << 24)
#define PT_CONFIG_EVENT (1ULL << 31)
#define PT_CONFIG_NOTNT (1ULL << 55)

struct record_auxtrace_info {
	struct perf_event_header header;
	u32 type, reserved;
	u64 fields[];
};

/* @size bytes of trace follow, outside header.size. Up to seven are zeros that pad it. */
struct record_auxtrace {
	struct perf_event_header header;
	u64 size;
	u64 offset;    /* in the ring's stream */
	u64 reference; /* a TSC value from when it was read */
	u32 index;     /* of the ring */
	u32 tid, cpu;  /* -1: any */
	u32 reserved;
};

/* time = zero + (tsc >> shift) * mult + (((tsc & ((1 << shift) - 1)) * mult) >> shift) */
struct record_time_conv {
	struct perf_event_header header;
	u64 shift, mult, zero;
	u64 cycles, mask; /* old files end before these */
	u8 zero_valid, short_counter, reserved[6];
};

/* Pipes: the whole of one feature's content. */
struct record_feature {
	struct perf_event_header header;
	u64 feature;
	u8 content[];
};

#endif
