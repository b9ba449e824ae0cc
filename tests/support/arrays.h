/* SPDX-License-Identifier: MIT */
/* Growable arrays for tests, which have no way to carry on without memory. */
#ifndef PTCAP_TESTS_ARRAYS_H
#define PTCAP_TESTS_ARRAYS_H

#include "base/array.h"

#define must_push(array, ...) (array_push(array, __VA_ARGS__) ? (void)0 : abort())

/* The elements must have no padding. */
#define arrays_equal(a, b) \
	((a)->nr == (b)->nr && (!(a)->nr || !memcmp((a)->at, (b)->at, (a)->nr * sizeof(*(a)->at))))

#endif
