/* SPDX-License-Identifier: GPL-2.0 */
/* Borrowing a CPU's PT unit from perf. All of these sleep. */
#ifndef PTCAP_CLAIM_H
#define PTCAP_CLAIM_H

#include "ring.h"

/* Finds perf's intel_pt PMU, once the gate is registered. */
int ptcap_claim_init(void);
void ptcap_claim_exit(void);

int ptcap_claim(struct ptcap_ring *ring);
/* On return the hardware is as it was found, and no longer knows the ring. */
void ptcap_unclaim(struct ptcap_ring *ring);

/* Ends every ring for @reason, and refuses claims until it is lifted. */
void ptcap_claims_bar(enum ptcap_reason reason);
void ptcap_claims_lift(enum ptcap_reason reason);

#endif
