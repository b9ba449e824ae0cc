// SPDX-License-Identifier: MIT
/* An event's attribute, member by member. */
#include <inttypes.h>

#include "output/header.h"

/* In the order in which perf prints them. */
struct bit_name {
	u8 bit;
	const char *name;
};

static const struct bit_name sample_bits[] = {
	{ 0, "IP" },
	{ 1, "TID" },
	{ 2, "TIME" },
	{ 3, "ADDR" },
	{ 4, "READ" },
	{ 5, "CALLCHAIN" },
	{ 6, "ID" },
	{ 7, "CPU" },
	{ 8, "PERIOD" },
	{ 9, "STREAM_ID" },
	{ 10, "RAW" },
	{ 11, "BRANCH_STACK" },
	{ 12, "REGS_USER" },
	{ 13, "STACK_USER" },
	{ 16, "IDENTIFIER" },
	{ 18, "REGS_INTR" },
	{ 15, "DATA_SRC" },
	{ 14, "WEIGHT" },
	{ 19, "PHYS_ADDR" },
	{ 20, "AUX" },
	{ 21, "CGROUP" },
	{ 22, "DATA_PAGE_SIZE" },
	{ 23, "CODE_PAGE_SIZE" },
	{ 24, "WEIGHT_STRUCT" },
};

/* The rest name consecutive bits. */
static const char read_bits[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";

static const char branch_bits[] = "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX "
				  "NO_TX COND CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES "
				  "TYPE_SAVE HW_INDEX PRIV_SAVE";

static const char early_flags[] = "disabled inherit pinned exclusive exclude_user exclude_kernel "
				  "exclude_hv exclude_idle mmap comm freq inherit_stat "
				  "enable_on_exec task watermark";

#define LATE_FLAGS_SHIFT 17 /* past the two bits of precise_ip */
static const char late_flags[] = "mmap_data sample_id_all exclude_host exclude_guest "
				 "exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec "
				 "use_clockid context_switch write_backward namespaces ksymbol "
				 "bpf_event aux_output cgroup text_poke build_id inherit_thread "
				 "remove_on_exec sigtrap";

static void add_number(struct buffer *text, const char *name, u64 value)
{
	if (value)
		text_printf(text, ", %s = %" PRIu64, name, value);
}

static void add_hex(struct buffer *text, const char *name, u64 value)
{
	if (value)
		text_printf(text, ", %s = %#" PRIx64, name, value);
}

/* As one member with this @name, or else as members of their own. */
static void add_bits(struct buffer *text, const char *name, u64 bits, const char *words)
{
	const char *separator = "";

	if (name && bits)
		text_printf(text, ", %s = ", name);
	for (int size; *words; words += size + !!words[size], bits >>= 1) {
		size = (int)strcspn(words, " ");
		if (!(bits & 1))
			continue;
		if (name)
			text_printf(text, "%s%.*s", separator, size, words);
		else
			text_printf(text, ", %.*s = 1", size, words);
		separator = "|";
	}
}

static void add_sample_type(struct buffer *text, u64 bits)
{
	const char *before = ", sample_type = ";

	for (size_t i = 0; i < ARRAY_SIZE(sample_bits); i++) {
		if (bits >> sample_bits[i].bit & 1) {
			text_printf(text, "%s%s", before, sample_bits[i].name);
			before = "|";
		}
	}
}

void attr_text(struct buffer *text, const struct perf_event_attr *attr)
{
	/* The flags are the bit fields that follow this member. */
	u64 flags = load64((const u8 *)attr + offsetof(struct perf_event_attr, read_format) + 8);

	add_number(text, "type", attr->type);
	add_number(text, "size", attr->size);
	add_hex(text, "config", attr->config);
	add_number(text, "{ sample_period, sample_freq }", attr->sample_period);
	add_sample_type(text, attr->sample_type);
	add_bits(text, "read_format", attr->read_format, read_bits);
	add_bits(text, NULL, flags, early_flags);
	add_number(text, "precise_ip", attr->precise_ip);
	add_bits(text, NULL, flags >> LATE_FLAGS_SHIFT, late_flags);
	add_number(text, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events);
	add_number(text, "bp_type", attr->bp_type);
	add_hex(text, "{ bp_addr, config1 }", attr->config1);
	add_hex(text, "{ bp_len, config2 }", attr->config2);
	add_bits(text, "branch_sample_type", attr->branch_sample_type, branch_bits);
	add_hex(text, "sample_regs_user", attr->sample_regs_user);
	add_number(text, "sample_stack_user", attr->sample_stack_user);
	add_number(text, "clockid", (u32)attr->clockid);
	add_hex(text, "sample_regs_intr", attr->sample_regs_intr);
	add_number(text, "aux_watermark", attr->aux_watermark);
	add_number(text, "sample_max_stack", attr->sample_max_stack);
	add_number(text, "aux_sample_size", attr->aux_sample_size);
	add_number(text, "sig_data", attr->sig_data);
}
