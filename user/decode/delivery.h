/* SPDX-License-Identifier: MIT */
/* Gathers slices into batches, and takes each batch through the sink's three steps. */
#ifndef PTCAP_DECODE_DELIVERY_H
#define PTCAP_DECODE_DELIVERY_H

#include "decode/supply.h"

struct parcel {
	struct batch batch;
	struct work work;
	struct delivery *delivery;
	struct chunk *chunks; /* that no later batch refers to */
	size_t nr_chunks, nr_edges;
	bool rendered; /* guarded by the delivery's lock */
	struct parcel *next;
};

struct delivery {
	struct sink *sink;
	struct supply *supply;
	size_t max_edges;
	struct parcel *filling, *spare;
	int nr_sent;

	pthread_mutex_t lock;	     /* guards the rest */
	struct parcel *first, *last; /* sent, and not yet taken back */
	struct parcel *uncommitted;
	bool committing;
	int status; /* the first result of a step that was not 0 */
	struct error error;
};

void delivery_init(struct delivery *delivery, struct sink *sink, struct supply *supply);
/* Stop the pool first. */
void delivery_free(struct delivery *delivery);

/* These return 0, or the status once there is one. */
int delivery_add(struct delivery *delivery, const struct slice *whole);
/* Gives up a chunk, which is reused once its slices are committed. */
int delivery_release(struct delivery *delivery, struct chunk *chunk);
/* Returns when everything is committed. */
int delivery_drain(struct delivery *delivery);

#endif
