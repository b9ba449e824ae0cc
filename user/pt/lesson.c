// SPDX-License-Identifier: MIT
#include "pt/lesson.h"

static const struct space *space_at(const struct pt_chunk *own, u64 tsc, u64 *until)
{
	const struct pt_chunk *chunk = container_of(own, struct pt_lesson, own)->chunk;

	return chunk->space_at(chunk, tsc, until);
}

static void teach(struct pt_walker *w, u8 token, u64 ip)
{
	pt_walker_take(w, &(struct pt_cursor){ .token = &token, .ip = &ip });
}

/* Leaves the walker as the token that opens a hop does. */
static void open_hop(struct pt_lesson *lesson, u8 opener, u64 ip)
{
	struct pt_walker *w = &lesson->walker;

	pt_walker_start(w, lesson->code, &lesson->caches, &lesson->own);
	w->next_mode = opener >> 5;
	if ((opener & PT_TOKEN_TYPE) != PT_TOKEN_PGD)
		teach(w, PT_TOKEN_WHOLE(PT_TOKEN_PGE), ip);
	if ((opener & PT_TOKEN_TYPE) == PT_TOKEN_FUP)
		teach(w, PT_TOKEN_WHOLE(PT_TOKEN_FUP), ip);
	w->flow->edges.nr = 0;
}

/* Is the walker as open_hop() would leave it? */
static bool is_opened_by(const struct pt_walker *w, u8 token, u64 ip)
{
	switch (token & PT_TOKEN_TYPE) {
	case PT_TOKEN_PGD:
		return w->state == PT_OFF;
	case PT_TOKEN_FUP:
		return w->state == PT_INTERRUPTED && w->address == ip;
	case PT_TOKEN_END:
		return !w->nr_held;
	default:
		return pt_walker_plain(w) && pt_walker_address(w) == ip;
	}
}

bool pt_lesson_take(struct pt_lesson *lesson, struct pt_hop_key *key)
{
	struct pt_walker *w = &lesson->walker;
	u8 token = key->tokens;

	lesson->own.space_at = space_at;
	open_hop(lesson, token, key->ips[0]);
	for (u64 rest = key->tokens >> 8; rest; rest >>= 8) {
		token = rest;
		if (token != PT_TOKEN_END)
			teach(w, token, key->ips[1]);
	}
	if (!pt_hop_is_closed(key->tokens)) {
		token = PT_TOKEN_TIP;
		key->ips[1] = pt_walker_address(w);
	}
	return !w->flow->events.nr && !lesson->own.failed && is_opened_by(w, token, key->ips[1]);
}
