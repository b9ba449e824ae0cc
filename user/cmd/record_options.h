/* SPDX-License-Identifier: MIT */
/* ptcap's command line. */
#ifndef PTCAP_CMD_RECORD_OPTIONS_H
#define PTCAP_CMD_RECORD_OPTIONS_H

#include "capture/options.h"

enum action {
	ACTION_RECORD,
	ACTION_STATUS,
	ACTION_HELP,
	ACTION_VERSION,
};

struct command_line {
	enum action action;
	bool quiet;
	struct record_options options;
};

extern const char record_usage[];

/* Free it even after a failure. */
int command_line_parse(struct command_line *line, int argc, char **argv, struct error *err);
void command_line_free(struct command_line *line);

#endif
