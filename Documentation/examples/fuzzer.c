// SPDX-License-Identifier: MIT
/*
 * Fuzzes a program that reads its standard input, guided by coverage, until it crashes.
 *
 *	cc -o fuzzer fuzzer.c $(pkg-config --cflags --libs ptcap)
 *	./fuzzer ./program >crash
 */
#define _GNU_SOURCE 1
#include <err.h>
#include <fcntl.h>
#include <ptcap/ptcap.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define INPUT_SIZE 16
#define CORPUS_SIZE 4096

static struct ptcap_capture *capture;
static struct ptcap_decoder *decoder;
static struct ptcap_error error;
static posix_spawn_file_actions_t quiet;
static uint8_t bitmap[1 << 12], seen[sizeof(bitmap)];

static struct input {
	uint8_t bytes[INPUT_SIZE];
	unsigned int tried; /* counts through each value of each byte */
	unsigned int first; /* the byte to start with */
} corpus[CORPUS_SIZE];

static void must(int result)
{
	if (result < 0)
		errx(1, "%s", error.text);
}

/* Without address randomisation, one look at the loaded program serves every run. */
static void learn_code(char **argv)
{
	pid_t pid = fork();

	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(argv[0], argv);
		err(1, "cannot run %s", argv[0]);
	}
	if (pid < 0 || waitpid(pid, NULL, 0) < 0)
		err(1, "cannot start %s", argv[0]);
	must(ptcap_decoder_add_process(decoder, pid, &error));
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

/* Runs the program, adds its edges to the bitmap, and returns its wait status. */
static int run(char **argv, const uint8_t *bytes)
{
	const void *trace;
	size_t size;
	int status;
	pid_t pid;

	if (pwrite(STDIN_FILENO, bytes, INPUT_SIZE, 0) < 0 || lseek(STDIN_FILENO, 0, SEEK_SET))
		err(1, "cannot store the input");
	must(ptcap_capture_start(capture, &error));
	if (posix_spawn(&pid, argv[0], &quiet, NULL, argv, environ) || waitpid(pid, &status, 0) < 0)
		errx(1, "cannot run %s", argv[0]);
	must(ptcap_capture_stop(capture, &trace, &size, &error));
	must(ptcap_decode(decoder, trace, size, NULL, &error));
	return status;
}

/* As in AFL, an edge is new again when its count reaches another power of two. */
static int take_new_coverage(void)
{
	int found = 0;

	for (size_t i = 0; i < sizeof(bitmap); i++) {
		int bucket = bitmap[i] ? 128 >> (__builtin_clz(bitmap[i]) - 24) : 0;

		found |= bucket & ~seen[i];
		seen[i] |= bucket;
	}
	memset(bitmap, 0, sizeof(bitmap));
	return found;
}

static void set_up(char **argv)
{
	struct ptcap_decoder_options decoding = { .bitmap = bitmap, .bitmap_size = sizeof(bitmap) };
	struct ptcap_capture_options tracing = { .flags = PTCAP_FOLLOW | PTCAP_AFTER_EXEC };
	char *filter;

	if (personality(ADDR_NO_RANDOMIZE) < 0 || asprintf(&filter, "filter * @ %s", argv[0]) < 0 ||
	    dup2(memfd_create("input", MFD_CLOEXEC), STDIN_FILENO) < 0)
		err(1, "cannot set up");
	posix_spawn_file_actions_init(&quiet);
	posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	tracing.filter = filter;
	must(ptcap_decoder_new(&decoding, &decoder, &error));
	learn_code(argv);
	must(ptcap_capture_open(&tracing, &capture, &error));
	free(filter);
}

int main(int argc, char **argv)
{
	unsigned long runs = 0;

	if (argc < 2)
		errx(2, "usage: fuzzer PROGRAM [ARGUMENT]... >crash");
	set_up(++argv);

	/* The newest input goes first, from the byte after the one that made it new. */
	for (size_t nr = 1; nr;) {
		struct input *parent = &corpus[nr - 1], child = *parent;
		unsigned int at = (parent->first + parent->tried / 256) % INPUT_SIZE;

		child.bytes[at] = parent->tried++;
		if (parent->tried == 256 * INPUT_SIZE)
			nr--;
		if (WIFSIGNALED(run(argv, child.bytes))) {
			warnx("crash after %lu runs", runs + 1);
			return fwrite(child.bytes, INPUT_SIZE, 1, stdout) != 1;
		}
		if (take_new_coverage() && runs && nr < CORPUS_SIZE) {
			child.tried = 0;
			child.first = at + 1;
			corpus[nr++] = child;
		}
		runs++;
	}
	errx(1, "no crash in %lu runs", runs);
}
