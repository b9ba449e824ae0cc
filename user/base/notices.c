// SPDX-License-Identifier: MIT
#include "base/notices.h"

#include <stdarg.h>
#include <stdio.h>

static bool is_known(const struct notices *notices, const char *line)
{
	for (size_t i = 0; i < notices->lines.nr; i++)
		if (!strcmp(notices->lines.at[i], line))
			return true;
	return false;
}

void notice(struct notices *notices, const char *format, ...)
{
	va_list args;
	char *line;
	int length;

	va_start(args, format);
	length = vasprintf(&line, format, args);
	va_end(args);
	if (length < 0)
		return;

	pthread_mutex_lock(&notices->lock);
	if (notices->lines.nr == NOTICES_MAX || is_known(notices, line) ||
	    !array_push(&notices->lines, line))
		free(line);
	pthread_mutex_unlock(&notices->lock);
}

void notices_free(struct notices *notices)
{
	for (size_t i = 0; i < notices->lines.nr; i++)
		free(notices->lines.at[i]);
	free(notices->lines.at);
}
