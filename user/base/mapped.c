// SPDX-License-Identifier: MIT
#include "base/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static u8 *map(int fd, size_t size, int flags)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | flags,
			  fd, 0);

	return data == MAP_FAILED ? NULL : data;
}

int map_fd(int fd, struct bytes *bytes)
{
	struct stat info;

	*bytes = (struct bytes){};
	if (fstat(fd, &info))
		return -errno;
	if (!S_ISREG(info.st_mode))
		return -EINVAL;
	bytes->data = info.st_size ? map(fd, info.st_size, 0) : (const u8 *)"";
	if (!bytes->data)
		return -errno;
	bytes->size = info.st_size;
	return 0;
}

int map_path(const char *path, struct bytes *bytes, struct stat *info)
{
	struct stat unwanted;
	int fd, ret;

	*bytes = (struct bytes){};
	info = info ?: &unwanted;
	if (stat(path, info))
		return -errno;
	if (!S_ISREG(info->st_mode))
		return S_ISDIR(info->st_mode) ? -EISDIR : -EINVAL;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return -errno;
	ret = map_fd(fd, bytes);
	close(fd);
	return ret;
}

int map_stream(FILE *stream, struct bytes head, struct bytes *bytes)
{
	int fd = memfd_create("input", MFD_CLOEXEC), ret = 0;
	u8 block[1 << 16];

	if (fd < 0)
		return -errno;
	do {
		if (head.size && write(fd, head.data, head.size) != (ssize_t)head.size)
			ret = -ENOMEM;
		head = (struct bytes){ block, fread(block, 1, sizeof(block), stream) };
	} while (!ret && head.size);
	if (!ret)
		ret = ferror(stream) ? -errno : map_fd(fd, bytes);
	close(fd);
	return ret;
}

u8 *map_zeros(size_t size)
{
	return map(-1, size, MAP_ANONYMOUS);
}

void unmap(struct bytes *bytes)
{
	if (bytes->size)
		munmap((void *)bytes->data, bytes->size);
	*bytes = (struct bytes){};
}
