// SPDX-License-Identifier: MIT
/*
 * Seeded random use of the device, sensible and not. The kernel and the model are the judges.
 *
 *	monkey_tool calls SEED STEPS	one process
 *	monkey_tool workers SEED KILLS	several at once, killed at random moments
 *	monkey_tool faults		fails each allocation of a session in turn
 *	monkey_tool load N		loads ./ptcap.ko, failing the Nth allocation
 */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "support/random.h"
#include "support/session.h"

#define WORKERS 5
#define EVENTS 4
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

/* Whether every step of a session worked. */
static bool whole_session(struct monkey *m)
{
	struct perf_event_attr source = { .type = PERF_TYPE_SOFTWARE,
					  .size = sizeof(source),
					  .config = PERF_COUNT_SW_DUMMY };
	int fd = open(PTCAP_DEVICE, O_RDWR | O_CLOEXEC), gate, event = open_event(&source, 0, -1);
	bool worked = !ioctl(fd, PTCAP_IOC_SETUP, &m->setup) && !add_cpu(fd, 0) && !add_cpu(fd, 1);
	void *data = mmap(NULL, 2 * m->setup.ring_size, PROT_READ, MAP_SHARED, fd,
			  (off_t)PTCAP_MAP_OFFSET(1, PTCAP_MAP_DATA));

	m->gate.config1 = fd;
	gate = open_event(&m->gate, 0, -1);
	worked &= !ioctl(fd, PTCAP_IOC_ADD_TRIGGER,
			 &(struct ptcap_trigger){ .perf_fd = event, .role = PTCAP_TRIGGER_HIT });
	worked &= !ioctl(fd, PTCAP_IOC_START, 0) && gate >= 0 && data != MAP_FAILED;
	write_numbers(0, 100);
	munmap(data, 2 * m->setup.ring_size);
	close(event);
	close(gate);
	close(fd);
	return worked;
}

static int run_faults(void)
{
	int control = open(FAIL_NTH, O_RDWR | O_CLOEXEC), failures = 0;
	struct monkey m = new_monkey(0);
	char left[16] = "0";

	for (int nth = 1; *left == '0'; nth++) {
		bool worked;

		if (dprintf(control, "%d", nth) < 0)
			return 1;
		worked = whole_session(&m);
		if (pread(control, left, sizeof(left), 0) < 1 || write(control, "0", 1) != 1)
			return 1;
		failures += !worked;
	}
	printf("%d allocations made a session fail\n", failures);
	return failures < 30 || !whole_session(&m);
}

static int run_load(const char *nth)
{
	int module = open("ptcap.ko", O_RDONLY | O_CLOEXEC);
	int control = open(FAIL_NTH, O_WRONLY | O_CLOEXEC);

	if (write(control, nth, strlen(nth)) < 0)
		return 2;
	_exit(syscall(SYS_finit_module, module, "", 0) != 0);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "faults"))
		return run_faults();
	if (argc == 3 && !strcmp(argv[1], "load"))
		return run_load(argv[2]);
	if (argc != 4)
		return 2;
	return (strcmp(argv[1], "calls") ? run_workers : run_calls)(strtoul(argv[2], NULL, 0),
								    strtoull(argv[3], NULL, 0));
}
