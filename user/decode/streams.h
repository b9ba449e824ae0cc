/* SPDX-License-Identifier: MIT */
/* Sorts trace into streams, and works out where each is unbroken. */
#ifndef PTCAP_DECODE_STREAMS_H
#define PTCAP_DECODE_STREAMS_H

#include "base/trie.h"
#include "decode/recording.h"

#define MAX_STREAMS 65536

struct streams {
	struct recording *recording;
	struct arena arena;
	const struct trie *by_queue, *by_owner;
};

/* Which ring some trace came from. */
struct ring_id {
	u32 queue;
	s32 cpu, tid;
};

/* Adds @piece, whose offset is the one in its ring, and takes over its memory. */
int streams_add(struct streams *streams, struct ring_id ring, struct piece piece,
		struct error *err);

/* The ring of this CPU, or else of this thread, lost what came after @offset. */
void streams_note_loss(struct streams *streams, s32 cpu, s32 tid, u64 offset);

/* Puts the streams in the order of their queues. */
void streams_sort(struct streams *streams);
void streams_free(struct streams *streams);

#endif
