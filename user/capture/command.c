// SPDX-License-Identifier: MIT
#include "capture/command.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128

static void run_child(char **argv, int socket, const sigset_t *mask, bool spare_stdout)
{
	int cause;
	char go;

	if (spare_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	/* Asks JIT compilers to stamp their dumps with the TSC, as the trace is. */
	setenv("JITDUMP_USE_ARCH_TIMESTAMP", "1", 1);
	if (read(socket, &go, 1) == 1) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(argv[0], argv);
		cause = errno;
		send(socket, &cause, sizeof(cause), MSG_NOSIGNAL);
		_exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
	}
	_exit(0);
}

int command_fork(struct command *command, char **argv, const sigset_t *mask, bool spare_stdout,
		 struct error *err)
{
	int sockets[2], ret = 0;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return failure(err, errno, "cannot start %s: %m", argv[0]);
	pid = fork();
	if (!pid) {
		close(sockets[0]);
		run_child(argv, sockets[1], mask, spare_stdout);
	}
	if (pid < 0) {
		ret = failure(err, errno, "cannot start %s: %m", argv[0]);
		close(sockets[0]);
	} else {
		*command = (struct command){ .argv = argv, .pid = pid, .socket = sockets[0] };
	}
	close(sockets[1]);
	return ret;
}

static void close_socket(struct command *command)
{
	if (command->socket >= 0)
		close(command->socket);
	command->socket = -1;
}

int command_exec(struct command *command, struct error *err)
{
	int cause = 0;

	/* A successful exec closes the other end. */
	if (send(command->socket, "", 1, MSG_NOSIGNAL) < 0 ||
	    recv(command->socket, &cause, sizeof(cause), MSG_WAITALL) < 0)
		cause = errno;
	close_socket(command);
	if (!cause)
		return 0;
	command_reap(command, true);
	return failure(err, cause, "cannot run %s: %s", command->argv[0], strerror(cause));
}

bool command_reap(struct command *command, bool wait)
{
	int status;

	if (!command->pid || waitpid(command->pid, &status, wait ? 0 : WNOHANG) != command->pid)
		return false;
	command->status =
		WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
	command->signalled = WIFSIGNALED(status);
	command->pid = 0;
	return true;
}

void command_end(struct command *command, bool at_once)
{
	if (!command->pid)
		return;
	close_socket(command);
	if (at_once)
		kill(command->pid, SIGKILL);
	command_reap(command, true);
}
