/* SPDX-License-Identifier: MIT */
/* Threads, and what they had mapped. Both live as long as their recording. */
#ifndef PTCAP_DECODE_VIEW_H
#define PTCAP_DECODE_VIEW_H

#include "base/error.h"
#include "base/location.h"
#include "image/place.h"

struct task {
	u32 index; /* dense; 0 is the unknown task, whose pid and tid are -1 */
	s32 pid, tid;
};

/* Its name at @tsc, or ":TID"; not escaped. Sets @until, if given, to when that changes. */
const char *task_comm(const struct task *task, u64 tsc, u64 *until);

/* One process and the kernel, for a span of time in which no mapping changes. */
struct view {
	struct space space;
};

static inline const struct view *view_of(const struct space *space)
{
	return (const struct view *)space;
}

static inline struct location view_locate(const struct view *view, u64 address)
{
	return view->space.locate(&view->space, address);
}

/*
 * Says in one line why there is no code at @address, and the remedy. Addresses with the same cause
 * get the same line. Paths in it are not escaped.
 */
struct error view_explain(const struct view *view, u64 address);

#endif
