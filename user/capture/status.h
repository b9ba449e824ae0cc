/* SPDX-License-Identifier: MIT */
/* What this machine can trace, who is tracing, and what stands in the way. */
#ifndef PTCAP_CAPTURE_STATUS_H
#define PTCAP_CAPTURE_STATUS_H

#include "base/text.h"

/* Adds the report to @out. Fails, with the cause and its remedy, if the caller cannot record now.
 */
int status_report(struct buffer *out, struct error *err);

/* The failure to give when the kernel has no intel_pt PMU. */
int status_no_pt(struct error *err);

#endif
