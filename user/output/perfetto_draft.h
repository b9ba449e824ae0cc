/* SPDX-License-Identifier: MIT */
/*
 * A part of a timeline. The beginnings and ends of slices are nearly all of it, so they are only
 * noted while the stacks are followed, and encoded later on any thread.
 */
#ifndef PTCAP_OUTPUT_PERFETTO_DRAFT_H
#define PTCAP_OUTPUT_PERFETTO_DRAFT_H

#include "output/protobuf.h"

/* Field numbers, by message. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_TRACK = 60,

	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_ID = 10,
	EVENT_TRACK = 11,
	EVENT_NAME = 23,

	ANNOTATION_BOOL = 2,
	ANNOTATION_UINT = 3,
	ANNOTATION_STRING = 6,
	ANNOTATION_POINTER = 7,
	ANNOTATION_NAME = 10,

	INTERNED_EVENT_NAME = 2,
	NAME_ID = 1,
	NAME_TEXT = 2,

	TRACK_ID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,

	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
};

enum {
	SLICE_BEGIN = 1,
	SLICE_END = 2,
	INSTANT = 3,
};

#define SEQUENCE 1
#define STATE_CLEARED 1
#define STATE_NEEDED 2

struct boundary {
	u64 time;
	u32 track;
	u32 name;     /* the bytes of its number's varint; 0 at a slice's end */
	size_t after; /* so many bytes of the other packets */
};

typedef ARRAY(struct boundary) boundary_list;

struct draft {
	boundary_list boundaries;
	struct buffer others;
	struct buffer packets; /* all of them, once encoded */
};

/* Moves the boundaries and the other packets into draft->packets. */
void draft_encode(struct draft *draft);
void draft_free(struct draft *draft);

#endif
