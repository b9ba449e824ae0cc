// SPDX-License-Identifier: MIT
/* What the device refuses. */
#include <fcntl.h>

#include "support/session.h"

#define RING (64 * KIB)
#define NOBODY 65534

static void calls_out_of_order(void **state __maybe_unused)
{
	struct ptcap_setup setup = numbers_setup(PTCAP_MODE_RING, RING);
	int fd = open_device();
	struct perf_event_attr attr = gate_attr(fd);

	assert_fails(add_cpu(fd, 0), EBADFD);
	assert_fails(open_event(&attr, 0, -1), EBADFD);
	assert_int_equal(ioctl(fd, PTCAP_IOC_SETUP, &setup), 0);
	assert_fails(ioctl(fd, PTCAP_IOC_SETUP, &setup), EALREADY);
	assert_fails(ioctl(fd, PTCAP_IOC_START, 0), EBADFD);
	assert_int_equal(add_cpu(fd, 0), 0);
	assert_fails(add_cpu(fd, 0), EEXIST);
	assert_int_equal(ioctl(fd, PTCAP_IOC_START, 0), 0);
	assert_fails(ioctl(fd, PTCAP_IOC_START, 0), EBADFD);
	assert_fails(add_cpu(fd, 1), EBADFD);
	close(fd);
}

static void sizes_pointers_and_padding(void **state __maybe_unused)
{
	struct ptcap_setup setup = numbers_setup(PTCAP_MODE_RING, RING);
	int fd = open_device();

	assert_fails(ioctl(fd, PTCAP_IOC_SETUP - (8 << _IOC_SIZESHIFT), &setup), ENOTTY);
	assert_fails(ioctl(fd, PTCAP_IOC_CAPS + (4096 << _IOC_SIZESHIFT), &setup), ENOTTY);
	assert_fails(ioctl(fd, PTCAP_IOC_SETUP, NULL), EFAULT);
	assert_fails(ioctl(fd, PTCAP_IOC_CAPS, NULL), EFAULT);
	assert_fails(ioctl(fd, PTCAP_IOC_STOP, 1), EINVAL);
	setup.flags = 1;
	assert_fails(ioctl(fd, PTCAP_IOC_SETUP, &setup), EINVAL);
	setup.flags = 0;
	for (size_t i = 0; i < ARRAY_SIZE(setup.reserved); i++) {
		setup.reserved[i] = 1;
		assert_fails(ioctl(fd, PTCAP_IOC_SETUP, &setup), EINVAL);
		setup.reserved[i] = 0;
	}
	assert_int_equal(ioctl(fd, PTCAP_IOC_SETUP, &setup), 0);
	assert_fails(ioctl(fd, PTCAP_IOC_ADD_CPU, &(struct ptcap_cpu){ .reserved = 1 }), EINVAL);
	assert_fails(add_cpu(fd, 2), ENODEV);
	assert_fails(add_cpu(fd, UINT32_MAX), ENODEV);
	close(fd);
}

static int map_error(int fd, u64 size, int protection, int flags, u64 offset)
{
	void *at = mmap(NULL, size, protection, flags, fd, (off_t)offset);

	return at == MAP_FAILED ? errno : munmap(at, size);
}

static void only_the_tail_is_writable(void **state __maybe_unused)
{
	struct session s = session_start(PTCAP_MODE_STREAM, RING, 0);
	const u64 data = PTCAP_MAP_OFFSET(0, PTCAP_MAP_DATA), status = 0;
	const int writable = PROT_READ | PROT_WRITE;

	assert_int_equal(map_error(s.fd, RING, PROT_READ, MAP_SHARED, data), 0);
	assert_int_equal(map_error(s.fd, RING, writable, MAP_SHARED, data), EACCES);
	assert_int_equal(map_error(s.fd, SESSION_PAGE, writable, MAP_SHARED, status), EACCES);
	assert_fails(mprotect(s.data, RING, writable), EACCES);
	assert_fails(mprotect((void *)s.status, SESSION_PAGE, writable), EACCES);
	assert_int_equal(map_error(s.fd, RING, PROT_READ, MAP_PRIVATE, data), EINVAL);
	assert_int_equal(map_error(s.fd, 3 * RING, PROT_READ, MAP_SHARED, data), EINVAL);
	assert_int_equal(map_error(s.fd, RING, PROT_READ, MAP_SHARED, status), EINVAL);
	assert_int_equal(map_error(s.fd, RING, PROT_READ, MAP_SHARED, data + SESSION_PAGE), EINVAL);
	assert_int_equal(map_error(s.fd, RING, PROT_READ, MAP_SHARED, PTCAP_MAP_OFFSET(0, 3)),
			 EINVAL);
	assert_int_equal(
		map_error(s.fd, RING, PROT_READ, MAP_SHARED, data + PTCAP_MAP_OFFSET(1, 0)),
		EINVAL);
	assert_ptr_equal(mremap(s.data, 2 * RING, 4 * RING, MREMAP_MAYMOVE), MAP_FAILED);
	session_close(&s);
}

static void a_new_ring_holds_nothing_old(void **state __maybe_unused)
{
	for (int round = 0; round < 2; round++) {
		struct session session = session_start(PTCAP_MODE_STREAM, RING, 0);

		for (u64 i = SESSION_PAGE; i < RING; i++)
			assert_int_equal(session.data[i], 0);
		write_numbers(1ULL << 60, RING);
		session_close(&session);
	}
}

static void gates_name_a_writable_session(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_RING, RING, 0);
	int read_only = open(PTCAP_DEVICE, O_RDONLY | O_CLOEXEC);
	struct perf_event_attr attr = gate_attr(read_only);

	assert_fails(ioctl(read_only, PTCAP_IOC_STOP, 0), EBADF);
	assert_fails(open_event(&attr, 0, -1), EBADF);
	attr.config1 = session.gate;
	assert_fails(open_event(&attr, 0, -1), EBADF);
	attr.config1 = 1ULL << 32 | session.fd;
	assert_fails(open_event(&attr, 0, -1), EINVAL);
	attr.config1 = session.fd;
	attr.config = 1;
	assert_fails(open_event(&attr, 0, -1), EINVAL);
	close(read_only);
	session_close(&session);
}

static void rights_are_those_of_the_opener(void **state __maybe_unused)
{
	struct ptcap_setup setup = numbers_setup(PTCAP_MODE_RING, RING);
	struct perf_event_attr attr;
	int fd, gate;

	assert_int_equal(chown(PTCAP_DEVICE, NOBODY, 0) | seteuid(NOBODY), 0);
	fd = open(PTCAP_DEVICE, O_RDWR | O_CLOEXEC);
	assert_int_equal(seteuid(0) | chown(PTCAP_DEVICE, 0, 0), 0);
	assert_int_equal(ioctl(fd, PTCAP_IOC_SETUP, &setup), 0);

	attr = gate_attr(fd);
	gate = open_event(&attr, 0, 0);
	assert_return_code(gate, errno);
	assert_fails(open_event(&attr, -1, 0), EACCES);
	attr.exclude_kernel = 0;
	assert_fails(open_event(&attr, 0, 0), EACCES);
	close(gate);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_out_of_order),
		cmocka_unit_test(sizes_pointers_and_padding),
		cmocka_unit_test(only_the_tail_is_writable),
		cmocka_unit_test(a_new_ring_holds_nothing_old),
		cmocka_unit_test(gates_name_a_writable_session),
		cmocka_unit_test(rights_are_those_of_the_opener),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
