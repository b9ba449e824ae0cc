/* SPDX-License-Identifier: MIT */
/* The records of a perf.data file, directory or pipe, one by one and decompressed. */
#ifndef PTCAP_PERFDATA_INPUT_H
#define PTCAP_PERFDATA_INPUT_H

#include <limits.h>
#include <stdio.h>
#include <zstd.h>

#include "perfdata/file.h"

/* Of the trace or tracepoint formats after one record of a pipe. */
#define INPUT_MAX_PAYLOAD (1ULL << 36)
/* Compressed records may grow by this factor, and by the allowance on top. */
#define INPUT_MAX_EXPANSION 256
#define INPUT_EXPANSION_ALLOWANCE (64ULL << 20)

/* It lasts until the next one is read. */
struct input_record {
	const struct perf_event_header *header; /* aligned */
	struct bytes bytes;			/* the same, with its size */
	struct bytes payload;			/* what follows outside that size */
	u64 offset;				/* for messages */
};

struct input {
	const char *name;
	bool whole; /* set before opening: never live */
	bool directory;
	bool live;	 /* a pipe; otherwise all of it is in @map */
	time_t modified; /* 0 unless it is a file */
	struct bytes map;
	struct perfdata file;
	struct notices *notices;

	FILE *stream;
	struct reader rest; /* of the mapped records */
	u64 offset;	    /* of the next record */
	u64 record[(UINT16_MAX + 1) / sizeof(u64)];
	u8 *payload; /* live: the last one's */

	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed;
	u8 *packed_copy, *unpacked;
	struct reader unpacked_rest;
	u64 allowance;
};

/* "-" is standard input. With @raw, the bytes are only put in @map. Close it even on failure. */
int input_open(struct input *input, const char *path, bool raw, struct notices *notices,
	       struct error *err);
/* Starts again on the bytes of @first, which is not live and must outlive @input. */
int input_reopen(struct input *input, const struct input *first, struct error *err);
void input_close(struct input *input);

/*
 * Returns 1 for a record and 0 at the end. Those that describe the file are taken into @file, and
 * returned as well. Damage is skipped with a notice.
 */
int input_next(struct input *input, struct input_record *record, struct error *err);

/* Whether a pipe has more to read at once. */
bool input_ready(const struct input *input);

/* The caller becomes the owner of the last record's payload. NULL if it needs none. */
void *input_take_payload(struct input *input);

static inline bool input_maps(const struct input *input, const void *data)
{
	return (uintptr_t)data - (uintptr_t)input->map.data < input->map.size;
}

#endif
