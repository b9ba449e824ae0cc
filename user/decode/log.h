/* SPDX-License-Identifier: MIT */
/*
 * The debug log. It replays the plain walker a packet at a time, so a decode pays nothing for it
 * until there is something to write.
 */
#ifndef PTCAP_DECODE_LOG_H
#define PTCAP_DECODE_LOG_H

#include "decode/chunk.h"
#include "decode/decode.h"

struct log;

int log_new(const struct recording *recording, const struct decode_options *options,
	    const struct pt_rules *rules, struct log **log);
void log_free(struct log *log);

/* These two write to the full log only. */
int log_chunk(struct log *log, const struct chunk *chunk, struct error *err);
int log_record(struct log *log, const struct sideband *record, struct error *err);

/* Writes an error and what led up to it, from its stream's last two chunks. Either may be NULL. */
int log_error(struct log *log, const struct slice *error, const struct chunk *chunk,
	      const struct chunk *earlier, struct error *err);

#endif
