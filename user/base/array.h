/* SPDX-License-Identifier: MIT */
/* Growable arrays. A zeroed one is empty; free(array.at) releases it. */
#ifndef PTCAP_BASE_ARRAY_H
#define PTCAP_BASE_ARRAY_H

#include <stdlib.h>

#include "base/types.h"

#define ARRAY(type)              \
	struct {                 \
		type *at;        \
		size_t nr, room; \
	}

bool array_grow(void *at, size_t *room, size_t needed, size_t size);

/* Makes room for @more elements. False when memory is out. */
#define array_reserve(array, more)                                      \
	(likely((array)->nr + (more) <= (array)->room) ||               \
	 array_grow(&(array)->at, &(array)->room, (array)->nr + (more), \
		    sizeof(__typeof__(*(array)->at))))

/* Appends an element. False when memory is out. */
#define array_push(array, ...) \
	(array_reserve(array, 1) && ((array)->at[(array)->nr++] = (__VA_ARGS__), true))

void array_zero_up_to(void *at, size_t *nr, size_t index, size_t size);

/* Makes @index an element, adding zeroed ones as needed. False when memory is out. */
#define array_cover(array, index)                                     \
	(likely((index) < (array)->nr) ||                             \
	 (array_reserve(array, (size_t)(index) + 1 - (array)->nr) &&  \
	  (array_zero_up_to((void *)(array)->at, &(array)->nr, index, \
			    sizeof(__typeof__(*(array)->at))),        \
	   true)))

#endif
