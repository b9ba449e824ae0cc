// SPDX-License-Identifier: MIT
/* Triggers, as the device offers them. */
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <sys/wait.h>

#include "support/session.h"

#define RING (64 * KIB)
#define SLOW_US 400000

__attribute__((noinline)) static void enter(void)
{
	asm volatile("nop" : : : "memory");
}

__attribute__((noinline)) static void leave(void)
{
	asm volatile("nop; nop" : : : "memory");
}

static int add_trigger(const struct session *session, void (*function)(void), u32 role)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_BREAKPOINT,
					.size = sizeof(attr),
					.bp_type = HW_BREAKPOINT_X,
					.bp_addr = (uintptr_t)function,
					.bp_len = sizeof(long),
					.disabled = 1,
					.exclude_kernel = 1 };
	struct ptcap_trigger trigger = { .perf_fd = open_event(&attr, 0, -1), .role = role };
	int ret = ioctl(session->fd, PTCAP_IOC_ADD_TRIGGER, &trigger) ? errno : 0;

	close(trigger.perf_fd);
	return ret;
}

static void set_policy(const struct session *session, struct ptcap_trigger_policy policy)
{
	assert_return_code(ioctl(session->fd, PTCAP_IOC_TRIGGER_POLICY, &policy), errno);
}

static void the_ring_ends_at_the_nth_hit(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_RING, RING, 1);
	struct ptcap_state frozen;

	assert_int_equal(add_trigger(&session, enter, PTCAP_TRIGGER_HIT), 0);
	set_policy(&session, (struct ptcap_trigger_policy){ .skip_hits = 2 });
	for (u64 i = 0; i < 5; i++) {
		write_numbers(i, 1);
		enter();
	}
	assert_int_equal(session_events(&session), POLLPRI);
	assert_fails(ioctl(session.fd, PTCAP_IOC_START, 0), EBADFD);
	session_do(&session, PTCAP_IOC_STOP);
	frozen = session_state(&session);
	assert_int_equal(frozen.reason, PTCAP_REASON_TRIGGER);
	assert_true(frozen.cpu == 1 && frozen.tid == (u32)gettid());
	assert_true(frozen.hits == 5 && frozen.missed_hits == 2);
	assert_int_equal(session_numbers(&session).count, 3);

	session_do(&session, PTCAP_IOC_START);
	assert_int_equal(session_events(&session), 0);
	write_numbers(9, 2);
	enter();
	write_numbers(11, 2);
	session_do(&session, PTCAP_IOC_STOP);
	assert_true(session_numbers(&session).first == 9 && session_numbers(&session).count == 2);
	session_close(&session);
}

static void hits_wait_for_the_delay_and_for_a_gate(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_RING, RING, 0);

	assert_int_equal(add_trigger(&session, enter, PTCAP_TRIGGER_HIT), 0);
	set_policy(&session, (struct ptcap_trigger_policy){ .delay_ns = 3600 * NSEC_PER_SEC });
	enter();
	set_policy(&session, (struct ptcap_trigger_policy){});
	ioctl(session.gate, PERF_EVENT_IOC_DISABLE, 0);
	enter();
	assert_int_equal(session_state(&session).hits, 0);
	ioctl(session.gate, PERF_EVENT_IOC_ENABLE, 0);
	enter();
	assert_int_equal(session_state(&session).state, PTCAP_STATE_FROZEN);
	session_close(&session);
}

__attribute__((noinline)) static void call(useconds_t sleep, bool recurse)
{
	enter();
	if (sleep)
		usleep(sleep);
	if (recurse)
		call(0, false);
	write_numbers(recurse, 1);
	leave();
	asm volatile("");
}

static void a_slow_call_freezes_at_its_own_return(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_RING, RING, 0);

	assert_int_equal(add_trigger(&session, enter, PTCAP_TRIGGER_ENTRY), 0);
	assert_int_equal(add_trigger(&session, leave, PTCAP_TRIGGER_RETURN), 0);
	set_policy(&session,
		   (struct ptcap_trigger_policy){ .min_duration_ns = 3600 * NSEC_PER_SEC });
	call(0, true);
	session_do(&session, PTCAP_IOC_STOP);
	assert_int_equal(session_state(&session).hits, 0);

	session_do(&session, PTCAP_IOC_START);
	set_policy(&session,
		   (struct ptcap_trigger_policy){ .min_duration_ns = SLOW_US * NSEC_PER_USEC });
	leave();
	call(SLOW_US, true);
	write_numbers(2, 1);
	session_do(&session, PTCAP_IOC_STOP);
	assert_true(session_state(&session).duration_ns >= SLOW_US * NSEC_PER_USEC);
	assert_int_equal(session_numbers(&session).count, 2);
	session_close(&session);
}

__attribute__((noinline)) static void call_below(int frames, useconds_t sleep)
{
	if (frames)
		call_below(frames - 1, sleep);
	else if (sleep)
		call(sleep, false);
	else
		enter();
	asm volatile("");
}

static void calls_that_never_return_hide_no_later_one(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_RING, RING, 0);

	assert_int_equal(add_trigger(&session, enter, PTCAP_TRIGGER_ENTRY), 0);
	assert_int_equal(add_trigger(&session, leave, PTCAP_TRIGGER_RETURN), 0);
	set_policy(&session, (struct ptcap_trigger_policy){ .min_duration_ns = NSEC_PER_MSEC });
	for (int frames = 0; frames < 8; frames++) {
		call_below(frames, 0);
		call_below(frames + 1, 2000);
		assert_int_equal(session_state(&session).hits, frames + 1);
	}
	session_close(&session);
}

static void triggers_of_exited_tasks_make_room(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_RING, RING, 0);
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1 };

	for (int added = 0; added <= PTCAP_MAX_TRIGGERS;) {
		struct ptcap_trigger trigger = { .role = PTCAP_TRIGGER_HIT };
		pid_t child = fork();
		int refused = 0;

		if (!child)
			_exit(pause());
		assert_return_code(child, errno);
		trigger.perf_fd = open_event(&attr, child, -1);
		for (int i = 0; i < 128; i++, added++)
			refused += ioctl(session.fd, PTCAP_IOC_ADD_TRIGGER, &trigger) != 0;
		close(trigger.perf_fd);
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
		assert_int_equal(refused, 0);
	}
	session_close(&session);
}

static void wrong_triggers_are_refused(void **state __maybe_unused)
{
	struct session session = session_start(PTCAP_MODE_RING, RING, 0);
	struct ptcap_trigger trigger = { .perf_fd = session.fd, .role = PTCAP_TRIGGER_HIT };

	assert_fails(ioctl(session.fd, PTCAP_IOC_ADD_TRIGGER, &trigger), EBADF);
	trigger.perf_fd = -1;
	assert_fails(ioctl(session.fd, PTCAP_IOC_ADD_TRIGGER, &trigger), EBADF);
	trigger.perf_fd = session.gate;
	assert_fails(ioctl(session.fd, PTCAP_IOC_ADD_TRIGGER, &trigger), EOPNOTSUPP);
	trigger.reserved = 1;
	assert_fails(ioctl(session.fd, PTCAP_IOC_ADD_TRIGGER, &trigger), EINVAL);
	assert_int_equal(add_trigger(&session, enter, PTCAP_TRIGGER_RETURN + 1), EINVAL);
	assert_fails(ioctl(session.fd, PTCAP_IOC_TRIGGER_POLICY,
			   &(struct ptcap_trigger_policy){ .reserved = 1 }),
		     EINVAL);
	session_close(&session);

	session = session_start(PTCAP_MODE_STREAM, RING, 0);
	assert_int_equal(add_trigger(&session, enter, PTCAP_TRIGGER_HIT), EOPNOTSUPP);
	session_close(&session);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_ring_ends_at_the_nth_hit),
		cmocka_unit_test(hits_wait_for_the_delay_and_for_a_gate),
		cmocka_unit_test(a_slow_call_freezes_at_its_own_return),
		cmocka_unit_test(calls_that_never_return_hide_no_later_one),
		cmocka_unit_test(triggers_of_exited_tasks_make_room),
		cmocka_unit_test(wrong_triggers_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
