/* SPDX-License-Identifier: MIT */
/* -D: a recording's records and packets, undecoded. */
#ifndef PTCAP_OUTPUT_DUMP_H
#define PTCAP_OUTPUT_DUMP_H

#include "decode/recording.h"

/* Opens the input itself, and writes to @fd. Warnings about the input are added to @notices. */
int dump_run(const struct recording_options *options, int fd, struct notices *notices,
	     struct error *err);

#endif
