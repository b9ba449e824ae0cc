/* SPDX-License-Identifier: GPL-2.0 */
/* How a ring fills, in each mode. Call on the ring's CPU with interrupts off, unless noted. */
#ifndef PTCAP_STREAM_H
#define PTCAP_STREAM_H

#include "ring.h"

/* Saves the registers and tries the hardware out. -EBUSY or -ECONNREFUSED leave it as it was. */
int ptcap_stream_open(struct ptcap_ring *ring);
/* Stops for good and restores the registers. Any reason but NONE is left as a gap. */
void ptcap_stream_close(struct ptcap_ring *ring, enum ptcap_reason reason);

/* These two want the ring paused. */
void ptcap_stream_arm(struct ptcap_ring *ring);
void ptcap_stream_disarm(struct ptcap_ring *ring, enum ptcap_reason reason);

/* Starts tracing, if there is room. */
void ptcap_stream_resume(struct ptcap_ring *ring, const struct ptcap_scope *scope);
/* Stops tracing and publishes what was written. */
void ptcap_stream_pause(struct ptcap_ring *ring);
/* Only stops tracing; a pause must follow. Safe in an NMI. */
void ptcap_stream_halt(struct ptcap_ring *ring);

/* Whether the reader should come. Safe on any CPU. */
bool ptcap_stream_readable(const struct ptcap_ring *ring);

#endif
