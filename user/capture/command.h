/* SPDX-License-Identifier: MIT */
/* The command to trace: a child that waits, before its exec, until tracing is ready. */
#ifndef PTCAP_CAPTURE_COMMAND_H
#define PTCAP_CAPTURE_COMMAND_H

#include <signal.h>

#include "base/error.h"

struct command {
	char **argv;
	pid_t pid;  /* 0: there is none, or it has been reaped */
	int socket; /* open until the exec */
	int status; /* as a shell would give it */
	bool signalled;
};

/* The child gets the signal mask @mask. With @spare_stdout, its output goes to standard error. */
int command_fork(struct command *command, char **argv, const sigset_t *mask, bool spare_stdout,
		 struct error *err);

/* Lets it exec, and waits to learn whether it could. */
int command_exec(struct command *command, struct error *err);

/* The same, but it is held with its libraries mapped and none of its own code run yet. */
int command_exec_held(struct command *command, struct error *err);
void command_resume(struct command *command);

/* True once it has ended. */
bool command_reap(struct command *command, bool wait);

/* Waits for it to end, which @at_once it is made to. */
void command_end(struct command *command, bool at_once);

#endif
