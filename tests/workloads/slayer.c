// SPDX-License-Identifier: MIT
/* Works for a while, and then kills its parent, the recorder. Usage: slayer ROUNDS */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static volatile unsigned int sum;

int main(int argc, char **argv)
{
	pid_t parent = getppid();

	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		sum += left % 3 ? left : sum / 7;
	return parent > 1 && parent == getppid() ? kill(parent, SIGKILL) : 0;
}
