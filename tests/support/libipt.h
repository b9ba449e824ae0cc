/* SPDX-License-Identifier: MIT */
/* libipt as an oracle. Its header shares names with ours, so only libipt.c includes it. */
#ifndef PTCAP_TESTS_LIBIPT_H
#define PTCAP_TESTS_LIBIPT_H

#include "support/run.h"

/* A packet in the terms of our struct pt_packet, but with its type as the start of perf's text. */
struct libipt_packet {
	const char *name;
	size_t offset, size;
	u64 payload;
	u16 detail;
	bool fup;
	bool has_payload; /* false where libipt keeps only some fields of it */
};

typedef ARRAY(struct libipt_packet) libipt_packets;

/* The packets from the start of @data up to its end, or to the first that libipt refuses. */
libipt_packets libipt_read_packets(const u8 *data, size_t size);

typedef ARRAY(u64) libipt_addresses;

/* The instructions that libipt finds in a run's trace, up to the first error. */
libipt_addresses libipt_decode(const struct run *run);

#endif
