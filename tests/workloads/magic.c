// SPDX-License-Identifier: MIT
/* Crashes if its input starts with five certain bytes: one blind guess in 2^40 would do that. */
#include <unistd.h>

static const volatile char magic[] = "\x1f\v\x13\x02!";

int main(void)
{
	char input[16] = "";

	if (read(STDIN_FILENO, input, sizeof(input)) < 0)
		return 1;
	if (input[0] == magic[0] && input[1] == magic[1] && input[2] == magic[2] &&
	    input[3] == magic[3] && input[4] == magic[4])
		__builtin_trap();
	return 0;
}
