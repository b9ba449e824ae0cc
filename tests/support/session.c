// SPDX-License-Identifier: MIT
#include "support/session.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

#include "support/libipt.h"

static const char psb[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";

void pin_to(u32 cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	assert_int_equal(sched_setaffinity(0, sizeof(set), &set), 0);
}

int open_device(void)
{
	int fd = open(PTCAP_DEVICE, O_RDWR | O_CLOEXEC);

	assert_return_code(fd, errno);
	return fd;
}

struct ptcap_setup numbers_setup(u32 mode, u64 size)
{
	return (struct ptcap_setup){ .mode = mode,
				     .config = PTCAP_CONFIG_PT | PTCAP_CONFIG_PTW,
				     .ring_size = size };
}

int add_cpu(int fd, u32 cpu)
{
	return ioctl(fd, PTCAP_IOC_ADD_CPU, &(struct ptcap_cpu){ .cpu = cpu });
}

struct perf_event_attr gate_attr(int fd)
{
	struct ptcap_caps caps = {};

	assert_int_equal(ioctl(fd, PTCAP_IOC_CAPS, &caps), 0);
	return (struct perf_event_attr){ .type = caps.gate_pmu_type,
					 .size = sizeof(struct perf_event_attr),
					 .config1 = fd,
					 .exclude_kernel = 1 };
}

int open_event(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void *map(const struct session *session, int kind, u64 size)
{
	void *at = mmap(NULL, size, PROT_READ | (kind == PTCAP_MAP_TAIL ? PROT_WRITE : 0),
			MAP_SHARED, session->fd, (off_t)PTCAP_MAP_OFFSET(session->cpu, kind));

	assert_ptr_not_equal(at, MAP_FAILED);
	return at;
}

void session_map(struct session *session, u32 cpu)
{
	session->cpu = cpu;
	session->status = map(session, PTCAP_MAP_STATUS, SESSION_PAGE);
	session->tail = map(session, PTCAP_MAP_TAIL, SESSION_PAGE);
	session->data = map(session, PTCAP_MAP_DATA, 2 * session->size);
}

struct session session_start(u32 mode, u64 size, u32 cpu)
{
	struct session session = { .fd = open_device(), .size = size };
	struct ptcap_setup setup = numbers_setup(mode, size);
	struct perf_event_attr attr = gate_attr(session.fd);

	pin_to(cpu);
	assert_return_code(ioctl(session.fd, PTCAP_IOC_SETUP, &setup), errno);
	assert_return_code(add_cpu(session.fd, cpu), errno);
	session_map(&session, cpu);
	session.gate = open_event(&attr, 0, -1);
	assert_return_code(session.gate, errno);
	session_do(&session, PTCAP_IOC_START);
	return session;
}

void session_do(const struct session *session, unsigned long command)
{
	assert_return_code(ioctl(session->fd, command, 0), errno);
}

struct ptcap_state session_state(const struct session *session)
{
	struct ptcap_state state = {};

	assert_return_code(ioctl(session->fd, PTCAP_IOC_STATE, &state), errno);
	return state;
}

short session_events(const struct session *session)
{
	struct pollfd wait = { .fd = session->fd, .events = POLLIN | POLLPRI };

	assert_return_code(poll(&wait, 1, 0), errno);
	return wait.revents;
}

void session_drain(const struct session *session, struct buffer *to)
{
	u64 tail = *session->tail, head = __atomic_load_n(&session->status->head, __ATOMIC_ACQUIRE);

	assert_in_range(head, tail, tail + session->size);
	buffer_add(to, session->data + tail % session->size, head - tail);
	__atomic_store_n(session->tail, head, __ATOMIC_RELEASE);
}

void session_unmap(const struct session *session)
{
	munmap((void *)session->status, SESSION_PAGE);
	munmap((void *)session->tail, SESSION_PAGE);
	munmap(session->data, 2 * session->size);
}

void session_close(const struct session *session)
{
	session_unmap(session);
	close(session->gate);
	close(session->fd);
}

void write_numbers(u64 first, u64 count)
{
	for (u64 number = first; number < first + count; number++)
		asm volatile("ptwrite %0" : : "r"(number) : "memory");
}

struct numbers read_numbers(const u8 *trace, size_t size)
{
	libipt_packets packets = libipt_read_packets(trace, size);
	struct numbers numbers = {};

	assert_true(size >= strlen(psb));
	assert_memory_equal(trace, psb, strlen(psb));
	for (const struct libipt_packet *at = packets.at; at < packets.at + packets.nr; at++) {
		if (strcmp(at->name, "PTWRITE") != 0)
			continue;
		if (!numbers.count)
			numbers.first = at->payload;
		assert_int_equal(at->payload, numbers.first + numbers.count++);
	}
	free(packets.at);
	return numbers;
}

struct numbers session_numbers(const struct session *session)
{
	u64 head = session->status->head, size = MIN(head, session->size);
	const u8 *oldest = session->data + (head - size) % session->size;
	const u8 *first = head > size ? memmem(oldest, size, psb, strlen(psb)) : oldest;

	assert_non_null(first);
	return read_numbers(first, oldest + size - first);
}
