/* SPDX-License-Identifier: MIT */
/* The kernel's tracepoints, as tracefs describes them. */
#ifndef PTCAP_CAPTURE_TRACEPOINTS_H
#define PTCAP_CAPTURE_TRACEPOINTS_H

#include "base/buffer.h"
#include "base/error.h"

struct tracepoint {
	char *name; /* SYSTEM:NAME */
	u64 id;
	u64 limit; /* the caller's */
};

typedef ARRAY(struct tracepoint) tracepoint_list;

/* Adds those that match @glob and are not in @list yet. No match is an error with near names. */
int tracepoints_find(const char *glob, u64 limit, tracepoint_list *list, struct error *err);
void tracepoints_free(tracepoint_list *list);

/* The content of FEATURE_TRACING_DATA: the formats that print these tracepoints. */
int tracepoints_describe(const tracepoint_list *list, struct buffer *out, struct error *err);

#endif
