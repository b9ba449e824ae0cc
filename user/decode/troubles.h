/* SPDX-License-Identifier: MIT */
/* Counts errors and gaps by their cause. */
#ifndef PTCAP_DECODE_TROUBLES_H
#define PTCAP_DECODE_TROUBLES_H

#include "decode/decode.h"

/* Counts the slice's error, and sets slice->repeated. */
int troubles_add(struct totals *totals, struct slice *slice);

#endif
