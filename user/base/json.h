/* SPDX-License-Identifier: MIT */
#ifndef PTCAP_BASE_JSON_H
#define PTCAP_BASE_JSON_H

#include "base/text.h"

/*
 * Adds @string in quotes, or null. Control characters are escaped, so the result is safe on a
 * terminal, and each byte that is not UTF-8 becomes U+FFFD.
 */
void text_json(struct buffer *text, const char *string);

#endif
