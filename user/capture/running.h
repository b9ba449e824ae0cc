/* SPDX-License-Identifier: MIT */
/* Records for the threads and mappings that were there before the kernel logged any. */
#ifndef PTCAP_CAPTURE_RUNNING_H
#define PTCAP_CAPTURE_RUNNING_H

#include "capture/system.h"

/* Adds the processes that @threads belong to, as /proc shows them now, at time 0. */
int running_describe(const pid_list *threads, struct buffer *records, struct error *err);

/* Adds the executable mappings that thread @tid of process @pid sees. False if there are none. */
bool running_mappings(pid_t pid, pid_t tid, struct buffer *records);

/* Adds a thread that inherits nothing from whatever had its number before. */
void running_add_thread(struct buffer *records, u32 pid, u32 tid, const char *comm, u64 time);

#endif
