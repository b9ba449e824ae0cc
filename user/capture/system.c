// SPDX-License-Identifier: MIT
#include "capture/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <time.h>

#define ONLINE_CPUS "/sys/devices/system/cpu/online"

int read_number(int dir, const char *path, u64 *value)
{
	struct buffer text = {};
	int ret = buffer_read(&text, dir, path);

	if (!ret)
		*value = strtoull((char *)text.at, NULL, 0);
	buffer_free(&text);
	return ret;
}

int online_cpus(id_list *cpus, struct error *err)
{
	struct buffer text = {};
	int ret = buffer_read(&text, AT_FDCWD, ONLINE_CPUS);

	if (ret)
		error_set(err, "cannot read " ONLINE_CPUS ": %s; mount sysfs", strerror(-ret));
	else
		ret = parse_id_list((char *)text.at, cpus, err);
	buffer_free(&text);
	return ret;
}

bool pid_list_has(const pid_list *list, pid_t pid)
{
	for (size_t i = 0; i < list->nr; i++)
		if (list->at[i] == pid)
			return true;
	return false;
}

static int list_numbers(const char *path, pid_list *list, struct error *err)
{
	DIR *dir = opendir(path);
	int ret = 0;

	if (!dir)
		return errno == ENOENT || errno == ESRCH || errno == EPERM ?
			       0 :
			       failure(err, errno, "cannot list %s: %m", path);
	for (struct dirent *entry; !ret && (entry = readdir(dir));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0 && !array_push(list, id))
			ret = no_memory(err);
	}
	closedir(dir);
	return ret;
}

int list_processes(pid_list *list, struct error *err)
{
	return list_numbers("/proc", list, err);
}

int list_threads(pid_t pid, pid_list *list, struct error *err)
{
	return list_numbers(path_printf("/proc/%d/task", pid).text, list, err);
}

pid_t process_of(pid_t tid)
{
	static const char key[] = "\nTgid:";
	struct buffer text = {};
	const char *line = NULL;
	pid_t pid;

	if (!buffer_read(&text, AT_FDCWD, path_printf("/proc/%d/status", tid).text))
		line = strstr((char *)text.at, key);
	pid = line ? (pid_t)strtol(line + strlen(key), NULL, 10) : -ESRCH;
	buffer_free(&text);
	return pid;
}

void set_urgent(bool urgent)
{
	sched_setscheduler(0, (urgent ? SCHED_FIFO : SCHED_OTHER) | SCHED_RESET_ON_FORK,
			   &(struct sched_param){ urgent });
}

u64 monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}
