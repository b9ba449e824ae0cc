/* SPDX-License-Identifier: MIT */
/* Threads that run queued work. The owner is thread 0, and works whenever it has to wait. */
#ifndef PTCAP_BASE_POOL_H
#define PTCAP_BASE_POOL_H

#include <pthread.h>

#include "base/types.h"

struct work {
	void (*run)(struct work *work, int thread);
	struct work *next;
	bool done; /* guarded by the pool's lock */
};

struct pool_queue {
	struct work *first, *last;
};

struct pool_thread {
	pthread_t id;
	struct pool *pool;
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t queued, finished;
	struct pool_queue queues[2]; /* the urgent one second */
	struct pool_thread *threads;
	int max_threads, nr_threads, nr_idle, nr_queued;
	bool closing;
};

int pool_init(struct pool *pool, int threads);
/* Lets running work finish, and drops the rest. */
void pool_free(struct pool *pool);

/* Only the owner calls these. Threads start when there is more queued than the owner will do. */
void pool_submit(struct pool *pool, struct work *work, bool urgent);
void pool_wait(struct pool *pool, struct work *work);
bool pool_done(struct pool *pool, const struct work *work);

#endif
