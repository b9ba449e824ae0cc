// SPDX-License-Identifier: MIT
#include "capture/control.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/size.h"

/* Open for writing too, so that it never blocks and outlasts each writer. */
static int open_fifo(const char *path, struct error *err)
{
	struct stat status;
	int fd;

	if (!stat(path, &status) && !S_ISFIFO(status.st_mode))
		return failure(err, EINVAL, "%s is not a FIFO; make one with mkfifo", path);
	fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? failure(err, errno, "cannot open %s: %m; make it with mkfifo", path) : fd;
}

static int take_fd(const char *text, struct error *err)
{
	u64 number;
	int fd;

	if (parse_count(text, INT32_MAX, &number, err))
		return -EINVAL;
	fd = fcntl((int)number, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? failure(err, errno, "descriptor %s is not open", text) : fd;
}

int control_check(char *spec, struct error *err)
{
	const char *kind = strsep(&spec, ":");
	bool numbers = !strcmp(kind, "fd"), ok = spec && (numbers || !strcmp(kind, "fifo"));
	const char *ends[2] = { strsep(&spec, ",") };
	u64 number;

	ends[1] = spec;
	for (int i = 0; ok && i < 2 && ends[i]; i++)
		ok = numbers ? !parse_count(ends[i], INT32_MAX, &number, err) : *ends[i];
	return ok ? 0 : failure(err, EINVAL, "expected fifo:CTL[,ACK] or fd:CTL[,ACK]");
}

static int open_ends(struct control *control, char *spec, struct error *err)
{
	const char *kind = strsep(&spec, ":"), *first = strsep(&spec, ",");
	int (*open_end)(const char *, struct error *) = strcmp(kind, "fd") ? open_fifo : take_fd;

	control->fd = open_end(first, err);
	if (control->fd < 0 || !spec)
		return MIN(control->fd, 0);
	control->ack = open_end(spec, err);
	return MIN(control->ack, 0);
}

int control_open(struct control *control, const char *spec, struct error *err)
{
	char *copy;
	int ret;

	*control = (struct control){ .fd = -1, .ack = -1 };
	if (!spec)
		return 0;
	copy = strdup(spec);
	ret = copy ? open_ends(control, copy, err) : no_memory(err);
	free(copy);
	return ret ? failure(err, -ret, "--control: %s", err->text) : 0;
}

static bool is_ready(int fd, short events)
{
	return fd >= 0 && poll(&(struct pollfd){ fd, events, 0 }, 1, 0) > 0;
}

static enum control_command take_line(struct control *control)
{
	static const char *const names[] = { "",     "enable", "disable", "snapshot",
					     "stop", "ping",   "evlist" };
	enum control_command command = CONTROL_NONE;
	const char *word;
	size_t length;

	control->line[control->length] = 0;
	control->length = 0;
	word = control->line + strspn(control->line, " \t");
	length = strcspn(word, " \t\r");
	while (command < CONTROL_UNKNOWN &&
	       (strlen(names[command]) != length || strncmp(names[command], word, length) != 0))
		command++;
	return command;
}

enum control_command control_next(struct control *control)
{
	enum control_command command = CONTROL_NONE;

	while (!command && is_ready(control->fd, POLLIN)) {
		char c = 0;

		if (read(control->fd, &c, 1) != 1) {
			close(control->fd);
			control->fd = -1;
		}
		if (!c || c == '\n')
			command = take_line(control);
		else if (control->length < sizeof(control->line) - 1)
			control->line[control->length++] = c;
	}
	return command;
}

void control_ack(struct control *control)
{
	/* perf sends the NUL too, and its clients read five bytes. */
	static const char ack[] = "ack\n";

	if (is_ready(control->ack, POLLOUT) && write(control->ack, ack, sizeof(ack)) < 0) {
		close(control->ack);
		control->ack = -1;
	}
}

void control_close(struct control *control)
{
	if (control->fd >= 0)
		close(control->fd);
	if (control->ack >= 0)
		close(control->ack);
}
