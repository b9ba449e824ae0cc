// SPDX-License-Identifier: MIT
#include "decode/chunk.h"

#include "pt/sync.h"

/* The walker reads on past a chunk's end: the next PSB+, and a few packets after it. */
#define LOOKAHEAD 512
#define MAX_MAPPINGS_AHEAD 256
#define COPY_STEP 8192

/* The stream's bytes from the cutter on, as far as they have been needed. */
struct span {
	const u8 *data;
	size_t size;
	size_t piece, offset; /* where the bytes after them are */
	struct buffer *copy;
};

static const struct piece *piece_at(const struct cutter *cutter, size_t index)
{
	return index < cutter->stream->pieces.nr ? &cutter->stream->pieces.at[index] : NULL;
}

static struct span open_span(const struct cutter *cutter, struct buffer *copy)
{
	const struct piece *piece = piece_at(cutter, cutter->piece);

	copy->nr = 0;
	return (struct span){ piece->data + cutter->offset, piece->size - cutter->offset,
			      cutter->piece + 1, 0, copy };
}

/* False where the stream ends or does not continue. */
static bool extend(const struct cutter *cutter, struct span *span)
{
	const struct piece *piece = piece_at(cutter, span->piece);
	size_t size;

	if (!piece || !piece->continues)
		return false;
	if (!span->copy->nr)
		buffer_add(span->copy, span->data, span->size);
	size = MIN(piece->size - span->offset, COPY_STEP);
	buffer_add(span->copy, piece->data + span->offset, size);
	if (span->copy->failed)
		return false;

	span->data = span->copy->at;
	span->size = span->copy->nr;
	span->offset += size;
	if (span->offset == piece->size) {
		span->piece++;
		span->offset = 0;
	}
	return true;
}

/* The first PSB at or after @from, with its look-ahead in the span; else the span's size. */
static size_t find_psb(const struct cutter *cutter, struct span *span, size_t from, bool *at_end)
{
	for (;;) {
		size_t size = span->size;
		size_t psb = from < size ? pt_next_psb(span->data, size, from) : size;

		*at_end = psb + LOOKAHEAD > size && !extend(cutter, span);
		if (psb + LOOKAHEAD <= size || *at_end)
			return psb;
		/* A PSB may have been cut in two. */
		if (psb > from + PT_PSB_SIZE)
			from = psb - PT_PSB_SIZE;
	}
}

static void advance(struct cutter *cutter, size_t bytes)
{
	const struct piece *piece;

	cutter->offset += bytes;
	while ((piece = piece_at(cutter, cutter->piece)) && cutter->offset >= piece->size &&
	       (cutter->offset > piece->size || !cutter->synced)) {
		cutter->offset -= piece->size;
		cutter->piece++;
	}
}

/* Can a pipe still add to the span? */
static bool may_grow(const struct cutter *cutter, const struct span *span)
{
	return !cutter->recording->ended && !piece_at(cutter, span->piece);
}

static bool synchronise(struct cutter *cutter, struct buffer *copy)
{
	while (!cutter->synced && piece_at(cutter, cutter->piece) && !copy->failed) {
		struct span span = open_span(cutter, copy);
		bool at_end;
		size_t psb = find_psb(cutter, &span, 0, &at_end);

		if (psb == span.size && may_grow(cutter, &span))
			break;
		cutter->synced = psb < span.size;
		cutter->skipped += psb;
		cutter->lead = 0;
		cutter->stretch++;
		advance(cutter, psb);
	}
	return cutter->synced;
}

static const struct space *space_at(const struct pt_chunk *pt, u64 tsc, u64 *until)
{
	const struct chunk *chunk = container_of(pt, struct chunk, pt);
	const struct task *task = chunk->task;
	u64 task_until = TSC_NEVER;
	const struct view *view;

	if (chunk->recording->timeless)
		tsc = pt->tsc;
	if (!task)
		task = recording_current(chunk->recording, chunk->stream, tsc, &task_until);
	view = recording_task_view(chunk->recording, task, tsc, until);
	*until = chunk->recording->timeless ? TSC_NEVER : MIN(*until, task_until);
	return &view->space;
}

static u64 mapped_later(const struct pt_chunk *pt, u64 tsc, u64 address)
{
	const struct chunk *chunk = container_of(pt, struct chunk, pt);
	u64 switched, until;
	const struct task *task =
		recording_current(chunk->recording, chunk->stream, tsc, &switched);

	for (int i = 0; i < MAX_MAPPINGS_AHEAD && tsc < MIN(switched, chunk->end_tsc);
	     i++, tsc = until) {
		if (view_locate(recording_task_view(chunk->recording, task, tsc, &until), address)
			    .region)
			return i ? tsc : 0;
	}
	return 0;
}

bool chunk_is_steady(const struct chunk *chunk)
{
	u64 until;

	space_at(&chunk->pt, chunk->pt.tsc, &until);
	return until == TSC_NEVER || until > chunk->end_tsc;
}

static u64 psb_tsc(const struct span *span, size_t offset, u64 reference, u64 otherwise)
{
	struct pt_psb psb = pt_read_psb(span->data, span->size, offset);

	return psb.has_tsc ? pt_full_tsc(psb.tsc, reference) : otherwise;
}

static void describe(struct chunk *chunk, const struct cutter *cutter, const struct span *span,
		     size_t end)
{
	const struct piece *piece = piece_at(cutter, cutter->piece);
	size_t lead = cutter->lead;

	chunk->recording = cutter->recording;
	chunk->stream = cutter->stream;
	chunk->task = piece->task;
	chunk->time = piece->time;
	chunk->stretch = cutter->stretch;
	chunk->first = cutter->stretch != cutter->last_stretch;
	chunk->borrowed = false;
	chunk->pt.data = span->data + lead;
	chunk->pt.size = end - lead;
	chunk->pt.readable = MIN(span->size, end + LOOKAHEAD) - lead;
	chunk->pt.history = lead;
	chunk->pt.offset = piece->offset + cutter->offset + lead;
	chunk->pt.space_at = space_at;
	chunk->pt.mapped_later = piece->task || cutter->recording->timeless ? NULL : mapped_later;
	chunk->pt.tsc = chunk->end_tsc = piece->reference;
	if (cutter->recording->timeless)
		return;
	chunk->pt.tsc = psb_tsc(span, lead, piece->reference, cutter->tsc);
	chunk->end_tsc =
		end < span->size ? psb_tsc(span, end, piece->reference, TSC_NEVER) : TSC_NEVER;
}

static bool find_seams(struct chunk *chunk, const struct cutter *cutter, size_t end)
{
	size_t at = piece_at(cutter, cutter->piece)->size - cutter->offset;
	const struct piece *piece;

	chunk->seams.nr = 0;
	for (size_t i = cutter->piece + 1; at < end && (piece = piece_at(cutter, i)); i++) {
		size_t start = MAX(at, cutter->lead);

		if (!array_push(&chunk->seams,
				(struct seam){ start - cutter->lead, piece->offset + start - at }))
			return false;
		at += piece->size;
	}
	return true;
}

u64 chunk_offset(const struct chunk *chunk, size_t at)
{
	for (size_t i = chunk->seams.nr; i--;) {
		if (chunk->seams.at[i].at <= at)
			return chunk->seams.at[i].offset + at - chunk->seams.at[i].at;
	}
	return chunk->pt.offset + at;
}

int cutter_next(struct cutter *cutter, struct chunk *chunk)
{
	const struct recording *recording = cutter->recording;
	size_t end, kept;
	struct span span;
	bool at_end;

	if (!synchronise(cutter, &chunk->copy))
		return chunk->copy.failed ? -ENOMEM : 0;
	span = open_span(cutter, &chunk->copy);
	end = find_psb(cutter, &span, cutter->lead + cutter->min_size, &at_end);
	if (chunk->copy.failed || !find_seams(chunk, cutter, end))
		return -ENOMEM;

	describe(chunk, cutter, &span, end);
	chunk->pt.open = at_end && may_grow(cutter, &span);
	if (!recording->ended &&
	    (chunk->end_tsc == TSC_NEVER ? piece_at(cutter, span.piece - 1)->reference :
					   chunk->end_tsc) >= recording->horizon)
		chunk->pt.open = true;
	if (chunk->pt.open)
		return 1;

	cutter->tsc = chunk->pt.tsc;
	cutter->last_stretch = cutter->stretch;
	cutter->synced = end < span.size;
	kept = end;
	if (cutter->synced && cutter->history) {
		kept = end > cutter->history ?
			       pt_previous_psb(span.data, span.size, end - cutter->history + 1) :
			       0;
		kept = kept < end ? kept : 0;
	}
	cutter->lead = end - kept;
	advance(cutter, kept);
	return 1;
}

void chunk_free(struct chunk *chunk)
{
	if (!chunk)
		return;
	pt_flow_free(&chunk->pt.flow);
	buffer_free(&chunk->copy);
	free(chunk->seams.at);
	free(chunk);
}
