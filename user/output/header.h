/* SPDX-License-Identifier: MIT */
/* What a perf.data file says about itself, as perf script --header prints it. */
#ifndef PTCAP_OUTPUT_HEADER_H
#define PTCAP_OUTPUT_HEADER_H

#include <time.h>

#include "base/text.h"
#include "perfdata/file.h"

/* @full adds the machine's topology. */
void header_text(struct buffer *text, const struct perfdata *file, time_t modified, bool full);

/* ", type = 8, size = 128, ..." for each member that is not zero. */
void attr_text(struct buffer *text, const struct perf_event_attr *attr);

#endif
