/* SPDX-License-Identifier: MIT */
/* Counts errors and gaps by their cause. */
#ifndef PTCAP_DECODE_TROUBLES_H
#define PTCAP_DECODE_TROUBLES_H

#include "decode/decode.h"

/* Counts the slice's error, if it is in the times wanted, and fills in the rest of the slice. */
int troubles_add(struct totals *totals, const struct decode_options *options, struct slice *slice);

#endif
