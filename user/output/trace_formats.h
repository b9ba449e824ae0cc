/* SPDX-License-Identifier: MIT */
/* Tracepoint samples as text, by the formats that the recording carries. */
#ifndef PTCAP_OUTPUT_TRACE_FORMATS_H
#define PTCAP_OUTPUT_TRACE_FORMATS_H

#include "base/text.h"
#include "decode/recording.h"

struct trace_formats;

/* NULL when memory is out. The formats are read at first use. */
struct trace_formats *trace_formats_new(const struct recording *recording);
void trace_formats_free(struct trace_formats *tracepoints);

/* Any thread may call. */
void tracepoint_print(struct trace_formats *tracepoints, struct buffer *text,
		      const struct sideband *sideband);

#endif
