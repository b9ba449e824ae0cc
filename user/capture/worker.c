// SPDX-License-Identifier: MIT
#include "capture/worker.h"

static void *work(void *argument)
{
	struct worker *worker = argument;

	pthread_mutex_lock(&worker->lock);
	while (worker->jobs.nr || !worker->leaving) {
		struct job job;

		if (!worker->jobs.nr) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		job = worker->jobs.at[0];
		pthread_mutex_unlock(&worker->lock);
		job.run(job.context, job.subject);
		pthread_mutex_lock(&worker->lock);
		memmove(worker->jobs.at, worker->jobs.at + 1, --worker->jobs.nr * sizeof(job));
		pthread_cond_broadcast(&worker->changed);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

void worker_submit(struct worker *worker, struct job job)
{
	bool queued;

	pthread_mutex_lock(&worker->lock);
	if (!worker->started)
		worker->started = !pthread_create(&worker->thread, NULL, work, worker);
	queued = worker->started && array_push(&worker->jobs, job);
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	if (!queued) {
		worker_wait(worker);
		job.run(job.context, job.subject);
	}
}

void worker_wait(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	while (worker->jobs.nr)
		pthread_cond_wait(&worker->changed, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
}

void worker_stop(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->leaving = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	if (worker->started)
		pthread_join(worker->thread, NULL);
	free(worker->jobs.at);
	*worker = (struct worker){};
}
