// SPDX-License-Identifier: MIT
#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define READ_STEP 4096

bool buffer_grow(struct buffer *buffer, size_t more)
{
	size_t room = MAX(2 * buffer->room, buffer->nr + more + 256);
	u8 *at = more < SIZE_MAX / 4 ? realloc(buffer->at, room + BUFFER_SLACK) : NULL;

	if (!at) {
		buffer->failed = true;
		return false;
	}
	buffer->at = at;
	buffer->room = room;
	return true;
}

void buffer_fill(struct buffer *buffer, char byte, size_t count)
{
	if (count && buffer_reserve(buffer, count)) {
		memset(buffer->at + buffer->nr, byte, count);
		buffer->nr += count;
	}
}

/* Reads to the end, since files in /proc and /sys do not know their sizes. */
int buffer_read(struct buffer *buffer, int dir, const char *path)
{
	int fd = openat(dir, path, O_RDONLY | O_CLOEXEC), ret = -ENOMEM;

	if (fd < 0)
		return errno > 0 ? -errno : -EIO;
	while (!buffer->failed && buffer_reserve(buffer, READ_STEP)) {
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
