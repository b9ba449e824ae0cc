/* SPDX-License-Identifier: GPL-2.0 */
/* A session: an open file of the device, with its rings and its run state. */
#ifndef PTCAP_SESSION_H
#define PTCAP_SESSION_H

#include <linux/cpumask.h>
#include <linux/irq_work.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/uidgid.h>

#include <uapi/ptcap.h>

struct ptcap_session {
	/* The file has one, and each gate. The rings go with the file, which mappings hold. */
	struct kref ref;
	struct list_head node; /* in ptcap_sessions */

	/* Fixed at open. */
	u64 id;
	struct pid *owner;
	kuid_t uid;
	bool privileged;

	/* Serialises the ioctls. It is taken before mmap_lock, so mmap() does without. */
	struct mutex lock;
	bool started;
	unsigned int nr_cpus, last_cpu; /* added so far */
	struct ptcap_triggers *triggers;

	/* Written once under the lock, and read without: mode after the rest, a ring when whole. */
	u32 mode;
	u64 ctl, ring_size, wakeup_bytes;
	struct ptcap_ring **rings; /* by CPU */
	cpumask_var_t cpus;

	/* Changed from any context. */
	atomic_t state;
	atomic_t live_rings;
	atomic_t freeze_reason; /* whoever sets it fills in freeze */
	struct {
		u32 cpu, tid;
		u64 tsc, duration_ns;
	} freeze;
	u32 end_reason;

	wait_queue_head_t readers;
	struct irq_work wake, spread_freeze;
};

/* Every open session, oldest first. */
extern struct list_head ptcap_sessions;
extern struct mutex ptcap_sessions_lock;

struct ptcap_session *ptcap_session_open(void);
void ptcap_session_close(struct ptcap_session *session);
struct ptcap_session *ptcap_session_get(struct ptcap_session *session);
void ptcap_session_put(struct ptcap_session *session);

/* The ioctls, under the session's lock. */
int ptcap_session_setup(struct ptcap_session *session, const struct ptcap_setup *setup);
int ptcap_session_add_cpu(struct ptcap_session *session, const struct ptcap_cpu *arg);
int ptcap_session_start(struct ptcap_session *session);
void ptcap_session_stop(struct ptcap_session *session);
void ptcap_session_report(struct ptcap_session *session, struct ptcap_state *state);

/* The rest need no lock. */
__poll_t ptcap_session_poll(struct ptcap_session *session);
struct ptcap_ring *ptcap_session_ring(const struct ptcap_session *session, unsigned long cpu);

/* These run on a CPU that holds one of the session's rings, with interrupts off or in an NMI. */
void ptcap_session_wake(struct ptcap_session *session);
void ptcap_session_ring_ended(struct ptcap_session *session, enum ptcap_reason reason);
/* Returns false if the session was not running. */
bool ptcap_session_freeze(struct ptcap_session *session, enum ptcap_reason reason, u64 duration_ns);

static inline enum ptcap_run_state ptcap_session_state(const struct ptcap_session *session)
{
	return atomic_read_acquire(&session->state);
}

/* 0 before SETUP. */
static inline u32 ptcap_session_mode(const struct ptcap_session *session)
{
	/* Pairs with the release in ptcap_session_setup(). */
	return smp_load_acquire(&session->mode);
}

#endif
