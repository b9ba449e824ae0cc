// SPDX-License-Identifier: MIT
/* Spends its time in a function that is inlined twice over. */
static volatile unsigned int sum;

static inline __attribute__((always_inline)) void inner(unsigned int step)
{
	sum += step;
}

static inline __attribute__((always_inline)) void outer(void)
{
	for (unsigned int step = 0; step < 1000; step++)
		inner(step);
}

int main(void)
{
	outer();
	return 0;
}
