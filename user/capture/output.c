// SPDX-License-Identifier: MIT
#include "capture/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/size.h"
#include "image/search.h"

#define MAX_RESERVE (64 * MIB)
#define RESERVE_SHARE 8 /* of a small disk */
#define CHECK_EVERY (4 * MIB)
#define NSEC_PER_STAMP (10 * NSEC_PER_MSEC)

bool output_is_stdout(const char *path)
{
	struct stat ours, named;

	return !strcmp(path, "-") ||
	       (!stat(path, &named) && !fstat(STDOUT_FILENO, &ours) && !S_ISCHR(named.st_mode) &&
		named.st_dev == ours.st_dev && named.st_ino == ours.st_ino);
}

static int open_pipe(struct output *output, const char *path, struct error *err)
{
	bool standard = output_is_stdout(path);

	output->pipe = true;
	output->path = strdup(standard ? "standard output" : path);
	if (!output->path)
		return no_memory(err);
	output->fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) :
				open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	if (output->fd < 0)
		return failure(err, errno, "cannot write %s: %m", output->path);
	if (isatty(output->fd))
		return failure(
			err, EINVAL,
			"%s is a terminal; pipe it into ptcap-decode -i -, or name a file with -o",
			output->path);
	/* A deep pipe rides out the reader's pauses. It works at any depth. */
	fcntl(output->fd, F_SETPIPE_SZ, MIB);
	/* Our signals are blocked, so they would not end a write that waits. */
	output->was_blocking = !(fcntl(output->fd, F_GETFL) & O_NONBLOCK);
	ioctl(output->fd, FIONBIO, &(int){ 1 });
	return 0;
}

int output_open(struct output *output, const char *path, struct error *err)
{
	struct stat status;
	bool exists = !stat(path, &status);

	*output = (struct output){ .fd = -1 };
	if (!exists && (errno != ENOENT || !*path))
		return failure(err, errno, "cannot write '%s': %m", path);
	if (output_is_stdout(path) || (exists && !S_ISREG(status.st_mode)))
		return open_pipe(output, path, err);

	/* A link stays, and leads to the new file. */
	output->path = exists && !lstat(path, &status) && S_ISLNK(status.st_mode) ?
			       realpath(path, NULL) :
			       strdup(path);
	if (!output->path || asprintf(&output->temporary, "%s-XXXXXX", output->path) < 0) {
		output->temporary = NULL;
		return no_memory(err);
	}
	output->fd = mkostemp(output->temporary, O_CLOEXEC);
	if (output->fd < 0)
		return failure(err, errno, "cannot create %s: %m; choose another place with -o",
			       path);
	return 0;
}

static int take_name(struct output *output, const char *path, struct error *err)
{
	if (rename(output->temporary, path))
		return failure(err, errno, "cannot rename %s to %s: %m", output->temporary, path);
	free(output->temporary);
	output->temporary = NULL;
	return 0;
}

int output_replace(struct output *output, struct error *err)
{
	return take_name(output, output->path, err);
}

static int move(struct output *output, const char *from, const char *to, struct error *err)
{
	struct output_move done = { strdup(from), strdup(to) };
	int ret = done.from && done.to && array_reserve(&output->moves, 1) ? 0 : no_memory(err);

	if (!ret && rename(from, to))
		ret = failure(err, errno, "cannot rename %s to %s: %m", from, to);
	if (ret) {
		free(done.from);
		free(done.to);
		return ret;
	}
	output->moves.at[output->moves.nr++] = done;
	return 0;
}

static void end_moves(struct output *output, bool undo)
{
	while (output->moves.nr) {
		struct output_move *last = &output->moves.at[--output->moves.nr];

		/* After a failure, the next would overwrite what could not be moved back. */
		undo = undo && !rename(last->to, last->from);
		free(last->from);
		free(last->to);
	}
}

/* Where the file that publishing destroys waits until that is confirmed. */
static struct path aside(const struct output *output)
{
	return path_printf("%s~", output->temporary);
}

int output_publish(struct output *output, struct error *err)
{
	struct path old = path_printf("%s.old", output->path);
	struct stat status;
	const char *doomed;
	bool keep;
	int ret = 0;

	if (!output->temporary)
		return 0;
	keep = !lstat(output->path, &status) && status.st_size;
	doomed = keep ? old.text : output->path;
	if (!lstat(doomed, &status) && !S_ISDIR(status.st_mode))
		ret = move(output, doomed, aside(output).text, err);
	if (!ret && keep)
		ret = move(output, output->path, old.text, err);
	return ret ?: move(output, output->temporary, output->path, err);
}

void output_confirm(struct output *output)
{
	if (!output->moves.nr)
		return;
	unlink(aside(output).text);
	end_moves(output, false);
	free(output->temporary);
	output->temporary = NULL;
}

/* perf's form: the local date and time to a hundredth of a second. Never one that is taken. */
static char *stamped_path(const char *base, struct rotation *rotation)
{
	struct timespec now;
	struct stat status;
	char *path = NULL;

	clock_gettime(CLOCK_REALTIME, &now);
	do {
		u64 stamp = MAX((now.tv_sec * NSEC_PER_SEC + now.tv_nsec) / NSEC_PER_STAMP,
				rotation->last_stamp + 1);
		time_t seconds = (time_t)(stamp / 100);
		struct tm local;
		char date[32];

		rotation->last_stamp = stamp;
		strftime(date, sizeof(date), "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
		free(path);
		if (asprintf(&path, "%s.%s%02" PRIu64, base, date, stamp % 100) < 0)
			return NULL;
	} while (!lstat(path, &status));
	return path;
}

int output_publish_rotated(struct output *output, struct rotation *rotation, bool whole,
			   struct error *err)
{
	char *path = stamped_path(output->path, rotation);
	int ret = path && array_reserve(&rotation->paths, 1) ? take_name(output, path, err) :
							       no_memory(err);

	if (ret || !whole) {
		free(path);
		return ret;
	}
	rotation->paths.at[rotation->paths.nr++] = path;
	/* With no limit, only the newest name is of use. */
	if (rotation->paths.nr > (rotation->max_files ?: 1)) {
		if (rotation->max_files)
			unlink(rotation->paths.at[0]);
		free(rotation->paths.at[0]);
		memmove(rotation->paths.at, rotation->paths.at + 1,
			--rotation->paths.nr * sizeof(*rotation->paths.at));
	}
	return 0;
}

void rotation_free(struct rotation *rotation)
{
	for (size_t i = 0; i < rotation->paths.nr; i++)
		free(rotation->paths.at[i]);
	free(rotation->paths.at);
}

static u64 beyond_reserve(u64 available, u64 total, bool finishing)
{
	u64 reserve = MIN(MAX_RESERVE, total / RESERVE_SHARE) >> finishing;

	return available - MIN(available, reserve);
}

static u64 measure_room(int fd, u64 size, bool finishing)
{
	u64 room = UINT64_MAX;
	struct statvfs disk;
	struct rlimit limit;
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return room;
	if (!fstatvfs(fd, &disk) && disk.f_blocks)
		room = beyond_reserve(disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize,
				      finishing);
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur != RLIM_INFINITY)
		room = MIN(room, beyond_reserve(limit.rlim_cur - MIN(limit.rlim_cur, size),
						limit.rlim_cur, finishing));
	return room;
}

u64 output_room(struct output *output, u64 size, u64 wanted, bool finishing)
{
	/* Others fill the disk too, so a measurement is trusted for only part of what it found. */
	if (size + wanted - output->checked_size <= MIN(output->room / 4, CHECK_EVERY))
		return wanted;
	output->checked_size = size;
	output->room = measure_room(output->fd, size, finishing);
	return MIN(wanted, output->room);
}

int output_close(struct output *output, bool keep, struct error *err)
{
	int ret = 0;

	if (output->was_blocking)
		ioctl(output->fd, FIONBIO, &(int){ 0 });
	end_moves(output, true);
	free(output->moves.at);
	if (output->fd >= 0 && output->temporary && !keep)
		unlink(output->temporary);
	if (output->fd >= 0 && close(output->fd))
		ret = failure(err, errno, "cannot write %s: %m", output->path);
	free(output->path);
	free(output->temporary);
	*output = (struct output){ .fd = -1 };
	return ret;
}
