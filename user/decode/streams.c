// SPDX-License-Identifier: MIT
#include "decode/streams.h"

#include "pt/sync.h"

#define PADDING 8

/* The offsets at which a ring lost data, until its trace has passed them. */
struct losses {
	struct loss {
		u64 offset;
		struct loss *next;
	} * first, *last;
};

struct full_stream {
	struct stream stream;
	u64 size;     /* so far, with padding */
	u64 ring_end; /* likewise, in the ring's terms */
	/* All of the last piece, which the next snapshot may overlap. */
	struct bytes last;
	void *retired; /* its memory, if it has been released */
};

static struct losses *losses_of(struct streams *streams, s32 cpu, s32 tid, bool create)
{
	u64 owner = streams->recording->per_cpu ? (u32)cpu : (u32)tid;
	struct losses *losses = trie_get(streams->by_owner, owner);

	if (losses || !create)
		return losses;
	losses = arena_alloc(&streams->arena, sizeof(*losses));
	streams->by_owner = trie_put(&streams->arena, streams->by_owner, owner, losses);
	return losses;
}

void streams_note_loss(struct streams *streams, s32 cpu, s32 tid, u64 offset)
{
	struct losses *losses = losses_of(streams, cpu, tid, true);
	struct loss *loss = arena_new(&streams->arena, (struct loss){ offset, NULL });

	if (!losses || !loss)
		return;
	*(losses->first ? &losses->last->next : &losses->first) = loss;
	losses->last = loss;
}

static bool passes_loss(struct streams *streams, const struct stream *stream, u64 offset)
{
	struct losses *losses = losses_of(streams, stream->cpu, stream->tid, false);
	bool lost = false;

	while (losses && losses->first && losses->first->offset <= offset) {
		losses->first = losses->first->next;
		lost = true;
	}
	return lost;
}

static struct full_stream *stream_of(struct streams *streams, struct ring_id ring)
{
	struct full_stream *full = trie_get(streams->by_queue, ring.queue);
	struct recording *recording = streams->recording;

	if (full)
		return full;
	full = arena_new(&streams->arena,
			 (struct full_stream){ .stream = {
						       .index = recording->streams.nr,
						       .queue = ring.queue,
						       .cpu = ring.cpu,
						       .tid = ring.tid,
					       } });
	streams->by_queue = trie_put(&streams->arena, streams->by_queue, ring.queue, full);
	return !streams->arena.failed && array_push(&recording->streams, &full->stream) ? full :
											  NULL;
}

static void drop_padding(struct stream *stream, size_t size)
{
	struct piece *last = stream->pieces.nr ? &stream->pieces.at[stream->pieces.nr - 1] : NULL;

	if (last && last->size > size)
		last->size -= size;
}

static void join_snapshot(struct full_stream *full, struct piece *piece)
{
	size_t kept = full->last.size;
	size_t skip = pt_snapshot_overlap(full->last.data, &kept, piece->data, piece->size,
					  &piece->continues);

	drop_padding(&full->stream, full->last.size - kept);
	piece->data += skip;
	piece->size -= skip;
}

int streams_add(struct streams *streams, struct ring_id ring, struct piece piece, struct error *err)
{
	const struct recording *recording = streams->recording;
	struct bytes whole = { piece.data, piece.size };
	struct full_stream *full = NULL;
	u64 offset = piece.offset;

	if (recording->streams.nr == MAX_STREAMS && !trie_get(streams->by_queue, ring.queue)) {
		free(piece.memory);
		return failure(err, E2BIG, "%s has more than %d streams of trace", recording->name,
			       MAX_STREAMS);
	}
	full = stream_of(streams, ring);
	if (!full || !array_reserve(&full->stream.pieces, 1)) {
		free(piece.memory);
		return no_memory(err);
	}

	if (recording_is_partial(recording)) {
		if (full->last.data && piece.size)
			join_snapshot(full, &piece);
	} else if (piece.size) {
		piece.continues = !passes_loss(streams, &full->stream, offset) && full->size &&
				  offset <= full->ring_end;
		if (piece.continues && full->ring_end - offset < PADDING)
			drop_padding(&full->stream, full->ring_end - offset);
	}
	if (!piece.size) {
		free(piece.memory);
		return 0;
	}
	piece.offset = full->size;
	full->size += piece.size;
	full->ring_end = offset + whole.size;
	full->last = whole;
	free(full->retired);
	full->retired = NULL;
	full->stream.pieces.at[full->stream.pieces.nr++] = piece;
	return 0;
}

void stream_release_pieces(struct stream *stream, size_t count)
{
	struct piece *pieces = stream->pieces.at;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		if (i + 1 == stream->pieces.nr)
			((struct full_stream *)stream)->retired = pieces[i].memory;
		else
			free(pieces[i].memory);
	}
	stream->pieces.nr -= count;
	memmove(pieces, pieces + count, stream->pieces.nr * sizeof(*pieces));
}

static int compare_queues(const void *a, const void *b)
{
	const struct stream *const *left = a, *const *right = b;

	return COMPARE((*left)->queue, (*right)->queue);
}

void streams_sort(struct streams *streams)
{
	struct recording *recording = streams->recording;

	if (recording->streams.nr)
		qsort(recording->streams.at, recording->streams.nr, sizeof(struct stream *),
		      compare_queues);
	for (size_t i = 0; i < recording->streams.nr; i++)
		recording->streams.at[i]->index = i;
}

void streams_free(struct streams *streams)
{
	struct recording *recording = streams->recording;

	for (size_t i = 0; i < recording->streams.nr; i++) {
		struct stream *stream = recording->streams.at[i];

		stream_release_pieces(stream, stream->pieces.nr);
		free(((struct full_stream *)stream)->retired);
		free(stream->pieces.at);
	}
	free(recording->streams.at);
	arena_free(&streams->arena);
}
