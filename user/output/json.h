/* SPDX-License-Identifier: MIT */
/* --format=json: one event a line. Documentation/json.md has the schema. */
#ifndef PTCAP_OUTPUT_JSON_H
#define PTCAP_OUTPUT_JSON_H

#include "decode/itrace.h"
#include "output/selection.h"

/* The arguments must outlive the sink. To select by address, the recording must be pinned. */
int json_sink_new(const struct itrace *itrace, const struct selection *selection,
		  const struct recording *recording, int threads, FILE *out, struct sink **sink,
		  struct error *err);

#endif
