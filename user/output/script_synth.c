// SPDX-License-Identifier: MIT
/* The details of the events that only Intel PT has. */
#include <inttypes.h>

#include "output/script_line.h"
#include "pt/packet.h"

#define SYNTH_WIDTH 34
#define BUS_KHZ 100000

static const char *const control_events[] = {
	[1] = "INTR", "IRET",	 "SMI",	   "RSM",	  "SIPI",
	"INIT",	      "VMENTRY", "VMEXIT", "VMEXIT_INTR", "SHUTDOWN",
};

static const char *const event_data[] = { "PFA", "VMXQ", "VMXR" };

static u32 bits(u64 value, int first, int count)
{
	return value >> first & ((1U << count) - 1);
}

/* A payload that reads as a short string is shown as one too. */
static void print_ptwrite(struct buffer *text, const struct pt_event *event)
{
	char word[sizeof(u64) + 1] = "";
	u64 rest = event->payload;

	for (int i = 0; (u8)rest >= ' ' && (u8)rest <= '~'; rest >>= 8)
		word[i++] = (char)rest;
	text_printf(text, " IP: %d payload: %#" PRIx64 " %s ", event->has_ip, event->payload,
		    rest ? "" : word);
}

static void print_cbr(struct buffer *text, const struct recording *recording, u32 ratio)
{
	u64 tsc_hz = recording_tsc(recording, recording->clock.zero + NSEC_PER_SEC);
	u32 nominal = recording->config.max_non_turbo_ratio;
	u32 bus_khz = BUS_KHZ;

	if (!recording->raw && !nominal)
		nominal = (tsc_hz / 1000 + BUS_KHZ / 2) / BUS_KHZ;
	if (!recording->raw && nominal)
		bus_khz = tsc_hz / nominal / 1000;
	text_printf(text, " cbr: %2u freq: %4u MHz ", ratio, (ratio * bus_khz + 500) / 1000);
	if (nominal)
		text_printf(text, "(%3u%%) ", (1000 * ratio / nominal + 5) / 10);
}

/* The event's data packets come first in the trace, and last in the text. */
static void print_event_trace(struct buffer *text, const struct pt_flow *flow,
			      const struct pt_event *event)
{
	struct pt_packet packet = {};
	struct buffer data = {};
	u8 item_size = 0;

	for (size_t at = event->payload; packet.type != PT_PACKET_CFE; at += packet.size) {
		if (at >= flow->size ||
		    !pt_packet_parse(flow->data + at, flow->size - at, &item_size, &packet))
			break;
		if (packet.type != PT_PACKET_EVD)
			continue;
		if (packet.detail < ARRAY_SIZE(event_data))
			text_printf(&data, " %s", event_data[packet.detail]);
		else
			text_printf(&data, " EVD_%u", packet.detail);
		text_printf(&data, ": %#" PRIx64, packet.payload);
	}
	if (packet.detail && packet.detail < ARRAY_SIZE(control_events))
		text_printf(text, " cfe: %s", control_events[packet.detail]);
	else
		text_printf(text, " cfe: %u", packet.detail);
	text_printf(text, " IP: %d vector: %u%s", event->has_ip, (u8)packet.payload,
		    text_terminated(&data));
	text->failed |= data.failed;
	buffer_free(&data);
}

void print_synth(struct printer *printer, const struct line *line)
{
	const struct pt_event *event = line->slice->event;
	struct buffer *text = printer->text;
	u64 payload = line->payload;
	size_t start = text->nr;

	switch (line->style - printer->styles->made) {
	case MADE_PTWRITE:
		print_ptwrite(text, event);
		break;
	case MADE_PSB:
		text_string(text, payload ? " psb offs: 0x" : " psb offs: ");
		text_hex(text, payload, 0);
		break;
	case MADE_CBR:
		print_cbr(text, printer->styles->recording, (u8)payload);
		break;
	case MADE_MWAIT:
		text_printf(text, " hints: %#x extensions: %#x ", bits(payload, 0, 8),
			    bits(payload, 32, 2));
		break;
	case MADE_PWRE:
		text_printf(text, " hw: %u cstate: %u sub-cstate: %u ", bits(payload, 7, 1),
			    bits(payload, 12, 4), bits(payload, 8, 4));
		break;
	case MADE_EXSTOP:
		text_printf(text, " IP: %d ", event->has_ip);
		break;
	case MADE_PWRX:
		text_printf(text, " deepest cstate: %u last cstate: %u wake reason: %#x ",
			    bits(payload, 0, 4), bits(payload, 4, 4), bits(payload, 8, 4));
		break;
	case MADE_IFLAG:
		text_printf(text, " IFLAG: %d->%d %s branch", !payload, !!payload,
			    event->flags & PT_BRANCH ? "via" : "non");
		break;
	case MADE_EVT:
		print_event_trace(text, line->slice->flow, event);
		break;
	default:
		return;
	}
	text_left(text, start, SYNTH_WIDTH);
}
