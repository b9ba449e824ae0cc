/* SPDX-License-Identifier: MIT */
/* What ptcap-decode was asked to do, and the parts that do it. */
#ifndef PTCAP_CMD_DECODE_COMMAND_H
#define PTCAP_CMD_DECODE_COMMAND_H

#include <sys/stat.h>

#include "base/config.h"
#include "capture/output.h"
#include "output/script.h"
#include "output/stacks.h"
#include "perfdata/input.h"

#define MAX_THREADS 256
#define LOG_NAME "intel_pt.log"

/* An option belongs to one of these. A format refuses those that it would have to ignore. */
enum scope {
	SCOPE_ANY,
	SCOPE_TEXT,
	SCOPE_SELECTION,
	SCOPE_SHARD,
	SCOPE_REPORT,
	SCOPE_TIMELINE,
	SCOPE_FLAMES,
	SCOPE_RAW,
	SCOPE_EVENTS, /* the letters of --itrace that choose or shape them */
	NR_SCOPES,
};

struct progress {
	u64 next; /* when to show it again */
};

struct command {
	enum {
		ACTION_DECODE,
		ACTION_HELP,
		ACTION_VERSION,
	} action;
	const struct format *format;
	struct recording_options input;
	ARRAY(struct raw_source) sources;
	struct script_options script; /* other formats take --itrace and the selection from here */
	struct stack_options stacks;
	struct decode_options decode;
	struct config config;
	ARRAY(const char *) settings; /* --config */
	const char *output, *time;
	const char *pack, *extract;
	const char *vmcore; /* then input.path becomes the converted copy */
	char converted[32];
	bool header, header_only, more_header;
	bool strict;
	struct progress progress;
	const char *used[NR_SCOPES]; /* an option that was given, of each scope */
};

struct format {
	const char *name, *summary;
	u32 scopes;	 /* a bit for each that it honours, besides SCOPE_ANY and SCOPE_RAW */
	bool pinned;	 /* see struct recording_options */
	bool from_start; /* it needs the trace before the times selected, too */
	int (*create)(const struct command *command, const struct recording *recording, FILE *out,
		      struct sink **sink, struct error *err);
	/* In place of create(), for a format that reads the input by itself. */
	int (*run)(struct input *input, bool raw, int fd, struct error *err);
	const void *detail; /* for a create() that serves several formats */
};

/* decode_formats.c. The first is the default; the last has no name. */
extern const struct format formats[];

/* decode_options.c. Free the command even if parsing fails. */
int command_parse(struct command *command, int argc, char **argv, struct error *err);
void command_free(struct command *command);

/* decode_checks.c */
int command_check(const struct command *command, struct error *err);

/* decode_stacks.c. The format's detail is a struct stack_format. */
int create_stacks(const struct command *command, const struct recording *recording, FILE *out,
		  struct sink **sink, struct error *err);

/* decode_help.c */
void print_help(void);

/* decode_files.c */
struct destination {
	FILE *file;
	const char *name;
	struct output successor; /* of a file that has content */
};

static inline struct destination standard_results(void)
{
	return (struct destination){ stdout, "the output", { .fd = -1 } };
}

struct debug_log {
	const struct command *command;
	FILE *out;  /* for d+o */
	FILE *file; /* once there is something to log */
};

bool input_status(const struct command *command, struct stat *status);
/* A file that has content keeps it, unless the results are @complete when they are closed. */
int results_open(const struct command *command, struct destination *results, struct error *err);
int results_close(struct destination *results, bool complete, struct error *err);
/* Removes the log of an earlier run, and fills in @options. */
int log_start(struct debug_log *log, struct log_options *options, struct error *err);
int log_finish(struct debug_log *log, struct error *err);

/* decode_pack.c: --pack and --extract. Returns the exit status. */
int repackage(struct command *command);

/* decode_report.c */
/* @context is a struct progress. */
void show_progress(void *context, u64 done, u64 total);
void report_notices(const struct notices *notices);
/* Returns whether everything in the recording was decoded. */
bool report_totals(const struct recording *recording, const struct totals *totals);

#endif
