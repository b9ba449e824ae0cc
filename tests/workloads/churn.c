// SPDX-License-Identifier: MIT
/* Runs short-lived processes that each map code many times. Usage: churn PROCESSES */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned int sum;

int main(int argc, char **argv)
{
	int self = open("/proc/self/exe", O_RDONLY);

	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		if (fork()) {
			wait(NULL);
			continue;
		}
		for (int i = 0; i < 16; i++)
			if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) ==
			    MAP_FAILED)
				_exit(1);
		for (unsigned int i = 0; i < 5000; i++)
			sum += i % 3 ? i : sum / 7;
		_exit(0);
	}
	return 0;
}
