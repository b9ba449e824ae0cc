/* SPDX-License-Identifier: MIT */
/* How the commands speak on stderr, and how they end. */
#ifndef PTCAP_CMD_MESSAGES_H
#define PTCAP_CMD_MESSAGES_H

#include "base/text.h"

#define STATUS_FAILED 1
#define STATUS_USAGE 2
#define STATUS_IMPERFECT 3

/* Call it first, so that no file takes the number of a closed standard stream. */
void hold_standard_streams(void);

/* One line after the command's name, with control characters escaped. */
void say(const char *format, ...) __printf(1, 2);

/* The same, on a terminal only. Whatever is written next replaces it. */
void say_in_passing(const char *message);

/* ", 1 gap" or ", 2 gaps". */
void add_count(struct buffer *line, u64 count, const char *noun);

#endif
