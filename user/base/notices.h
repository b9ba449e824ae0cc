/* SPDX-License-Identifier: MIT */
/* Things that a user should hear of, but that stop nothing. Any thread may add one. */
#ifndef PTCAP_BASE_NOTICES_H
#define PTCAP_BASE_NOTICES_H

#include <pthread.h>

#include "base/array.h"

#define NOTICES_MAX 100

/* A zeroed one is empty. */
struct notices {
	pthread_mutex_t lock;
	ARRAY(char *) lines;  /* each once, with no newline, and not escaped */
	_Atomic bool damaged; /* part of the input was cut off or unusable */
};

void notice(struct notices *notices, const char *format, ...) __printf(2, 3);
/* The same, for input that is cut off or unusable. */
#define notice_damage(notices, ...) \
	((void)((notices)->damaged = true), notice(notices, __VA_ARGS__))

void notices_free(struct notices *notices);

#endif
