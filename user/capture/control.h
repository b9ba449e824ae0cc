/* SPDX-License-Identifier: MIT */
/* perf record's --control protocol: a command a line, each answered by "ack". */
#ifndef PTCAP_CAPTURE_CONTROL_H
#define PTCAP_CAPTURE_CONTROL_H

#include "base/error.h"

enum control_command {
	CONTROL_NONE, /* no whole line has come */
	CONTROL_ENABLE,
	CONTROL_DISABLE,
	CONTROL_SNAPSHOT,
	CONTROL_STOP,
	CONTROL_PING,
	CONTROL_EVLIST,
	CONTROL_UNKNOWN,
};

struct control {
	int fd, ack; /* -1: none */
	size_t length;
	char line[256];
};

/* Whether @spec, which it cuts up, is "fifo:CTL[,ACK]" or "fd:CTL[,ACK]". */
int control_check(char *spec, struct error *err);

/* @spec has passed control_check(), or is NULL. Close it even after a failure. */
int control_open(struct control *control, const char *spec, struct error *err);

/* Does not block. The command's text stays in control->line until the next call. */
enum control_command control_next(struct control *control);
void control_ack(struct control *control);
void control_close(struct control *control);

#endif
