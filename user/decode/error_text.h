/* SPDX-License-Identifier: MIT */
/* Decoding errors in perf's words, for the output and for the debug log. */
#ifndef PTCAP_DECODE_ERROR_TEXT_H
#define PTCAP_DECODE_ERROR_TEXT_H

#include "base/text.h"
#include "decode/decode.h"

const char *pt_error_message(enum pt_error error);

/* The whole line for a slice that holds a PT_EVENT_ERROR. */
void error_line(struct buffer *text, const struct recording *recording, const struct slice *slice);

#endif
