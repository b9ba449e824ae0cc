/* SPDX-License-Identifier: MIT */
/* What every file of a recording starts with: the machine, the events and the clock. */
#ifndef PTCAP_CAPTURE_PREAMBLE_H
#define PTCAP_CAPTURE_PREAMBLE_H

#include "capture/events.h"

struct preamble {
	const struct events *events;
	char **argv;
	struct record_time_conv clock;
	struct buffer tracing_data, kernel_mappings;
};

/* Starts @writer on @fd. */
int preamble_write(const struct preamble *preamble, struct writer *writer, int fd, const char *path,
		   bool pipe, struct error *err);

#endif
