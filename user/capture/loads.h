/* SPDX-License-Identifier: MIT */
/*
 * Catches modules as they load. The kernel logs no record for one, and frees its initialization
 * code soon after running it. So on each CPU an urgent thread waits for the tracepoint that comes
 * just before that code, and gets ahead of the loader there.
 */
#ifndef PTCAP_CAPTURE_LOADS_H
#define PTCAP_CAPTURE_LOADS_H

#include "capture/kcore.h"

/* A zeroed one is stopped. */
struct loads {
	struct kcore *kcore;
	int stop;
	size_t nr;
	struct load_watcher *watchers;
};

/* Gives a notice if it cannot. */
void loads_start(struct loads *loads, struct kcore *kcore, const id_list *cpus);
void loads_stop(struct loads *loads);

#endif
