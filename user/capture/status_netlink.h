/* SPDX-License-Identifier: MIT */
/* Asks ptcap.ko about itself over generic netlink, which takes no rights. */
#ifndef PTCAP_CAPTURE_STATUS_NETLINK_H
#define PTCAP_CAPTURE_STATUS_NETLINK_H

#include "base/array.h"
#include "base/error.h"
#include "uapi/ptcap.h"

/* One ring's numbers, by PTCAP_ATTR_*. */
struct ring_report {
	u64 value[PTCAP_ATTR_MAX + 1];
};

struct module_report {
	struct ptcap_caps caps;
	ARRAY(struct ring_report) rings;
};

/* -ENOENT if the module is not loaded. Free rings.at even after a failure. */
int module_query(struct module_report *report, struct error *err);

#endif
