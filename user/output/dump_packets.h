/* SPDX-License-Identifier: MIT */
/* Lists packets with their bytes, a line each, as perf does. */
#ifndef PTCAP_OUTPUT_DUMP_PACKETS_H
#define PTCAP_OUTPUT_DUMP_PACKETS_H

#include "base/text.h"

#define DUMP_WRITE_SIZE (64 << 10)

/* Zero it, then set @fd. */
struct packet_dump {
	int fd;
	struct buffer
		text; /* not yet written; the caller may add to it, and writes the last of it */
	struct known_line *known;
};

/* A heading, then every packet. Unlike a decoder, it starts at the first byte, PSB or not. */
int dump_packets(struct packet_dump *dump, const u8 *data, size_t size, struct error *err);
void packet_dump_free(struct packet_dump *dump);

#endif
