/* SPDX-License-Identifier: MIT */
/* Lazy work for any thread: if (once_begin(o)) { ...; once_end(o); }. Starts zeroed. */
#ifndef PTCAP_BASE_ONCE_H
#define PTCAP_BASE_ONCE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/types.h"

struct once {
	pthread_mutex_t lock;
	atomic_bool done;
};

/* True for the one caller that must do the work. The others wait until it is done. */
static inline bool once_begin(struct once *once)
{
	if (likely(atomic_load_explicit(&once->done, memory_order_acquire)))
		return false;
	pthread_mutex_lock(&once->lock);
	if (!once->done)
		return true;
	pthread_mutex_unlock(&once->lock);
	return false;
}

static inline void once_end(struct once *once)
{
	once->done = true;
	pthread_mutex_unlock(&once->lock);
}

#endif
