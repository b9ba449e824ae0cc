// SPDX-License-Identifier: MIT
#include "output/json_fields.h"

#include "base/json.h"
#include "decode/error_text.h"
#include "image/stubs.h"

/* The first whose flags a branch has all of. */
static const struct {
	u16 flags;
	const char *name;
} kinds[] = {
	{ PT_TRACE_BEGIN, "begin" },
	{ PT_TX_ABORT, "abort" },
	{ PT_ASYNC, "async" },
	{ PT_VMENTRY, "vmentry" },
	{ PT_VMEXIT, "vmexit" },
	{ PT_CALL | PT_SYSCALLRET, "syscall" },
	{ PT_RETURN | PT_SYSCALLRET, "sysret" },
	{ PT_CALL | PT_INTERRUPT, "int" },
	{ PT_RETURN | PT_INTERRUPT, "iret" },
	{ PT_CALL, "call" },
	{ PT_RETURN, "return" },
	{ PT_CONDITIONAL, "jcc" },
	{ 0, "jmp" },
};

static const char *const event_names[] = {
	[PT_EVENT_TRANSACTION] = "transaction",
	[PT_EVENT_PTWRITE] = "ptwrite",
	[PT_EVENT_PSB] = "psb",
	[PT_EVENT_CBR] = "cbr",
	[PT_EVENT_MWAIT] = "mwait",
	[PT_EVENT_PWRE] = "pwre",
	[PT_EVENT_EXSTOP] = "exstop",
	[PT_EVENT_PWRX] = "pwrx",
	[PT_EVENT_IFLAG] = "iflag",
};

static const char *const error_names[] = {
	[PT_ERROR_BAD_PACKET] = "bad_packet",
	[PT_ERROR_NO_CODE] = "no_code",
	[PT_ERROR_MISMATCH] = "mismatch",
	[PT_ERROR_OVERFLOW] = "overflow",
	[PT_ERROR_LOST] = "lost",
	[PT_ERROR_LOOP] = "loop",
	[PT_ERROR_EMULATED_PTWRITE] = "ptwrite",
};

static void add_key(struct buffer *text, const char *prefix, const char *key)
{
	text_string(text, ",\"");
	text_string(text, prefix);
	text_string(text, key);
	text_string(text, "\":");
}

static void add_string(struct buffer *text, const char *key, const char *value)
{
	add_key(text, "", key);
	text_json(text, value);
}

static void add_number(struct buffer *text, const char *key, u64 value)
{
	add_key(text, "", key);
	text_decimal(text, value, 0);
}

static void add_truth(struct buffer *text, const char *key, bool value)
{
	add_key(text, "", key);
	text_string(text, value ? "true" : "false");
}

/* As a string, since many readers keep only 53 bits of a number. */
static void add_hex(struct buffer *text, patch_list *patches, struct spot spot)
{
	text_string(text, "\"0x");
	text_spot(text, patches, spot, 0);
	text_char(text, '"');
}

static void add_place(struct buffer *text, patch_list *patches, const char *prefix,
		      struct spot spot)
{
	struct place place = place_true_of(spot.at);

	if (!spot.address)
		return;
	add_key(text, prefix, "ip");
	add_hex(text, patches, spot);
	if (place.symbol) {
		add_key(text, prefix, "sym");
		text_json(text, place_name(&place));
		add_key(text, prefix, "off");
		text_decimal(text, place.offset, 0);
	}
	if (place.dso) {
		add_key(text, prefix, "dso");
		text_json(text, place.dso);
	}
}

static void end_line(struct buffer *text)
{
	text_string(text, "}\n");
}

size_t json_head(struct buffer *text, const struct recording *recording, const struct slice *slice,
		 u64 tsc)
{
	const struct sideband *record = slice->record;
	s32 cpu = record ? record->cpu : slice->stream->cpu;
	size_t time_end = 0;

	text_char(text, '{');
	if (!recording->timeless) {
		text_string(text, "\"time\":");
		text_decimal(text, record ? record->time : recording_time(recording, tsc), 0);
		time_end = text->nr;
		text_char(text, ',');
	}
	text_string(text, "\"pid\":");
	text_signed(text, slice->task->pid, 0);
	add_key(text, "", "tid");
	text_signed(text, slice->task->tid, 0);
	if (cpu >= 0)
		add_number(text, "cpu", cpu);
	add_string(text, "comm", task_comm(slice->task, tsc, NULL));
	return time_end ?: text->nr;
}

void json_branch(struct buffer *text, patch_list *patches, const struct view *view,
		 const struct pt_edge *edge)
{
	size_t kind = 0;

	while ((edge->flags & kinds[kind].flags) != kinds[kind].flags)
		kind++;
	add_string(text, "type", "branch");
	add_string(text, "kind", kinds[kind].name);
	if (edge->flags & PT_TRACE_END)
		add_truth(text, "ends", true);
	if (edge->flags & PT_IN_TX)
		add_truth(text, "in_tx", true);
	add_place(text, patches, "", spot_of(view, edge->from));
	add_place(text, patches, "to_", spot_of(view, edge->to));
	end_line(text);
}

void json_instruction(struct buffer *text, patch_list *patches, struct spot spot, u64 period)
{
	add_string(text, "type", "instruction");
	add_number(text, "period", period);
	add_place(text, patches, "", spot);
	end_line(text);
}

static void add_details(struct buffer *text, const struct pt_event *event)
{
	switch (event->type) {
	case PT_EVENT_ERROR:
		add_string(text, "kind", error_names[event->payload]);
		add_string(text, "message", pt_error_message(event->payload));
		break;
	case PT_EVENT_TRANSACTION:
		if (event->flags & PT_TX_ABORT)
			add_string(text, "kind", "abort");
		else
			add_string(text, "kind", event->flags & PT_IN_TX ? "begin" : "commit");
		break;
	case PT_EVENT_PSB:
		add_number(text, "offset", event->payload);
		break;
	case PT_EVENT_CBR:
		add_number(text, "ratio", (u8)event->payload);
		break;
	case PT_EVENT_IFLAG:
		add_truth(text, "enabled", event->payload);
		break;
	case PT_EVENT_EXSTOP:
		break;
	default:
		add_key(text, "", "payload");
		add_hex(text, NULL, (struct spot){ .address = event->payload });
	}
}

void json_event(struct buffer *text, const struct slice *slice)
{
	const struct pt_event *event = slice->event;
	struct spot spot = spot_at(slice->view, event->ip);
	const char *type = event_names[event->type];

	if (event->type == PT_EVENT_SAMPLE) {
		json_instruction(text, NULL, spot, event->payload);
		return;
	}
	if (event->type == PT_EVENT_ERROR) {
		bool gap = pt_error_is_gap(event->payload);

		type = gap ? "gap" : "error";
	}
	add_string(text, "type", type);
	add_details(text, event);
	add_place(text, NULL, "", spot);
	end_line(text);
}

void json_sample(struct buffer *text, struct trace_formats *tracepoints, const struct slice *slice,
		 const struct sample *sample)
{
	const struct event *event = slice->record->event;

	add_string(text, "type", "sample");
	if (event->name)
		add_string(text, "event", event->name);
	add_number(text, "period", sample->period);
	add_place(text, NULL, "", spot_at(slice->view, sample->ip));
	if (event->attr.type == PERF_TYPE_TRACEPOINT) {
		struct buffer fields = {};

		tracepoint_print(tracepoints, &fields, slice->record);
		add_string(text, "trace", text_terminated(&fields));
		text->failed |= fields.failed;
		buffer_free(&fields);
	}
	end_line(text);
}

void json_header(struct buffer *text, const struct recording *recording)
{
	text_string(text, "{\"type\":\"header\"");
	add_string(text, "schema", "ptcap-events");
	add_number(text, "version", JSON_SCHEMA_VERSION);
	add_string(text, "input", recording->name);
	add_truth(text, "timed", !recording->timeless);
	end_line(text);
}

void json_summary(struct buffer *text, const struct totals *totals)
{
	text_string(text, "{\"type\":\"summary\"");
	add_number(text, "trace_bytes", totals->trace_bytes);
	add_number(text, "skipped_bytes", totals->skipped_bytes);
	add_number(text, "instructions", totals->instructions);
	add_number(text, "branches", totals->branches);
	add_number(text, "errors", totals->errors);
	add_number(text, "gaps", totals->gaps);
	end_line(text);
}
