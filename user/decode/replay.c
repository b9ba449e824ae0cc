// SPDX-License-Identifier: MIT
#include "decode/replay.h"

#include <inttypes.h>

#include "base/size.h"
#include "decode/error_text.h"
#include "pt/sync.h"

#define INDENT "            "

struct replay *replay_new(const struct pt_rules *rules)
{
	struct replay *replay = calloc(1, sizeof(*replay));

	if (!replay)
		return NULL;
	replay->rules = *rules;
	replay->rules.edges = PT_ANY_EDGE;
	replay->rules.sieve = NULL;
	replay->rules.odd_edges = 0;
	replay->rules.events = 1U << PT_EVENT_ERROR | (rules->events & 1U << PT_EVENT_PTWRITE);
	replay->rules.counts_only = replay->rules.instruction_times = replay->rules.ticks = false;
	if (!pt_code_init(&replay->code, &replay->rules))
		return replay;
	replay_free(replay);
	return NULL;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	pt_code_free(&replay->code);
	pt_flow_free(&replay->chunk.pt.flow);
	free(replay->packets.at);
	free(replay);
}

static void take_chunk(struct replay *replay, const struct chunk *chunk, bool history)
{
	struct pt_chunk *pt = &replay->chunk.pt;
	struct pt_flow flow = pt->flow;
	struct pt_psb psb;

	replay->chunk = *chunk;
	pt->flow = flow;
	pt->timed = !chunk->recording->timeless;
	if (!history)
		return;
	pt->data -= pt->history;
	pt->offset -= pt->history;
	pt->readable += pt->history;
	pt->size = pt->history;
	pt->history = 0;
	psb = pt_read_psb(pt->data, pt->readable, 0);
	if (psb.has_tsc && pt->timed)
		pt->tsc = pt_full_tsc(psb.tsc, pt->tsc);
}

static bool add_packet(struct replay *replay, struct replayed packet)
{
	const struct pt_walker *w = &replay->walker;

	packet.edges = w->flow->edges.nr;
	packet.events = w->flow->events.nr;
	packet.reason = w->reason;
	return array_push(&replay->packets, packet);
}

static bool step(struct replay *replay, size_t offset, u8 item_size)
{
	struct pt_window *window = &replay->window;
	struct pt_cursor cursor = pt_window_cursor(window);
	const u8 *data = replay->chunk.pt.data;
	struct replayed packet = {
		.offset = offset,
		.size = replay->scanner.offset - offset,
		.item_size = item_size,
		.has_time = window->nr_times,
		.tsc = window->times[0].tsc,
		.space = replay->walker.space,
	};
	struct replayed *last =
		replay->packets.nr ? &replay->packets.at[replay->packets.nr - 1] : NULL;

	if (!data[offset] && last && !data[last->offset]) {
		last->size += packet.size;
		return true;
	}
	while (*cursor.token != PT_TOKEN_END) {
		if (*cursor.token & 1 && *cursor.token & PT_TOKEN_COMPRESSION) {
			packet.has_ip = true;
			packet.ip = *cursor.ip;
		}
		pt_walker_take(&replay->walker, &cursor);
	}
	return add_packet(replay, packet);
}

bool replay_run(struct replay *replay, const struct chunk *chunk, bool history)
{
	struct pt_walker *w = &replay->walker;
	struct pt_scanner *scanner = &replay->scanner;

	take_chunk(replay, chunk, history);
	replay->packets.nr = 0;
	pt_walker_start(w, &replay->code, &replay->caches, &replay->chunk.pt);
	pt_walker_start_scan(w, scanner, &replay->window);
	for (;;) {
		size_t offset = scanner->offset;
		u8 item_size = scanner->item_size;

		if (!pt_scan_packet(scanner, &replay->window))
			break;
		if (!step(replay, offset, item_size))
			return false;
	}
	pt_walker_finish(w);
	return add_packet(replay, (struct replayed){ .offset = replay->chunk.pt.size,
						     .space = w->space }) &&
	       !replay->chunk.pt.failed;
}

static void packet_line(const struct replay *replay, const struct replayed *replayed,
			struct buffer *text)
{
	const struct pt_chunk *chunk = &replay->chunk.pt;
	const u8 *data = chunk->data + replayed->offset;
	char words[PT_PACKET_TEXT_MAX];
	u8 item_size = replayed->item_size;
	struct pt_packet packet;
	size_t start;

	if (!replayed->size ||
	    !pt_packet_parse(data, chunk->readable - replayed->offset, &item_size, &packet))
		return;
	text_printf(text, "  %08" PRIx64 ":", chunk->offset + replayed->offset);
	start = text->nr;
	for (size_t i = 0; i < MIN(packet.size, 9); i++)
		text_printf(text, " %02x", data[i]);
	text_left(text, start, 3 * 9 + 2);
	buffer_add(text, words, pt_packet_text(&packet, words));

	if (packet.type == PT_PACKET_PAD && replayed->size > 1)
		text_printf(text, " (%" PRIu32 ")", replayed->size);
	if (replayed->has_ip)
		text_printf(text, " = %#" PRIx64, replayed->ip);
	if (replayed->has_time) {
		u64 time = recording_time(replay->chunk.recording, replayed->tsc);

		text_printf(text, ", time %llu.%09llu", time / NSEC_PER_SEC, time % NSEC_PER_SEC);
	}
	text_char(text, '\n');
}

static void add_place(struct buffer *text, const struct space *space, struct location at)
{
	struct place place = place_of(at);

	text_hex(text, space_address(space, at), 0);
	if (place.symbol) {
		text_char(text, ' ');
		text_escaped(text, place_name(&place));
		text_printf(text, "+0x%" PRIx64, place.offset);
	} else if (place.image) {
		text_string(text, " in ");
		text_escaped(text, place.dso_short);
	}
}

static const char *edge_kind(const struct pt_edge *edge)
{
	static const struct {
		u16 flag;
		const char *name;
	} kinds[] = {
		{ PT_TX_ABORT, "abort" }, { PT_ASYNC, "interrupt" }, { PT_SYSCALLRET, "system" },
		{ PT_CALL, "call" },	  { PT_RETURN, "return" },   { PT_CONDITIONAL, "taken" },
		{ PT_BRANCH, "jump" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (edge->flags & kinds[i].flag)
			return kinds[i].name;
	}
	return edge->conditional ? "not taken" : "no branch";
}

static void edge_line(struct buffer *text, const struct space *space, const struct pt_edge *edge)
{
	text_string(text, INDENT);
	if (edge->flags & PT_TRACE_BEGIN) {
		text_string(text, "trace begins at ");
		add_place(text, space, edge->to);
	} else {
		add_place(text, space, pt_edge_block(edge).start);
		text_printf(text, ": %u instruction%s, %s at %" PRIx64, edge->instructions,
			    edge->instructions == 1 ? "" : "s", edge_kind(edge),
			    space_address(space, edge->from));
		if (edge->flags & PT_BRANCH && (edge->to.region || edge->to.offset))
			text_printf(text, " to %" PRIx64, space_address(space, edge->to));
	}
	text_string(text, edge->flags & PT_TRACE_END ? "; trace ends\n" : "\n");
}

static void error_text(struct buffer *text, const struct replayed *packet,
		       const struct pt_event *event)
{
	text_printf(text, "ERROR: %s at %#" PRIx64 ": ", pt_error_message(event->payload),
		    event->ip);
	if (event->payload == PT_ERROR_NO_CODE)
		text_escaped(text, view_explain(view_of(packet->space), event->ip).text);
	else
		text_string(text, packet->reason);
	text_char(text, '\n');
}

void replay_text(const struct replay *replay, size_t index, struct buffer *text)
{
	const struct replayed *packet = &replay->packets.at[index];
	const struct pt_flow *flow = &replay->chunk.pt.flow;
	u32 edge = index ? packet[-1].edges : 0;

	packet_line(replay, packet, text);
	for (u32 i = index ? packet[-1].events : 0; i <= packet->events; i++) {
		const struct pt_event *event = i < packet->events ? &flow->events.at[i] : NULL;

		for (; edge < (event ? flow->marks.at[event->mark].edge : packet->edges); edge++)
			edge_line(text, packet->space, &replay->code.edges[flow->edges.at[edge]]);
		if (event && event->type == PT_EVENT_ERROR)
			error_text(text, packet, event);
	}
}
