// SPDX-License-Identifier: MIT
/* Works in several threads while forked children work, then exec. Usage: threads [COMMAND...] */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 3
#define CHILDREN 2

__attribute__((noinline)) static unsigned int collatz(unsigned long n)
{
	unsigned int steps = 0;

	for (; n != 1; steps++)
		n = n % 2 ? 3 * n + 1 : n / 2;
	return steps;
}

/* Yields often, so that the tasks take turns on each CPU. */
__attribute__((noinline)) static void *work(void *result)
{
	for (unsigned long n = 1; n <= 200; n++) {
		*(unsigned int *)result += collatz(n);
		if (n % 20 == 0)
			sched_yield();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	unsigned int results[THREADS + 1] = { 0 };
	char *nothing[] = { "true", NULL };
	char **command = argc > 1 ? argv + 1 : nothing;
	pthread_t threads[THREADS];
	int status, failed = 0;

	for (int i = 0; i < THREADS; i++) {
		if (pthread_create(&threads[i], NULL, work, &results[i]))
			return 1;
	}
	for (int i = 0; i < CHILDREN; i++) {
		if (fork() == 0) {
			work(&results[THREADS]);
			execvp(command[0], command);
			_exit(127);
		}
	}
	for (int i = 0; i < THREADS; i++)
		failed |= pthread_join(threads[i], NULL);
	for (int i = 0; i < CHILDREN; i++)
		failed |= wait(&status) < 0 || status;
	return failed || results[0] != results[1];
}
