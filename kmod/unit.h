/* SPDX-License-Identifier: GPL-2.0 */
/* Each CPU's PT unit: which ring has it, which gates are open there, and when it is serviced. */
#ifndef PTCAP_UNIT_H
#define PTCAP_UNIT_H

#include <linux/list.h>

#include "ring.h"

/* A gate event, as a unit sees it. */
struct ptcap_gate {
	struct list_head node; /* in its unit's list while it is scheduled */
	struct ptcap_session *session;
	struct ptcap_scope scope;
	bool open;
};

int ptcap_unit_init(void);
void ptcap_unit_exit(void);

/* These sleep, and need the CPU hotplug lock. After a detach nothing refers to the ring. */
int ptcap_unit_attach(struct ptcap_ring *ring);
void ptcap_unit_detach(struct ptcap_ring *ring);

/* These bring the hardware of all the session's CPUs into line with its state, and wait. */
void ptcap_unit_arm_all(struct ptcap_session *session);
void ptcap_unit_service_all(struct ptcap_session *session);
/* The same, and rings that overwrite go on with a PSB. */
void ptcap_unit_flush_all(struct ptcap_session *session);
/* The same for one CPU, without waiting. */
void ptcap_unit_kick(unsigned int cpu);

/* The rest act on this CPU, and need interrupts off. */
void ptcap_unit_add_gate(struct ptcap_gate *gate);
void ptcap_unit_remove_gate(struct ptcap_gate *gate);
void ptcap_unit_end(enum ptcap_reason reason);

/* These are safe in an NMI as well. */
void ptcap_unit_set_gate(struct ptcap_gate *gate, bool open);
struct ptcap_ring *ptcap_unit_ring(void);
/* For a crash: freezes every session, and briefly waits for the other CPUs to publish. */
void ptcap_unit_freeze_all(void);
/* Whether the running code is @session's to trace, running or not. */
bool ptcap_unit_follows(const struct ptcap_session *session);

#endif
