/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping the rings for a crash dump. */
#ifndef PTCAP_CRASH_H
#define PTCAP_CRASH_H

#include "ring.h"

int ptcap_crash_init(void);
void ptcap_crash_exit(void);

/* Fills in ring->label, once the ring has its CPU. */
void ptcap_crash_label(struct ptcap_ring *ring);
/* After an oops has frozen @session, sleeps until it is clear that no panic follows. */
void ptcap_crash_settle(const struct ptcap_session *session);

#endif
