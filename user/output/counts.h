/* SPDX-License-Identifier: MIT */
/* The formats that only count. */
#ifndef PTCAP_OUTPUT_COUNTS_H
#define PTCAP_OUTPUT_COUNTS_H

#include "output/census.h"

extern const struct census_format stat_format;
extern const struct census_format edges_format; /* the recording must be pinned */
extern const struct census_format lcov_format;
extern const struct census_format bolt_format;
extern const struct census_format autofdo_format;

#endif
