// SPDX-License-Identifier: MIT
/* The recorder's messages and exit status. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/record.h"
#include "capture/status.h"
#include "cmd/messages.h"
#include "cmd/record_options.h"

static void add_totals(struct buffer *line, const struct record_totals *totals)
{
	text_printf(line, "%s of trace in %s", format_size(totals->trace_bytes).text,
		    format_duration(totals->duration).text);
	add_count(line, totals->gaps, "gap");
	if (totals->snapshots)
		add_count(line, totals->snapshots, "snapshot");
	if (totals->tracepoint_events)
		add_count(line, totals->tracepoint_events, "tracepoint event");
}

static void show_progress(const struct record_totals *totals)
{
	struct buffer line = {};

	add_totals(&line, totals);
	say_in_passing(text_terminated(&line));
	buffer_free(&line);
}

static void summarize(const struct record_options *options, const struct record_totals *totals)
{
	struct buffer line = {};

	add_totals(&line, totals);
	if (options->rotate) {
		add_count(&line, totals->files, "file");
		text_printf(&line, " named %s.TIMESTAMP", options->output);
		if (options->max_files && totals->files > options->max_files)
			text_printf(&line, " (the newest %" PRIu64 " kept)", options->max_files);
	} else {
		text_printf(&line, "; wrote %s to %s", format_size(totals->file_bytes).text,
			    strcmp(options->output, "-") ? options->output : "standard output");
	}
	say("%s", text_terminated(&line));
	buffer_free(&line);
}

static void warn_of_loss(const struct record_totals *totals)
{
	if (totals->gaps)
		say("trace is missing at each gap; a larger -m, a faster disk or --filter makes fewer");
	if (totals->lost_records)
		say("%" PRIu64
		    " sideband records were lost, so parts may not decode; enlarge SIDEBAND in -m SIDEBAND,SIZE",
		    totals->lost_records);
	if (totals->missed_triggers)
		say("%" PRIu64 " triggers fired during a save and have no snapshot",
		    totals->missed_triggers);
}

static void end_quietly(const struct record_options *options __maybe_unused,
			const struct record_totals *totals, const struct error *failure)
{
	warn_of_loss(totals);
	if (failure)
		say("%s", failure->text);
}

static void end_with_summary(const struct record_options *options,
			     const struct record_totals *totals, const struct error *failure)
{
	if (totals->started)
		summarize(options, totals);
	end_quietly(options, totals, failure);
}

static int run_recording(const struct command_line *line)
{
	struct record_listener listener = { .notice = say,
					    .ended = line->quiet ? end_quietly : end_with_summary };
	struct record_totals totals;
	int ret;

	if (!line->quiet && isatty(STDERR_FILENO))
		listener.progress = show_progress;
	ret = record(&line->options, &listener, &totals);
	return totals.status ?: ret ? STATUS_FAILED : 0;
}

static int show_status(void)
{
	struct buffer report = {};
	struct error err;
	int ret = status_report(&report, &err);

	ret = text_write(&report, STDOUT_FILENO, &err) ?: ret;
	buffer_free(&report);
	if (ret)
		say("%s", err.text);
	return ret ? STATUS_FAILED : 0;
}

static int act(const struct command_line *line)
{
	switch (line->action) {
	case ACTION_STATUS:
		return show_status();
	case ACTION_HELP:
		fputs(record_usage, stdout);
		return 0;
	case ACTION_VERSION:
		puts("ptcap " PTCAP_VERSION);
		return 0;
	default:
		return run_recording(line);
	}
}

int main(int argc, char **argv)
{
	struct command_line line;
	int status = STATUS_USAGE;
	struct error err;

	hold_standard_streams();
	if (command_line_parse(&line, argc, argv, &err))
		say("%s", err.text);
	else
		status = act(&line);
	command_line_free(&line);
	return status;
}
