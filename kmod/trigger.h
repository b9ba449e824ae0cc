/* SPDX-License-Identifier: GPL-2.0 */
/* Perf events that freeze a session. Call under its lock; it has no triggers until it asks. */
#ifndef PTCAP_TRIGGER_H
#define PTCAP_TRIGGER_H

#include "session.h"

int ptcap_triggers_add(struct ptcap_session *session, const struct ptcap_trigger *arg);
int ptcap_triggers_set_policy(struct ptcap_session *session,
			      const struct ptcap_trigger_policy *policy);

/* These take NULL too. */
void ptcap_triggers_report(struct ptcap_triggers *triggers, struct ptcap_state *state);
void ptcap_triggers_free(struct ptcap_triggers *triggers);

#endif
