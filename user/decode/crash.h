/* SPDX-License-Identifier: MIT */
/* Turns what the module's rings held at a kernel crash into an ordinary recording. */
#ifndef PTCAP_DECODE_CRASH_H
#define PTCAP_DECODE_CRASH_H

#include "base/error.h"
#include "base/notices.h"

/* Writes a perf.data to @fd, with the kernel's code and symbols from the dump at @path. */
int crash_convert(const char *path, int fd, struct notices *notices, struct error *err);

#endif
