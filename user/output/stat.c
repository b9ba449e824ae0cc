// SPDX-License-Identifier: MIT
/* --format=stat: the totals, one to a line. */
#include <inttypes.h>

#include "output/counts.h"

struct stat_sink {
	struct sink sink;
	FILE *out;
};

static int finish(struct sink *sink, const struct totals *totals, struct error *err)
{
	FILE *out = container_of(sink, struct stat_sink, sink)->out;

	fprintf(out, "trace bytes: %" PRIu64 "\n", totals->trace_bytes);
	fprintf(out, "skipped bytes: %" PRIu64 "\n", totals->skipped_bytes);
	fprintf(out, "instructions: %" PRIu64 "\n", totals->instructions);
	fprintf(out, "branches: %" PRIu64 "\n", totals->branches);
	fprintf(out, "errors: %" PRIu64 "\n", totals->errors);
	fprintf(out, "gaps: %" PRIu64 "\n", totals->gaps);
	return fflush(out) ? failure(err, errno, "cannot write the output: %m") : 0;
}

static void release(struct sink *sink)
{
	free(sink);
}

int stat_sink_new(FILE *out, struct sink **sink, struct error *err)
{
	struct stat_sink *stat = malloc(sizeof(*stat));

	if (!stat)
		return no_memory(err);
	*stat = (struct stat_sink){ .sink = { .finish = finish, .free = release }, .out = out };
	*sink = &stat->sink;
	return 0;
}
