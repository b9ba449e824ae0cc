// SPDX-License-Identifier: MIT
/* Takes every kind of branch, the same way on every run. Usage: branches [ROUNDS] */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define STEP __attribute__((noinline)) static

static volatile unsigned int sum;
static jmp_buf escape;

/* Deeper than the CPU's stack of return addresses. */
STEP void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	sum += depth;
}

STEP void fall(int depth)
{
	if (depth > 0)
		fall(depth - 1);
	else if (depth == 0)
		longjmp(escape, 1);
	sum++;
}

STEP void unwind(void)
{
	if (!setjmp(escape))
		fall(5);
}

STEP void dispatch(unsigned int operation)
{
	switch (operation % 6) {
	case 0:
		sum += 3;
		break;
	case 1:
		sum ^= 0x55;
		break;
	case 2:
		sum *= 7;
		break;
	case 3:
		sum >>= 1;
		break;
	case 4:
		sum -= 11;
		break;
	default:
		descend(3);
	}
}

STEP int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

STEP void sort(unsigned int seed)
{
	int values[32];

	for (int i = 0; i < 32; i++) {
		seed = seed * 1103515245 + 12345;
		values[i] = (int)(seed >> 20);
		dispatch(seed >> 16);
	}
	qsort(values, 32, sizeof(*values), compare);
	sum += values[0];
}

STEP void on_signal(int number)
{
	sum += number;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 20;

	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	for (long round = 0; round < rounds; round++) {
		descend(100);
		unwind();
		sort(round);
	}
	printf("%u\n", sum);
	return 0;
}
