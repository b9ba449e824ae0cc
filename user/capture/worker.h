/* SPDX-License-Identifier: MIT */
/* A thread for slow jobs, in the order given, so that the rings never wait for them. */
#ifndef PTCAP_CAPTURE_WORKER_H
#define PTCAP_CAPTURE_WORKER_H

#include <pthread.h>

#include "base/array.h"

struct job {
	void (*run)(void *context, void *subject);
	void *context, *subject;
};

/* A zeroed one is idle. The lock guards all of it. */
struct worker {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	pthread_t thread;
	bool started, leaving;
	ARRAY(struct job) jobs; /* the first is being run */
};

/* If there is no memory for that, the caller runs the job, after those before it. */
void worker_submit(struct worker *worker, struct job job);

/* Returns when no job is left. */
void worker_wait(struct worker *worker);

/* Runs the remaining jobs first. */
void worker_stop(struct worker *worker);

#endif
