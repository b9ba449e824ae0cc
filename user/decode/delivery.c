// SPDX-License-Identifier: MIT
#include "decode/delivery.h"

#define DEFAULT_EDGES 8192
#define MAX_SLICES 2048
#define MAX_CHUNKS 16

void delivery_init(struct delivery *delivery, struct sink *sink, struct supply *supply)
{
	*delivery = (struct delivery){
		.sink = sink,
		.supply = supply,
		.max_edges = sink->wants.batch_edges ?: DEFAULT_EDGES,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

static void free_parcels(const struct delivery *delivery, struct parcel *parcel)
{
	while (parcel) {
		struct parcel *next = parcel->next;

		supply_return(delivery->supply, parcel->chunks);
		if (parcel->batch.state && delivery->sink->free_state)
			delivery->sink->free_state(parcel->batch.state);
		free(parcel->batch.slices.at);
		free(parcel);
		parcel = next;
	}
}

void delivery_free(struct delivery *delivery)
{
	free_parcels(delivery, delivery->filling);
	free_parcels(delivery, delivery->spare);
	free_parcels(delivery, delivery->first);
}

/* Called with the lock held. */
static void note(struct delivery *delivery, int status, const struct error *err)
{
	if (!status || delivery->status < 0 || (delivery->status && status > 0))
		return;
	delivery->status = status;
	if (status < 0)
		delivery->error = *err;
}

/* Whichever thread renders the oldest batch commits it, and those that were waiting for it. */
static void commit_in_order(struct delivery *delivery, struct error *err)
{
	struct sink *sink = delivery->sink;
	struct parcel *parcel;

	delivery->committing = true;
	while ((parcel = delivery->uncommitted) && parcel->rendered) {
		if (sink->commit && !delivery->status) {
			int status;

			pthread_mutex_unlock(&delivery->lock);
			status = sink->commit(sink, &parcel->batch, err);
			pthread_mutex_lock(&delivery->lock);
			note(delivery, status, err);
		}
		delivery->uncommitted = parcel->next;
	}
	delivery->committing = false;
}

static void render(struct work *work, int thread)
{
	struct parcel *parcel = container_of(work, struct parcel, work);
	struct delivery *delivery = parcel->delivery;
	struct sink *sink = delivery->sink;
	struct error err;
	int status = sink->render ? sink->render(sink, &parcel->batch, thread, &err) : 0;

	pthread_mutex_lock(&delivery->lock);
	note(delivery, status, &err);
	parcel->rendered = true;
	if (!delivery->committing)
		commit_in_order(delivery, &err);
	pthread_mutex_unlock(&delivery->lock);
}

/*
 * Waits until at most @allowed batches are out. A batch whose work is done is committed too once
 * that of all before it is done, since one of them did the committing.
 */
static int take_back(struct delivery *delivery, int allowed)
{
	struct pool *pool = delivery->supply->pool;
	struct parcel *parcel;
	int status;

	while ((parcel = delivery->first) &&
	       (delivery->nr_sent > allowed || pool_done(pool, &parcel->work))) {
		pool_wait(pool, &parcel->work);
		pthread_mutex_lock(&delivery->lock);
		delivery->first = parcel->next;
		pthread_mutex_unlock(&delivery->lock);
		delivery->nr_sent--;

		supply_return(delivery->supply, parcel->chunks);
		parcel->chunks = NULL;
		parcel->batch.slices.nr = parcel->nr_chunks = parcel->nr_edges = 0;
		parcel->next = delivery->spare;
		delivery->spare = parcel;
	}
	pthread_mutex_lock(&delivery->lock);
	status = delivery->status;
	pthread_mutex_unlock(&delivery->lock);
	return status;
}

static int send(struct delivery *delivery)
{
	int threads = delivery->supply->options->threads, status = 0;
	struct parcel *parcel = delivery->filling;
	struct sink *sink = delivery->sink;
	struct error err;

	if (sink->prepare)
		status = sink->prepare(sink, &parcel->batch, &err);
	delivery->filling = NULL;
	delivery->nr_sent++;

	pthread_mutex_lock(&delivery->lock);
	note(delivery, MIN(status, 0), &err);
	parcel->rendered = false;
	if (delivery->first)
		delivery->last->next = parcel;
	else
		delivery->first = parcel;
	delivery->last = parcel;
	delivery->uncommitted = delivery->uncommitted ?: parcel;
	pthread_mutex_unlock(&delivery->lock);

	if (status < 0)
		return status;
	pool_submit(delivery->supply->pool, &parcel->work, true);
	/* The batch at which prepare() had enough still goes out. */
	return take_back(delivery, status || threads == 1 ? 0 : 4 * threads) ?: status;
}

static struct parcel *filling(struct delivery *delivery)
{
	struct parcel *parcel = delivery->filling;

	if (likely(parcel))
		return parcel;
	parcel = delivery->spare ?: calloc(1, sizeof(*parcel));
	if (!parcel)
		return NULL;
	delivery->spare = parcel->next;
	parcel->next = NULL;
	parcel->delivery = delivery;
	parcel->work.run = render;
	parcel->batch.edges = delivery->supply->code.edges;
	return delivery->filling = parcel;
}

int delivery_add(struct delivery *delivery, const struct slice *whole)
{
	u32 begin = whole->begin;
	const struct pt_mark *mark = whole->mark;
	int status = 0;

	do {
		struct parcel *parcel = filling(delivery);
		struct slice *slice;

		if (!parcel || !array_push(&parcel->batch.slices, *whole))
			return -ENOMEM;
		slice = &parcel->batch.slices.at[parcel->batch.slices.nr - 1];
		slice->begin = begin;
		slice->mark = mark;
		slice->end = MIN(whole->end, begin + (delivery->max_edges - parcel->nr_edges));
		parcel->nr_edges += slice->end - begin;
		begin = slice->end;
		while (begin < whole->end && mark[1].edge <= begin)
			mark++;

		if (parcel->nr_edges == delivery->max_edges ||
		    parcel->batch.slices.nr == MAX_SLICES)
			status = send(delivery);
	} while (begin < whole->end && !status);
	return status;
}

int delivery_release(struct delivery *delivery, struct chunk *chunk)
{
	struct parcel *parcel;

	if (!delivery->first && !delivery->filling) {
		supply_return(delivery->supply, chunk);
		return 0;
	}
	parcel = filling(delivery);
	if (!parcel) {
		delivery_drain(delivery);
		supply_return(delivery->supply, chunk);
		return -ENOMEM;
	}
	chunk->next = parcel->chunks;
	parcel->chunks = chunk;
	return ++parcel->nr_chunks == MAX_CHUNKS ? send(delivery) : 0;
}

int delivery_drain(struct delivery *delivery)
{
	int status = delivery->filling ? send(delivery) : 0;

	return status ?: take_back(delivery, 0);
}
