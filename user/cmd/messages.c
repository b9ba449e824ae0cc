// SPDX-License-Identifier: MIT
#include "cmd/messages.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\033[K"

void hold_standard_streams(void)
{
	int fd;

	/* Reading or writing such a descriptor fails as it does on a closed one. */
	do {
		fd = open("/dev/null", O_PATH | O_CLOEXEC);
	} while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static bool has_terminal(void)
{
	return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void say(const char *format, ...)
{
	struct buffer line = {};
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	text_escaped(&line, message);
	fprintf(stderr, "%s%s: %s\n", has_terminal() ? ERASE_LINE : "",
		program_invocation_short_name, text_terminated(&line));
	buffer_free(&line);
}

void say_in_passing(const char *message)
{
	if (has_terminal())
		fprintf(stderr, "%s: %s" ERASE_LINE "\r", program_invocation_short_name, message);
}

void add_count(struct buffer *line, u64 count, const char *noun)
{
	text_printf(line, ", %" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}
