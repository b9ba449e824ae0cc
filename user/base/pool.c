// SPDX-License-Identifier: MIT
#include "base/pool.h"

#include <errno.h>
#include <stdlib.h>

int pool_init(struct pool *pool, int threads)
{
	*pool = (struct pool){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.queued = PTHREAD_COND_INITIALIZER,
		.finished = PTHREAD_COND_INITIALIZER,
		.threads = calloc(threads, sizeof(*pool->threads)),
		.max_threads = threads,
		.nr_threads = 1,
	};
	return pool->threads ? 0 : -ENOMEM;
}

void pool_free(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->queued);
	pthread_mutex_unlock(&pool->lock);
	for (int i = 1; i < pool->nr_threads; i++)
		pthread_join(pool->threads[i].id, NULL);
	free(pool->threads);
}

/* Called with the lock held. False if nothing is queued. */
static bool run_one(struct pool *pool, int thread)
{
	struct pool_queue *queue = &pool->queues[pool->queues[1].first != NULL];
	struct work *work = queue->first;

	if (!work)
		return false;
	queue->first = work->next;
	pool->nr_queued--;

	pthread_mutex_unlock(&pool->lock);
	work->run(work, thread);
	pthread_mutex_lock(&pool->lock);
	work->done = true;
	pthread_cond_signal(&pool->finished);
	return true;
}

static void *serve(void *argument)
{
	struct pool_thread *self = argument;
	struct pool *pool = self->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->closing) {
		if (run_one(pool, (int)(self - pool->threads)))
			continue;
		pool->nr_idle++;
		pthread_cond_wait(&pool->queued, &pool->lock);
		pool->nr_idle--;
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

/* Failing to start one only makes the rest slower. */
static void add_thread(struct pool *pool)
{
	struct pool_thread *thread = &pool->threads[pool->nr_threads];

	thread->pool = pool;
	if (!pthread_create(&thread->id, NULL, serve, thread))
		pool->nr_threads++;
}

void pool_submit(struct pool *pool, struct work *work, bool urgent)
{
	struct pool_queue *queue = &pool->queues[urgent];

	pthread_mutex_lock(&pool->lock);
	work->next = NULL;
	work->done = false;
	if (queue->first)
		queue->last->next = work;
	else
		queue->first = work;
	queue->last = work;
	if (++pool->nr_queued > pool->nr_idle + 1 && pool->nr_threads < pool->max_threads)
		add_thread(pool);
	pthread_cond_signal(&pool->queued);
	pthread_mutex_unlock(&pool->lock);
}

void pool_wait(struct pool *pool, struct work *work)
{
	pthread_mutex_lock(&pool->lock);
	while (!work->done) {
		if (!run_one(pool, 0))
			pthread_cond_wait(&pool->finished, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
}

bool pool_done(struct pool *pool, const struct work *work)
{
	bool done;

	pthread_mutex_lock(&pool->lock);
	done = work->done;
	pthread_mutex_unlock(&pool->lock);
	return done;
}
