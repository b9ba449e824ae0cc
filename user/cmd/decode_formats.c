// SPDX-License-Identifier: MIT
/* The values of --format. */
#include "cmd/decode_command.h"
#include "output/counts.h"
#include "output/dump.h"
#include "output/json.h"

#define TEXT (1 << SCOPE_TEXT)
#define SELECTION (1 << SCOPE_SELECTION)
#define EVENTS (1 << SCOPE_EVENTS)
#define SHARD (1 << SCOPE_SHARD)
#define STACKS(format) .from_start = true, .create = create_stacks, .detail = &(format)

static int create_script(const struct command *command, const struct recording *recording,
			 FILE *out, struct sink **sink, struct error *err)
{
	return script_sink_new(&command->script, recording, command->decode.threads, out, sink,
			       err);
}

static int create_json(const struct command *command, const struct recording *recording, FILE *out,
		       struct sink **sink, struct error *err)
{
	return json_sink_new(&command->script.itrace, &command->script.selection, recording,
			     command->decode.threads, out, sink, err);
}

static int create_census(const struct command *command, const struct recording *recording,
			 FILE *out, struct sink **sink, struct error *err)
{
	return census_sink_new(command->format->detail, &command->script.selection, recording,
			       &command->decode, out, sink, err);
}

const struct format formats[] = {
	{ "script", "the text of perf script", TEXT | EVENTS | SELECTION | SHARD,
	  .create = create_script },
	{ "json", "one event a line, for programs", EVENTS | SELECTION | SHARD,
	  .create = create_json },
	{ "stat", "totals, as 'name: integer' lines", SELECTION | SHARD, .create = create_census,
	  .detail = &stat_format },
	{ "edges", "FROM TO COUNT for each taken branch", SELECTION | SHARD, .pinned = true,
	  .create = create_census, .detail = &edges_format },
	{ "report", "an exact profile: self and total time and instructions",
	  SELECTION | 1 << SCOPE_REPORT, STACKS(report_format) },
	{ "latency", "how long each function's calls took; with -S NAME, a histogram", SELECTION,
	  STACKS(latency_format) },
	{ "perfetto", "a timeline of calls, for ui.perfetto.dev", SELECTION | 1 << SCOPE_TIMELINE,
	  STACKS(perfetto_format) },
	{ "folded", "each call stack on a line, with its weight", SELECTION | 1 << SCOPE_FLAMES,
	  STACKS(folded_format) },
	{ "flamegraph", "the same as an SVG picture", SELECTION | 1 << SCOPE_FLAMES,
	  STACKS(flamegraph_format) },
	{ "lcov", "line, function and branch coverage, for genhtml", SELECTION | SHARD,
	  .create = create_census, .detail = &lcov_format },
	{ "bolt", "one file's profile, for perf2bolt --pa", SELECTION | SHARD,
	  .create = create_census, .detail = &bolt_format },
	{ "autofdo", "one file's profile, for create_gcov --profiler=text", SELECTION | SHARD,
	  .create = create_census, .detail = &autofdo_format },
	{ "dump", "records and packets, undecoded", .run = dump_run },
	{},
};
