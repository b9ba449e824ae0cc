// SPDX-License-Identifier: MIT
/* Who keeps a session alive, and what is left after it. Needs the msr module. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "support/session.h"

#define RING (64 * KIB)

static int claim_error(u32 cpu)
{
	struct ptcap_setup setup = numbers_setup(PTCAP_MODE_RING, RING);
	int fd = open_device(), error;

	assert_int_equal(ioctl(fd, PTCAP_IOC_SETUP, &setup), 0);
	error = add_cpu(fd, cpu) ? errno : 0;
	close(fd);
	return error;
}

static u64 locked_bytes(void)
{
	struct buffer status = {};
	u64 kib;

	assert_int_equal(buffer_read(&status, AT_FDCWD, "/proc/self/status"), 0);
	kib = strtoull(strstr((char *)status.at, "VmLck:") + strlen("VmLck:"), NULL, 10);
	buffer_free(&status);
	return kib * KIB;
}

static void set_online(const char *value)
{
	int fd = open("/sys/devices/system/cpu/cpu1/online", O_WRONLY | O_CLOEXEC);

	assert_int_equal(write(fd, value, 1), 1);
	close(fd);
}

static void mappings_outlive_the_file(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_LINEAR, RING, 0);

	close(session.fd);
	write_numbers(3, 4);
	close(session.gate);
	assert_int_equal(session_numbers(&session).count, 4);
	assert_int_equal(claim_error(0), EADDRINUSE);
	session_unmap(&session);
	assert_int_equal(claim_error(0), 0);
}

static void a_gate_that_outlives_its_session_opens_no_other(void **state __maybe_unused)
{
	struct session old = session_start(PTCAP_MODE_RING, RING, 0), new;

	session_unmap(&old);
	close(old.fd);
	write_numbers(0, RING);
	new = session_start(PTCAP_MODE_LINEAR, RING, 0);
	write_numbers(0, 2);
	ioctl(new.gate, PERF_EVENT_IOC_DISABLE, 0);
	write_numbers(2, 2);
	session_do(&new, PTCAP_IOC_STOP);
	assert_int_equal(session_numbers(&new).count, 2);
	close(old.gate);
	session_close(&new);
}

static void a_child_may_close_last(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_RING, RING, 0);
	pid_t child = fork();

	if (!child) {
		pause();
		_exit(1);
	}
	session_close(&session);
	assert_int_equal(claim_error(0), EADDRINUSE);
	assert_int_equal(locked_bytes(), RING);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_int_equal(claim_error(0), 0);
	assert_int_equal(locked_bytes(), 0);
}

/* Sends @fd, or with -1 receives one. */
static int pass_fd(int socket, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {};
	struct iovec byte = { &(char){ 0 }, 1 };
	struct msghdr message = { NULL, 0, &byte, 1, control, sizeof(control), 0 };
	struct cmsghdr *header = (void *)control;

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	assert_int_equal(fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0), 1);
	return (int)load32(CMSG_DATA(header));
}

static void a_passed_file_outlives_its_opener(void **state __maybe_unused)
{
	struct session session = { .size = RING };
	struct perf_event_attr attr;
	int sockets[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets), 0);
	if (!fork()) {
		pass_fd(sockets[0], session_start(PTCAP_MODE_LINEAR, RING, 1).fd);
		_exit(0);
	}
	wait(NULL);
	session.fd = pass_fd(sockets[1], -1);
	session_map(&session, 1);
	attr = gate_attr(session.fd);
	session.gate = open_event(&attr, 0, 1);
	pin_to(1);
	write_numbers(8, 3);
	session_do(&session, PTCAP_IOC_STOP);
	assert_int_equal(session_numbers(&session).count, 3);
	session_close(&session);
	assert_int_equal(claim_error(1), 0);
	close(sockets[0]);
	close(sockets[1]);
}

static void sessions_on_two_cpus_keep_apart(void **state __maybe_unused)
{
	struct session sessions[2];

	for (u32 cpu = 0; cpu < 2; cpu++)
		sessions[cpu] = session_start(PTCAP_MODE_LINEAR, RING, cpu);
	for (u64 turn = 0; turn < 20; turn++) {
		pin_to(turn % 2);
		write_numbers(turn % 2 * 1000 + turn / 2, 1);
	}
	for (u64 cpu = 0; cpu < 2; cpu++) {
		session_do(&sessions[cpu], PTCAP_IOC_STOP);
		assert_int_equal(session_numbers(&sessions[cpu]).first, cpu * 1000);
		assert_int_equal(session_numbers(&sessions[cpu]).count, 10);
		session_close(&sessions[cpu]);
	}
}

static void an_unplugged_cpu_keeps_its_trace(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_STREAM, RING, 1);

	write_numbers(0, 100);
	set_online("0");
	assert_int_equal(claim_error(1), ENODEV);
	set_online("1");
	pin_to(1);
	write_numbers(100, 100);
	assert_int_equal(session_events(&session), POLLIN | POLLPRI);
	session_do(&session, PTCAP_IOC_STOP);
	assert_int_equal(session.status->ended, PTCAP_REASON_OFFLINE);
	assert_int_equal(session.status->gaps[0].pos, session.status->head);
	assert_int_equal(session_numbers(&session).count, 100);
	assert_int_equal(session_state(&session).reason, PTCAP_REASON_OFFLINE);
	assert_fails(ioctl(session.fd, PTCAP_IOC_START, 0), ESHUTDOWN);

	set_online("0");
	session_close(&session);
	set_online("1");
	assert_int_equal(claim_error(1), 0);
}

static void registers_are_left_as_found(void **state __maybe_unused)
{
	/* Output base and pointers, control, status, and the first address range. */
	static const struct {
		off_t msr;
		u64 value;
	} found[] = { { 0x560, 0x1234000 },  { 0x561, 0x50000017f }, { 0x570, 0x2508 },
		      { 0x571, 7ULL << 32 }, { 0x580, 0x1000 },	     { 0x581, 0x2000 } };
	int fd = open("/dev/cpu/0/msr", O_RDWR | O_CLOEXEC);
	u64 before[ARRAY_SIZE(found)], after;
	struct session session;

	for (size_t i = 0; i < ARRAY_SIZE(found); i++) {
		assert_int_equal(pread(fd, &before[i], sizeof(u64), found[i].msr), sizeof(u64));
		assert_int_equal(pwrite(fd, &found[i].value, sizeof(u64), found[i].msr),
				 sizeof(u64));
	}
	session = session_start(PTCAP_MODE_STREAM, RING, 0);
	write_numbers(0, RING);
	session_close(&session);
	for (size_t i = 0; i < ARRAY_SIZE(found); i++) {
		assert_int_equal(pread(fd, &after, sizeof(u64), found[i].msr), sizeof(u64));
		assert_int_equal(after, found[i].value);
		assert_int_equal(pwrite(fd, &before[i], sizeof(u64), found[i].msr), sizeof(u64));
	}
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mappings_outlive_the_file),
		cmocka_unit_test(a_gate_that_outlives_its_session_opens_no_other),
		cmocka_unit_test(a_child_may_close_last),
		cmocka_unit_test(a_passed_file_outlives_its_opener),
		cmocka_unit_test(sessions_on_two_cpus_keep_apart),
		cmocka_unit_test(an_unplugged_cpu_keeps_its_trace),
		cmocka_unit_test(registers_are_left_as_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
