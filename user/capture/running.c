// SPDX-License-Identifier: MIT
#include "capture/running.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "perfdata/writer.h"

void running_add_thread(struct buffer *records, u32 pid, u32 tid, const char *comm, u64 time)
{
	u32 parent = pid == tid ? 0 : pid;
	struct record_task task = {
		{ PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, 0 }, pid, parent, tid, parent, time
	};
	struct record_comm name = { { PERF_RECORD_COMM, 0, 0 }, pid, tid };
	struct record_trailer trailer = { .pid = pid, .tid = tid, .time = time };

	record_add(records, &task, sizeof(task), NULL, &trailer);
	record_add(records, &name, sizeof(name), comm, &trailer);
}

static u64 take_number(char **at, int base)
{
	u64 value = strtoull(*at, at, base);

	*at += !!**at;
	return value;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static void add_mapping(pid_t pid, char *line, struct buffer *records)
{
	struct record_mmap2 map = { .header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 },
				    .pid = pid,
				    .tid = pid };
	const char *rights;

	map.start = take_number(&line, 16);
	map.length = take_number(&line, 16) - map.start;
	rights = strsep(&line, " ");
	if (!line || strlen(rights) != 4 || rights[2] != 'x')
		return;
	map.prot = PROT_EXEC | (rights[0] == 'r' ? PROT_READ : 0) |
		   (rights[1] == 'w' ? PROT_WRITE : 0);
	map.flags = rights[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	map.offset = take_number(&line, 16);
	map.major = take_number(&line, 16);
	map.minor = take_number(&line, 16);
	map.inode = take_number(&line, 10);
	line += strspn(line, " ");
	record_add(records, &map, sizeof(map), *line ? line : "//anon",
		   &(struct record_trailer){ .pid = pid, .tid = pid });
}

bool running_mappings(pid_t pid, pid_t tid, struct buffer *records)
{
	size_t before = records->nr;
	struct buffer text = {};

	if (!buffer_read(&text, AT_FDCWD, path_printf("/proc/%d/maps", tid).text))
		for (char *rest = (char *)text.at; rest;)
			add_mapping(pid, strsep(&rest, "\n"), records);
	records->failed |= text.failed;
	buffer_free(&text);
	return records->nr > before;
}

static void add_thread(pid_t pid, pid_t tid, struct buffer *records)
{
	struct buffer comm = {};

	if (!buffer_read(&comm, AT_FDCWD, path_printf("/proc/%d/comm", tid).text) && comm.nr) {
		/* Kernel threads show more than the 15 characters that a record holds. */
		comm.at[MIN(comm.nr - 1, 15)] = 0;
		running_add_thread(records, pid, tid, (char *)comm.at, 0);
	}
	buffer_free(&comm);
}

static int add_process(pid_t pid, pid_list *done, struct buffer *records, struct error *err)
{
	size_t first = done->nr;
	int ret = list_threads(pid, done, err);

	/* The leader is listed first. If it has exited, only the others show the mappings. */
	for (size_t i = first; i < done->nr; i++)
		add_thread(pid, done->at[i], records);
	for (size_t i = first; i < done->nr && !running_mappings(pid, done->at[i], records);)
		i++;
	return ret;
}

int running_describe(const pid_list *threads, struct buffer *records, struct error *err)
{
	pid_list done = {};
	int ret = 0;

	for (size_t i = 0; !ret && i < threads->nr; i++) {
		pid_t pid = pid_list_has(&done, threads->at[i]) ? -1 : process_of(threads->at[i]);

		if (pid > 0 && !pid_list_has(&done, pid))
			ret = add_process(pid, &done, records, err);
	}
	free(done.at);
	return ret ?: records->failed ? no_memory(err) : 0;
}
