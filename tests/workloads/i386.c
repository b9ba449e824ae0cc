// SPDX-License-Identifier: MIT
/* A 32-bit program that needs no 32-bit C library. */

void start(void);

__attribute__((noinline)) static int fibonacci(int n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

void start(void)
{
	int (*volatile function)(int) = fibonacci;
	const int exit_call = 1;

	__asm__ volatile("int $0x80" : : "a"(exit_call), "b"(function(15) != 610));
}
