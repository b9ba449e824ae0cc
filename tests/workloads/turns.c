// SPDX-License-Identifier: MIT
/*
 * Two threads, a child, a child that execs and their parent take turns in spin(). Each prints its
 * tid and the conditional branches that it took there.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TURNS 40

__attribute__((noinline)) static void spin(long count)
{
	asm volatile("1: dec %0; jnz 1b" : "+r"(count) : : "cc");
}

static void *take_turns(void *length)
{
	for (int turn = 0; turn < TURNS; turn++) {
		spin((long)length + 1);
		sched_yield();
	}
	dprintf(STDOUT_FILENO, "%d %ld\n", gettid(), TURNS * (long)length);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];
	int start[2], status;
	char byte;

	if (argc > 1)
		return !!take_turns((void *)50);
	if (pipe(start))
		return 1;
	for (int i = 0; i < 2; i++) {
		if (fork())
			continue;
		/* Both exist before either ends, so their page tables differ. */
		close(start[1]);
		if (read(start[0], &byte, 1) == 0 && i)
			execl(argv[0], argv[0], "again", NULL);
		_exit(!!take_turns((void *)40));
	}
	close(start[1]);
	if (pthread_create(&threads[0], NULL, take_turns, (void *)20) ||
	    pthread_create(&threads[1], NULL, take_turns, (void *)30))
		return 1;
	take_turns((void *)10);
	while (wait(&status) > 0)
		;
	return pthread_join(threads[0], NULL) || pthread_join(threads[1], NULL);
}
