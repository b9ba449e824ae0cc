// SPDX-License-Identifier: MIT
#include "capture/command.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/system.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128
#define INT3 0xcc
#define CS_32_BIT 0x23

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

static void note_end(struct command *command, int status)
{
	command->signalled = WIFSIGNALED(status);
	command->status =
		command->signalled ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
	command->pid = 0;
}

/* Waits for a trap, and passes other signals on. False if the command ended first. */
static bool await_trap(struct command *command)
{
	int status = 0;

	while (waitpid(command->pid, &status, 0) == command->pid && WIFSTOPPED(status)) {
		if (WSTOPSIG(status) == SIGTRAP)
			return true;
		ptrace(PTRACE_CONT, command->pid, 0, status >> 16 ? 0 : WSTOPSIG(status));
	}
	note_end(command, status);
	return false;
}

static u64 entry_point(pid_t pid, size_t word)
{
	struct buffer vector = {};
	u64 entry = 0;

	buffer_read(&vector, AT_FDCWD, path_printf("/proc/%d/auxv", pid).text);
	for (size_t at = 0; !entry && at + 2 * word <= vector.nr; at += 2 * word)
		if (load32(vector.at + at) == AT_ENTRY)
			memcpy(&entry, vector.at + at + word, word);
	buffer_free(&vector);
	return entry;
}

/* By an INT3: a debug register of ptrace's would stay reserved, and the triggers need them all. */
static bool run_to_entry(struct command *command)
{
	struct user_regs_struct registers = {};
	pid_t pid = command->pid;
	long original;
	u64 entry;

	ptrace(PTRACE_GETREGS, pid, 0, &registers);
	entry = entry_point(pid, registers.cs == CS_32_BIT ? sizeof(u32) : sizeof(u64));
	original = ptrace(PTRACE_PEEKTEXT, pid, entry, 0);
	if (entry == registers.rip ||
	    ptrace(PTRACE_POKETEXT, pid, entry, (original & ~0xffL) | INT3))
		return true;
	ptrace(PTRACE_CONT, pid, 0, 0);
	if (!await_trap(command))
		return false;
	ptrace(PTRACE_POKETEXT, pid, entry, original);
	ptrace(PTRACE_GETREGS, pid, 0, &registers);
	if (registers.rip == entry + 1)
		registers.rip = entry;
	ptrace(PTRACE_SETREGS, pid, 0, &registers);
	return true;
}

int command_exec_held(struct command *command, struct error *err)
{
	int ret;

	if (ptrace(PTRACE_SEIZE, command->pid, 0, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL))
		return failure(
			err, errno,
			"cannot hold %s to set its triggers: ptrace: %m; start it first and use -p",
			command->argv[0]);
	ret = command_exec(command, err);
	if (ret || (await_trap(command) && run_to_entry(command)))
		return ret;
	return failure(err, ECHILD, "%s ended before it had started", command->argv[0]);
}

void command_resume(struct command *command)
{
	ptrace(PTRACE_DETACH, command->pid, 0, 0);
}

bool command_reap(struct command *command, bool wait)
{
	int status;

	if (!command->pid || waitpid(command->pid, &status, wait ? 0 : WNOHANG) != command->pid)
		return false;
	note_end(command, status);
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
