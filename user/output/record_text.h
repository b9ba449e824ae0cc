/* SPDX-License-Identifier: MIT */
/* Sideband records in perf's words. */
#ifndef PTCAP_OUTPUT_RECORD_TEXT_H
#define PTCAP_OUTPUT_RECORD_TEXT_H

#include "base/text.h"
#include "decode/view.h"
#include "perfdata/format.h"

/*
 * "PERF_RECORD_MMAP2 ...", with the newline. The record must be as long as its type's fixed part.
 * @view names poked code, and may be NULL.
 */
void record_text(struct buffer *text, const struct perf_event_header *header,
		 const struct view *view);

#endif
