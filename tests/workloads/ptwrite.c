// SPDX-License-Identifier: MIT
/* Writes 0 to 9 into the trace as 32-bit values, and each again as 64 bits under a marker. */
#include <stdint.h>

int main(void)
{
	for (uint32_t i = 0; i < 10; i++) {
		__asm__ volatile("ptwritel %0" : : "r"(i));
		__asm__ volatile("ptwriteq %0" : : "r"(0xfeedface00000000 | i));
	}
	return 0;
}
