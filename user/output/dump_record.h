/* SPDX-License-Identifier: MIT */
/* One record under -D: its bytes, then its meaning, in perf's layout. */
#ifndef PTCAP_OUTPUT_DUMP_RECORD_H
#define PTCAP_OUTPUT_DUMP_RECORD_H

#include "base/text.h"
#include "perfdata/input.h"
#include "perfdata/sample.h"

/* @sample holds the record's time and CPU, or zeros. */
void dump_record(struct buffer *text, const struct input *input, const struct input_record *record,
		 const struct sample *sample);

#endif
