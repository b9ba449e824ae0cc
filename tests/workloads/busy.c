// SPDX-License-Identifier: MIT
/*
 * A process to attach to. Two threads work without end. For each line of input it runs one more
 * thread and one child, and then echoes the line.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned int sum;

__attribute__((noinline)) static void *work(void *name)
{
	prctl(PR_SET_NAME, name);
	for (unsigned int i = 0; i < 500; i++)
		sum += i % 3 ? i : sum / 7;
	return NULL;
}

static void *work_on(void *name)
{
	while (!usleep(1000))
		work(name);
	return NULL;
}

int main(void)
{
	pthread_t thread;
	char line[16];

	if (pthread_create(&thread, NULL, work_on, "first") ||
	    pthread_create(&thread, NULL, work_on, "second"))
		return 1;
	while (fgets(line, sizeof(line), stdin)) {
		if (pthread_create(&thread, NULL, work, "later") || pthread_join(thread, NULL))
			return 1;
		if (!fork())
			_exit(work("child") != NULL);
		wait(NULL);
		fputs(line, stdout);
		fflush(stdout);
	}
	return 0;
}
