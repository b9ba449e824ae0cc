/* SPDX-License-Identifier: MIT */
/* The formats that only count. */
#ifndef PTCAP_OUTPUT_COUNTS_H
#define PTCAP_OUTPUT_COUNTS_H

#include "decode/decode.h"

int stat_sink_new(FILE *out, struct sink **sink, struct error *err);

/* The recording must be pinned. */
int edges_sink_new(FILE *out, struct sink **sink, struct error *err);

#endif
