/* SPDX-License-Identifier: MIT */
/* Adds text from a trace so that it stays text, whoever reads the result. */
#ifndef PTCAP_BASE_QUOTE_H
#define PTCAP_BASE_QUOTE_H

#include "base/text.h"

/* Printable UTF-8: control characters, bad bytes and the ASCII in @also become \xNN. */
void text_printable(struct buffer *text, const char *string, const char *also);

/* For XML content or attributes. @string must be printable. */
void text_xml(struct buffer *text, const char *string);

/* One word of a shell command, on one line. */
void text_shell_word(struct buffer *text, const char *string);

#endif
