/* SPDX-License-Identifier: MIT */
/* Turns the records of a file or pipe into a recording's streams, sideband and timeline. */
#ifndef PTCAP_DECODE_INTAKE_H
#define PTCAP_DECODE_INTAKE_H

#include "decode/changes.h"
#include "decode/streams.h"
#include "perfdata/input.h"

/* A record that waits for its turn. */
struct waiting {
	struct sideband entry;
	u64 key, order;
};

struct intake {
	struct recording *recording;
	struct recording_options options;
	struct input input;
	struct notices notices;
	struct streams streams;
	struct changes changes;
	bool configured;

	ARRAY(struct waiting) waiting;
	u64 nr_records;
	u64 tsc; /* of the last thing delivered */
	/*
	 * A round reads every ring once. So when one ends, all is in up to the latest time that was
	 * seen in the round before it.
	 */
	u64 latest, latest_last_round, complete;
	u64 mark_offset, complete_at_mark; /* for recorders whose trace lags behind */
	bool needs_all;			   /* nothing can be decoded before the end */
};

static inline bool is_kernel_record(const struct perf_event_header *record)
{
	return record->type && record->type <= PERF_RECORD_AUX_OUTPUT_HW_ID;
}

/* Gives the event of one of those, or NULL if the record is damaged. */
const struct event *sideband_parse(const struct perfdata *file,
				   const struct perf_event_header *record, struct sample *sample);

/* Reads until the horizon has moved and no more is ready, or to the end. */
int intake_read(struct intake *intake, struct error *err);
void intake_free(struct intake *intake);

/* Fills the recording's settings from the file's. */
int intake_configure(struct intake *intake, struct error *err);
/* Makes one stream of all the input, and one process of the options' sources. */
int intake_raw(struct intake *intake, struct error *err);

#endif
