/* SPDX-License-Identifier: MIT */
/* Walks trace again, a packet at a time, and tells what each packet led to. */
#ifndef PTCAP_DECODE_REPLAY_H
#define PTCAP_DECODE_REPLAY_H

#include "base/text.h"
#include "decode/chunk.h"
#include "pt/walker.h"

/* One packet, and where its results end in the flow. */
struct replayed {
	u32 offset, size; /* in the replayed data; a run of PADs counts as one */
	u32 edges, events;
	u8 item_size; /* as pt_packet_parse() needs it */
	bool has_ip, has_time;
	u64 ip, tsc;
	const struct space *space;
	const char *reason; /* for its last error */
};

struct replay {
	struct pt_rules rules;
	struct pt_code code;
	struct chunk chunk;
	ARRAY(struct replayed) packets; /* closed by one of no size, for the end of the chunk */
	struct pt_walker walker;
	struct pt_scanner scanner;
	struct pt_window window;
	struct pt_caches caches;
};

/* NULL when memory is out. */
struct replay *replay_new(const struct pt_rules *rules);
void replay_free(struct replay *replay);

/* Replays @chunk or, with @history, the bytes kept before it. False when memory is out. */
bool replay_run(struct replay *replay, const struct chunk *chunk, bool history);

/* The lines for packet number @index. */
void replay_text(const struct replay *replay, size_t index, struct buffer *text);

#endif
