// SPDX-License-Identifier: MIT
#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define READ_STEP 4096

static bool reserve(struct buffer *buffer, size_t size)
{
	if (!buffer->failed && !array_reserve(buffer, size))
		buffer->failed = true;
	return !buffer->failed;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	if (!size || !reserve(buffer, size))
		return;
	memcpy(buffer->at + buffer->nr, data, size);
	buffer->nr += size;
}

void buffer_zeros(struct buffer *buffer, size_t size)
{
	if (!size || !reserve(buffer, size))
		return;
	memset(buffer->at + buffer->nr, 0, size);
	buffer->nr += size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		buffer->failed = true;
		return;
	}
	buffer_string(buffer, text);
	buffer->nr -= !buffer->failed;
	free(text);
}

/* Reads to the end, since files in /proc and /sys do not know their sizes. */
int buffer_read(struct buffer *buffer, int dir, const char *path)
{
	int fd = openat(dir, path, O_RDONLY | O_CLOEXEC), ret = -ENOMEM;

	if (fd < 0)
		return errno > 0 ? -errno : -EIO;
	while (reserve(buffer, READ_STEP)) {
		ssize_t got = read(fd, buffer->at + buffer->nr, buffer->room - buffer->nr);

		if (got <= 0) {
			ret = got ? -errno : 0;
			buffer->at[buffer->nr] = 0;
			break;
		}
		buffer->nr += got;
	}
	close(fd);
	return ret;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->at);
	*buffer = (struct buffer){};
}
