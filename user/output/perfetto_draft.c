// SPDX-License-Identifier: MIT
#include "output/perfetto_draft.h"

#define MAX_SLICE_PACKET 64

/* A field's bytes, which are copied whole whatever their size. */
struct field {
	u8 bytes[16];
	size_t size;
};

static struct field number_field(u32 number, u64 value)
{
	struct field field = { { PROTO_NUMBER(number) }, 0 };

	field.size = proto_store(field.bytes + 1, value) - field.bytes;
	return field;
}

/* With no branch, since names differ in length and ends have none. Returns the end. */
static inline u8 *store_name(u8 *to, u32 name)
{
	size_t size = 2 + (31 ^ __builtin_clz(name | 1)) / 8;

	*to = PROTO_NUMBER(EVENT_NAME_ID);
	memcpy(to + 1, &name, sizeof(name));
	return to + (size & -(size_t) !!name);
}

/* Each length is a byte. Returns the end. */
static inline u8 *store_boundary(u8 *packet, const struct field *track, const struct field *time,
				 u32 name)
{
	const u8 head[] = { PROTO_BYTES(TRACE_PACKET), 0, PROTO_NUMBER(PACKET_SEQUENCE), SEQUENCE,
			    PROTO_BYTES(PACKET_EVENT), 0, PROTO_NUMBER(EVENT_TYPE),	 0 };
	const u8 flags[] = { PROTO_NUMBER(PACKET_FLAGS), STATE_NEEDED };
	u8 *at = packet + sizeof(head);

	memcpy(packet, head, sizeof(head));
	at[-1] = name ? SLICE_BEGIN : SLICE_END;
	memcpy(at, track->bytes, sizeof(track->bytes));
	at = store_name(at + track->size, name);
	packet[5] = at - packet - 6;
	memcpy(at, flags, sizeof(flags));
	at += sizeof(flags) * !!name;
	memcpy(at, time->bytes, sizeof(time->bytes));
	at += time->size;
	packet[1] = at - packet - 2;
	return at;
}

/* Takes those that share the first one's track and place among the others. Returns the next. */
static const struct boundary *encode_run(struct buffer *packets, const struct boundary *at,
					 const struct boundary *end)
{
	struct boundary first = *at;
	struct field track = number_field(EVENT_TRACK, first.track);
	struct field time = number_field(PACKET_TIMESTAMP, first.time);
	u8 *out;

	if (!buffer_reserve(packets, (end - at) * MAX_SLICE_PACKET))
		return end;
	out = packets->at + packets->nr;
	for (; at < end && at->track == first.track && at->after == first.after; at++) {
		if (unlikely(at->time != first.time))
			time = number_field(PACKET_TIMESTAMP, first.time = at->time);
		out = store_boundary(out, &track, &time, at->name);
	}
	packets->nr = out - packets->at;
	return at;
}

void draft_encode(struct draft *draft)
{
	const struct boundary *boundaries = draft->boundaries.at;
	size_t count = draft->boundaries.nr, copied = 0;

	for (size_t i = 0;;
	     i = encode_run(&draft->packets, boundaries + i, boundaries + count) - boundaries) {
		size_t after = i < count ? boundaries[i].after : draft->others.nr;

		if (after > copied)
			buffer_add(&draft->packets, draft->others.at + copied, after - copied);
		copied = after;
		if (i == count)
			break;
	}
	draft->packets.failed |= draft->others.failed;
	draft->boundaries.nr = draft->others.nr = 0;
}

void draft_free(struct draft *draft)
{
	free(draft->boundaries.at);
	buffer_free(&draft->others);
	buffer_free(&draft->packets);
}
