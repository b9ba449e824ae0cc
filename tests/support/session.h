/* SPDX-License-Identifier: MIT */
/* Drives /dev/ptcap directly, for cmocka tests on the PT machine. Failures are assertions. */
#ifndef PTCAP_TESTS_SESSION_H
#define PTCAP_TESTS_SESSION_H

#include <errno.h>
#include <linux/perf_event.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/size.h"
#include "uapi/ptcap.h"

#include <cmocka.h>

#define SESSION_PAGE 4096
/* What write_numbers() adds to the trace for each. */
#define NUMBER_BYTES 10

#define assert_fails(call, code)               \
	do {                                   \
		assert_int_equal(call, -1);    \
		assert_int_equal(errno, code); \
	} while (0)

/* One CPU's ring. It traces PTWRITE alone, so its content can be predicted exactly. */
struct session {
	int fd, gate;
	u32 cpu;
	u64 size;
	volatile struct ptcap_ring_status *status;
	volatile u64 *tail;
	u8 *data; /* the ring, twice */
};

void pin_to(u32 cpu);
int open_device(void);
struct ptcap_setup numbers_setup(u32 mode, u64 size);
int add_cpu(int fd, u32 cpu);
struct perf_event_attr gate_attr(int fd);
int open_event(const struct perf_event_attr *attr, pid_t pid, int cpu);

/* Moves the caller to @cpu, and traces it there. */
struct session session_start(u32 mode, u64 size, u32 cpu);
void session_map(struct session *session, u32 cpu);
void session_do(const struct session *session, unsigned long command);
struct ptcap_state session_state(const struct session *session);
short session_events(const struct session *session);
/* Adds a stream's unread data to @to, and frees its room. */
void session_drain(const struct session *session, struct buffer *to);
void session_unmap(const struct session *session);
void session_close(const struct session *session);

void write_numbers(u64 first, u64 count);

struct numbers {
	u64 first, count;
};

/* The numbers in a trace that starts with a PSB. They must be consecutive. */
struct numbers read_numbers(const u8 *trace, size_t size);
/* The same for a stopped session in ring or linear mode, from its first PSB. */
struct numbers session_numbers(const struct session *session);

#endif
