/* SPDX-License-Identifier: MIT */
/* -D: a recording's records and packets, undecoded. */
#ifndef PTCAP_OUTPUT_DUMP_H
#define PTCAP_OUTPUT_DUMP_H

#include "perfdata/input.h"

/* Writes to @fd. @raw is what @input was opened with. */
int dump_run(struct input *input, bool raw, int fd, struct error *err);

#endif
