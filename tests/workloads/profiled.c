// SPDX-License-Identifier: MIT
/* Runs each line a known number of times. Tests find lines by their comments. */
#include <stdio.h>

#define APART __attribute__((noinline, noclone))

static volatile unsigned int sum;

/* A test overwrites this name in a copy of the binary. */
APART void an_odd_function(void)
{
	sum++;
}

APART void never(int value)
{
	if (value) /* unreached */
		sum = 0;
}

APART unsigned int fib(unsigned int n)
{
	unsigned int result = n;

	if (n >= 2) { /* splits */
		result = fib(n - 1);
		result += fib(n - 2);
	}
	sum++;
	return result;
}

static inline __attribute__((always_inline)) void twice_inlined(unsigned int value)
{
	sum += value; /* inlined */
}

/* Optimised, its first instruction heads the loop. */
APART void drain(volatile unsigned int *left)
{
	do {
		sum += 2;
	} while (--*left);
}

APART void rounds(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		twice_inlined(i);
		if (i % 4 == 0)
			twice_inlined(1);
	}
}

int main(int argc, char **argv __attribute__((unused)))
{
	unsigned int left = 50, result = fib(20);

	if (argc > 5)
		never(argc);
	rounds(1000);
	drain(&left);
	an_odd_function();
	printf("%u %u\n", result, sum);
	return 0;
}
