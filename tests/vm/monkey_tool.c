// SPDX-License-Identifier: MIT
/*
 * Seeded random use of the device, sensible and not. The kernel and the model are the judges.
 *
 *	monkey_tool calls SEED STEPS	one process
 *	monkey_tool workers SEED KILLS	several at once, killed at random moments
 *	monkey_tool faults		fails each allocation of a session in turn
 *	monkey_tool loads		the same for loading ./ptcap.ko
 */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/klog.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "support/random.h"
#include "support/session.h"

#define WORKERS 5
#define EVENTS 4
#define KLOG_READ_ALL 3
#define KLOG_CLEAR 5
#define FAIL_NTH "/proc/thread-self/fail-nth"

struct monkey {
	struct random random;
	struct ptcap_setup setup;
	struct perf_event_attr gate;
	int fd, events[EVENTS];
	void *mapping;
	u64 mapped, starts;
};

static u32 below(struct monkey *m, u32 bound)
{
	return random_below(&m->random, bound);
}

/* Now and then, with one bit of the argument or of the command wrong. */
static int call(struct monkey *m, unsigned long command, void *argument)
{
	union {
		u64 words[(_IOC_SIZEMASK + 1) / sizeof(u64)];
		struct ptcap_setup setup;
	} copy = {};

	if (argument)
		memcpy(&copy, argument, _IOC_SIZE(command));
	if (argument && random_percent(&m->random, 15))
		copy.words[below(m, _IOC_SIZE(command) / sizeof(u64))] ^= 1ULL << below(m, 64);
	else if (random_percent(&m->random, 5))
		command ^=
			1UL << (random_percent(&m->random, 50) ? below(m, 8) : 16 + below(m, 16));
	/* A ring of a gigabyte is legal, but slow. */
	if (command == PTCAP_IOC_SETUP && copy.setup.ring_size < 4 * GIB)
		copy.setup.ring_size %= 4 * MIB;
	return ioctl(m->fd, command, argument ? &copy : NULL);
}

static void reopen(struct monkey *m)
{
	close(m->fd);
	m->fd = open(PTCAP_DEVICE, O_RDWR | O_CLOEXEC);
	m->setup.mode = PTCAP_MODE_STREAM + below(m, 3);
	m->setup.ring_size = (8ULL + below(m, 60)) * SESSION_PAGE;
	m->setup.config = random_percent(&m->random, 50) ? PTCAP_CONFIG_PTW : 0;
	call(m, PTCAP_IOC_SETUP, &m->setup);
}

static int replace_event(struct monkey *m, struct perf_event_attr *attr)
{
	int *event = &m->events[below(m, EVENTS)];
	bool whole_cpu = random_percent(&m->random, 25);

	close(*event);
	attr->exclude_kernel = random_percent(&m->random, 70);
	attr->inherit = below(m, 2);
	*event = open_event(attr, whole_cpu ? -1 : 0, (int)below(m, 3) - 1);
	return *event;
}

static void add_trigger(struct monkey *m)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_PAGE_FAULTS + below(m, 3),
					.disabled = 1 };

	call(m, PTCAP_IOC_TRIGGER_POLICY,
	     &(struct ptcap_trigger_policy){ .skip_hits = below(m, 4) });
	call(m, PTCAP_IOC_ADD_TRIGGER,
	     &(struct ptcap_trigger){ .perf_fd = replace_event(m, &attr),
				      .role = 1 + below(m, 3) });
}

static void remap(struct monkey *m)
{
	u32 kind = below(m, 4);

	munmap(m->mapping, m->mapped);
	m->mapped = kind == PTCAP_MAP_DATA ? m->setup.ring_size * (1 + below(m, 2)) : SESSION_PAGE;
	m->mapping = mmap(NULL, m->mapped, PROT_READ | (kind == PTCAP_MAP_TAIL ? PROT_WRITE : 0),
			  MAP_SHARED, m->fd, (off_t)PTCAP_MAP_OFFSET(below(m, 2), kind));
	if (m->mapping != MAP_FAILED && kind == PTCAP_MAP_TAIL)
		*(u64 *)m->mapping = random_bits(&m->random) >> below(m, 64);
}

static void work(struct monkey *m)
{
	pid_t child = random_percent(&m->random, 10) ? fork() : -1;

	write_numbers(0, below(m, 10000));
	if (!child)
		_exit(0);
	if (child > 0)
		waitpid(child, NULL, 0);
}

static void step(struct monkey *m)
{
	static const char *const filters[] = { "filter 0xffffffff81000000/0x100000",
					       "stop 0xffffffff81000000/0x1000000",
					       "filter 0x800000000000/0xffffffffffffffff" };
	u32 choice = below(m, 100);
	cpu_set_t cpus = { { 1 + below(m, 3) } };

	if (choice < 5 || m->fd < 0) {
		reopen(m);
	} else if (choice < 20) {
		call(m, PTCAP_IOC_ADD_CPU, &(struct ptcap_cpu){ .cpu = below(m, 2) });
	} else if (choice < 32) {
		m->starts += !call(m, PTCAP_IOC_START, NULL);
	} else if (choice < 42) {
		call(m, below(m, 2) ? PTCAP_IOC_STOP : PTCAP_IOC_FLUSH, NULL);
	} else if (choice < 47) {
		call(m, PTCAP_IOC_STATE, &(struct ptcap_state){});
		poll(&(struct pollfd){ m->fd, POLLIN | POLLPRI, 0 }, 1, (int)below(m, 2));
	} else if (choice < 62) {
		m->gate.config1 = m->fd;
		replace_event(m, &m->gate);
	} else if (choice < 66) {
		ioctl(m->events[below(m, EVENTS)], PERF_EVENT_IOC_SET_FILTER,
		      filters[below(m, ARRAY_SIZE(filters))]);
	} else if (choice < 69) {
		add_trigger(m);
	} else if (choice < 80) {
		remap(m);
	} else if (choice < 85) {
		sched_setaffinity(0, sizeof(cpus), &cpus);
	} else {
		work(m);
	}
}

static struct monkey new_monkey(u32 seed)
{
	struct monkey m = { .random = random_seeded(seed),
			    .setup = numbers_setup(PTCAP_MODE_RING, 64 * KIB),
			    .fd = -1,
			    .events = { -1, -1, -1, -1 },
			    .mapping = MAP_FAILED };
	int tries = 1000;

	/* The module may be on its way out or in. */
	while ((m.fd = open(PTCAP_DEVICE, O_RDWR | O_CLOEXEC)) < 0 && tries--)
		usleep(50000);
	m.gate = gate_attr(m.fd);
	close(m.fd);
	m.fd = -1;
	return m;
}

static int run_calls(u32 seed, u64 steps)
{
	struct monkey m = new_monkey(seed);

	while (steps--)
		step(&m);
	printf("%lu sessions started\n", m.starts);
	return m.starts < 10;
}

static bool end_worker(pid_t worker)
{
	int status = 0;

	kill(worker, SIGKILL);
	return waitpid(worker, &status, 0) == worker && WIFSIGNALED(status) &&
	       WTERMSIG(status) == SIGKILL;
}

static int run_workers(u32 seed, u64 kills)
{
	struct monkey m = new_monkey(seed);
	pid_t workers[WORKERS] = {};
	bool all_killed = true;

	while (kills--) {
		pid_t *worker = &workers[below(&m, WORKERS)];
		u32 own_seed = below(&m, UINT32_MAX);

		all_killed &= !*worker || end_worker(*worker);
		*worker = fork();
		if (*worker < 0)
			return 1;
		if (!*worker) {
			m.random = random_seeded(own_seed);
			for (;;)
				step(&m);
		}
		usleep(below(&m, 30000));
	}
	for (int i = 0; i < WORKERS; i++)
		all_killed &= !workers[i] || end_worker(workers[i]);
	return !all_killed;
}

/* The error of the first step that failed, or 0. */
static int whole_session(struct monkey *m)
{
	struct perf_event_attr source = { .type = PERF_TYPE_SOFTWARE,
					  .size = sizeof(source),
					  .config = PERF_COUNT_SW_DUMMY };
	struct ptcap_trigger trigger = { .perf_fd = -1, .role = PTCAP_TRIGGER_HIT };
	int fd = open(PTCAP_DEVICE, O_RDWR | O_CLOEXEC), gate = -1, error = 0;
	u64 size = 2 * m->setup.ring_size;
	void *data = MAP_FAILED;

	m->gate.config1 = fd;
	if (fd >= 0 && !ioctl(fd, PTCAP_IOC_SETUP, &m->setup) && !add_cpu(fd, 0) && !add_cpu(fd, 1))
		data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd,
			    (off_t)PTCAP_MAP_OFFSET(1, PTCAP_MAP_DATA));
	if (data != MAP_FAILED)
		gate = open_event(&m->gate, 0, -1);
	if (gate >= 0)
		trigger.perf_fd = open_event(&source, 0, -1);
	if (trigger.perf_fd < 0 || ioctl(fd, PTCAP_IOC_ADD_TRIGGER, &trigger) ||
	    ioctl(fd, PTCAP_IOC_START, 0))
		error = errno;
	write_numbers(0, 100);
	close(trigger.perf_fd);
	close(gate);
	/* This allocates too. */
	while (data != MAP_FAILED && munmap(data, size))
		;
	close(fd);
	return error;
}

/* Makes the @nth allocation from now fail, or none. Returns what was left of the last count. */
static long fail_nth(long nth)
{
	static int control;
	char left[24] = "";

	control = control ?: open(FAIL_NTH, O_RDWR | O_CLOEXEC);
	if (pread(control, left, sizeof(left) - 1, 0) < 1 || dprintf(control, "%ld", nth) < 0)
		exit(1);
	return strtol(left, NULL, 10);
}

static int run_faults(void)
{
	int failures = 0, error, nth = 0;
	struct monkey m = new_monkey(0);

	while (!(error = whole_session(&m))) {
		fail_nth(++nth);
		failures += !!whole_session(&m);
		if (fail_nth(0))
			break;
	}
	printf("%d of %d allocations made a session fail\n", failures, nth);
	if (error)
		printf("after the last, sessions fail: %s\n", strerror(error));
	return failures < 30 || error;
}

/* Loads and unloads the module. With @nth too large, returns how many allocations a load takes. */
static long try_load(long nth, bool *loaded)
{
	int module = open("ptcap.ko", O_RDONLY | O_CLOEXEC);

	klogctl(KLOG_CLEAR, NULL, 0);
	fail_nth(nth);
	*loaded = !syscall(SYS_finit_module, module, "", 0);
	nth -= fail_nth(0);
	close(module);
	if (*loaded && syscall(SYS_delete_module, "ptcap", 0))
		exit(1);
	return nth;
}

/* Needs initcall_debug. */
static bool init_was_called(void)
{
	char log[16 * KIB] = "";

	return klogctl(KLOG_READ_ALL, log, sizeof(log) - 1) > 0 && strstr(log, "initcall ");
}

/* From the last allocation backwards, until they are the kernel's loader's. */
static int run_loads(void)
{
	int failures = 0, tried = 0;
	bool loaded;

	for (long nth = try_load(INT_MAX, &loaded); nth && init_was_called(); nth--, tried++) {
		try_load(nth, &loaded);
		failures += !loaded;
	}
	printf("%d of %d allocations made the load fail\n", failures, tried);
	return failures < 20;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "faults"))
		return run_faults();
	if (argc == 2 && !strcmp(argv[1], "loads"))
		return run_loads();
	if (argc != 4)
		return 2;
	return (strcmp(argv[1], "calls") ? run_workers : run_calls)(strtoul(argv[2], NULL, 0),
								    strtoull(argv[3], NULL, 0));
}
