/* SPDX-License-Identifier: MIT */
/* Small facts about this machine, from /proc and /sys. */
#ifndef PTCAP_CAPTURE_SYSTEM_H
#define PTCAP_CAPTURE_SYSTEM_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/size.h"
#include "image/search.h"

#define PT_PMU_DIR "/sys/bus/event_source/devices/intel_pt"

/* The number that a file starts with, decimal or after 0x. */
int read_number(int dir, const char *path, u64 *value);

int online_cpus(id_list *cpus, struct error *err);

typedef ARRAY(pid_t) pid_list;

/* How often to look for threads that were born while we attached to the others. */
#define ATTACH_PASSES 3

bool pid_list_has(const pid_list *list, pid_t pid);

/* Both add to @list. A process that has gone has no threads. */
int list_processes(pid_list *list, struct error *err);
int list_threads(pid_t pid, pid_list *list, struct error *err);

/* The process of a thread, or -ESRCH. */
pid_t process_of(pid_t tid);

u64 monotonic_ns(void);

/* Puts this thread ahead of ordinary ones, if it has the right, or back among them. */
void set_urgent(bool urgent);

#endif
