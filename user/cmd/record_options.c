// SPDX-License-Identifier: MIT
#include "cmd/record_options.h"

#include <getopt.h>
#include <stdio.h>

#include "capture/control.h"
#include "capture/terms.h"

const char record_usage[] =
	"Usage: ptcap [OPTION]... [[--] COMMAND...]\n"
	"Records an Intel Processor Trace of COMMAND, or of every CPU until Ctrl-C.\n"
	"\n"
	"What to trace:\n"
	"  -e, --event EVENT         intel_pt/TERMS/[uk] (default " DEFAULT_EVENT "), and\n"
	"                            tracepoints such as 'sched:*/nr=9/'\n"
	"  -a, --all-cpus            everything on every CPU\n"
	"  -C, --cpu LIST            everything on these CPUs, such as 0,2-3\n"
	"  -p, --pid LIST            running processes, with their threads and later children\n"
	"  -t, --tid LIST            these threads alone\n"
	"  -i, --no-inherit          not the threads and children that start later\n"
	"      --filter FILTER       only some code, such as 'filter main @ ./program'\n"
	"\n"
	"When:\n"
	"  -D, --delay TIME          start after TIME (bare: ms), within windows such as\n"
	"                            10-20,30-40, or with -1 when --control says enable\n"
	"      --control fifo:CTL[,ACK] | fd:CTL[,ACK]\n"
	"                            obey enable, disable, snapshot, stop, ping and evlist\n"
	"      --max-size SIZE       stop at this much trace\n"
	"      --max-events N        stop after N tracepoint events\n"
	"\n"
	"Where:\n"
	"  -o, --output FILE         default trace.bin; - is standard output\n"
	"  -m, --buffer-size SIZE    each CPU's ring, such as 2048K (bare: pages; default 4M),\n"
	"                            or SIDEBAND,SIZE\n"
	"      --no-embed            leave executables and libraries out of the file\n"
	"      --driver ptcap|perf   insist on the module, or on the kernel's intel_pt driver\n"
	"\n"
	"Flight recorder:\n"
	"  -S, --snapshot[=e][SIZE]  keep only the newest trace; save it on SIGUSR2 and at exit\n"
	"      --no-exit-snapshot    not at exit\n"
	"      --trigger NAME        save when a function is called or a tracepoint is hit\n"
	"      --trigger-slow FUNCTION:TIME\n"
	"                            save when a call takes longer than TIME\n"
	"      --trigger-after TIME|N\n"
	"                            not before this delay, or before the Nth hit\n"
	"      --switch-output[=signal|SIZE|TIME]\n"
	"                            go on in a new FILE.TIMESTAMP, as also at each snapshot\n"
	"      --switch-max-files N  keep only the newest N of those\n"
	"\n"
	"      --status              what this machine can trace, and who is tracing\n"
	"  -q, --quiet               no progress or summary\n"
	"  -h, --help                this text; the manual is ptcap(1)\n"
	"  -V, --version\n";

enum {
	OPT_FILTER = 256,
	OPT_CONTROL,
	OPT_MAX_SIZE,
	OPT_MAX_EVENTS,
	OPT_NO_EMBED,
	OPT_DRIVER,
	OPT_NO_EXIT_SNAPSHOT,
	OPT_TRIGGER,
	OPT_TRIGGER_SLOW,
	OPT_TRIGGER_AFTER,
	OPT_SWITCH_OUTPUT,
	OPT_SWITCH_MAX_FILES,
	OPT_STATUS,
};

static const char short_options[] = "+:e:aC:p:t:iD:o:m:S::qhV";
static const struct option long_options[] = {
	{ "event", required_argument, NULL, 'e' },
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "cpu", required_argument, NULL, 'C' },
	{ "pid", required_argument, NULL, 'p' },
	{ "tid", required_argument, NULL, 't' },
	{ "no-inherit", no_argument, NULL, 'i' },
	{ "filter", required_argument, NULL, OPT_FILTER },
	{ "delay", required_argument, NULL, 'D' },
	{ "control", required_argument, NULL, OPT_CONTROL },
	{ "max-size", required_argument, NULL, OPT_MAX_SIZE },
	{ "max-events", required_argument, NULL, OPT_MAX_EVENTS },
	{ "output", required_argument, NULL, 'o' },
	{ "buffer-size", required_argument, NULL, 'm' },
	{ "mmap-pages", required_argument, NULL, 'm' },
	{ "no-embed", no_argument, NULL, OPT_NO_EMBED },
	{ "driver", required_argument, NULL, OPT_DRIVER },
	{ "snapshot", optional_argument, NULL, 'S' },
	{ "no-exit-snapshot", no_argument, NULL, OPT_NO_EXIT_SNAPSHOT },
	{ "trigger", required_argument, NULL, OPT_TRIGGER },
	{ "trigger-slow", required_argument, NULL, OPT_TRIGGER_SLOW },
	{ "trigger-after", required_argument, NULL, OPT_TRIGGER_AFTER },
	{ "switch-output", optional_argument, NULL, OPT_SWITCH_OUTPUT },
	{ "switch-max-files", required_argument, NULL, OPT_SWITCH_MAX_FILES },
	{ "status", no_argument, NULL, OPT_STATUS },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{},
};

#define MIN_SIZE KIB

static int parse_large_size(const char *text, u64 bare, u64 *size, struct error *err)
{
	int ret = parse_size(text, bare, size, err);

	if (!ret && *size < MIN_SIZE)
		return failure(err, ERANGE, "'%s' is too small; give 1K or more", text);
	return ret;
}

static int parse_positive(const char *text, u64 *count, struct error *err)
{
	int ret = parse_count(text, INT64_MAX, count, err);

	return ret ?: *count ? 0 : failure(err, ERANGE, "give 1 or more");
}

static int parse_rings(char *text, struct record_options *options, struct error *err)
{
	const char *first = strsep(&text, ",");
	int ret = 0;

	if (text && *first)
		ret = parse_large_size(first, CAPTURE_PAGE, &options->sideband_size, err);
	return ret ?: parse_large_size(text ?: first, CAPTURE_PAGE, &options->ring_size, err);
}

static int add_toggle(const char *text, struct record_options *options, struct error *err)
{
	u64 time;
	int ret = parse_duration(text, NSEC_PER_MSEC, &time, err);

	if (ret)
		return ret;
	if (options->toggles.nr && time <= options->toggles.at[options->toggles.nr - 1])
		return failure(err, EINVAL, "the times must rise, as in 10-20,30-40");
	return array_push(&options->toggles, time) ? 0 : no_memory(err);
}

static int parse_delay(char *text, struct record_options *options, struct error *err)
{
	int ret = 0;

	options->start_disabled = true;
	options->toggles.nr = 0;
	if (!strcmp(text, "-1"))
		return 0;
	while (!ret && text) {
		char *window = strsep(&text, ",");

		ret = add_toggle(strsep(&window, "-"), options, err);
		if (!ret && text && !window)
			return failure(err, EINVAL, "a window needs an end, as in 10-20,30-40");
		if (!ret && window)
			ret = add_toggle(window, options, err);
	}
	if (!ret && !options->toggles.at[0]) {
		options->start_disabled = false;
		memmove(options->toggles.at, options->toggles.at + 1,
			--options->toggles.nr * sizeof(u64));
	}
	return ret;
}

static int parse_driver(const char *text, struct record_options *options, struct error *err)
{
	if (strcmp(text, "ptcap") != 0 && strcmp(text, "perf") != 0)
		return failure(err, EINVAL, "'%s' is not ptcap or perf", text);
	options->driver = strcmp(text, "perf") ? DRIVER_PTCAP : DRIVER_PERF;
	return 0;
}

static int parse_snapshot(const char *text, struct record_options *options, struct error *err)
{
	options->ring_mode = true;
	if (*text == 'e') {
		options->exit_snapshot = EXIT_SNAPSHOT_ALWAYS;
		text++;
	}
	return *text ? parse_large_size(text, 1, &options->snapshot_size, err) : 0;
}

static int parse_trigger(char *text, bool slow, struct record_options *options, struct error *err)
{
	char *colon = strrchr(text, ':');
	struct trigger_spec trigger = {};

	if (slow) {
		if (!colon || parse_duration(colon + 1, 0, &trigger.slower_than, err) ||
		    !trigger.slower_than)
			return failure(err, EINVAL, "'%s' is not FUNCTION:TIME, such as serve:5ms",
				       text);
		*colon = 0;
	}
	for (size_t i = 0; i < options->triggers.nr; i++)
		if (slow && options->triggers.at[i].slower_than)
			return failure(err, EINVAL, "only one function can be timed");
	if (!*text)
		return failure(err, EINVAL, "name a function");
	if (!array_reserve(&options->triggers, 1))
		return no_memory(err);
	trigger.name = strdup(text);
	options->triggers.at[options->triggers.nr++] = trigger;
	options->ring_mode = true;
	return trigger.name ? 0 : no_memory(err);
}

static int parse_trigger_after(const char *text, struct record_options *options, struct error *err)
{
	u64 nth;

	if (!parse_positive(text, &nth, err))
		options->trigger_skip = nth - 1;
	else if (parse_duration(text, 0, &options->trigger_delay, err))
		return failure(err, EINVAL, "'%s' is neither a delay such as 2s nor a count from 1",
			       text);
	return 0;
}

/* As in perf, 5m is a time and 5M a size. */
static int parse_rotation(char *text, struct record_options *options, struct error *err)
{
	options->rotate = true;
	while (text) {
		const char *when = strsep(&text, ",");
		u64 value = 0;

		if (!*when || !strcmp(when, "signal"))
			options->rotate_on_signal = true;
		else if (!strchr(when, 'M') && !parse_duration(when, 0, &value, err) &&
			 value >= NSEC_PER_MSEC)
			options->rotate_period = value;
		else if (parse_large_size(when, 0, &options->rotate_size, err))
			return failure(
				err, EINVAL,
				"'%s' is not signal, a size such as 100M or a time such as 30s",
				when);
	}
	return 0;
}

static int add_filter(const char *text, struct record_options *options, struct error *err)
{
	char *joined;

	if (asprintf(&joined, "%s%s%s", options->filter ?: "", options->filter ? " , " : "", text) <
	    0)
		return no_memory(err);
	free(options->filter);
	options->filter = joined;
	return 0;
}

/* Options whose argument is parsed. @text may be cut up. */
static int take_value(int option, char *text, struct record_options *options, struct error *err)
{
	switch (option) {
	case 'e':
		return terms_parse(text, options, err);
	case 'C':
		return parse_id_list(text, &options->cpus, err);
	case 'p':
		return parse_id_list(text, &options->pids, err);
	case 't':
		return parse_id_list(text, &options->tids, err);
	case 'D':
		return parse_delay(text, options, err);
	case 'm':
		return parse_rings(text, options, err);
	case 'S':
		return parse_snapshot(text, options, err);
	case OPT_FILTER:
		return add_filter(text, options, err);
	case OPT_MAX_SIZE:
		return parse_large_size(text, 1, &options->max_size, err);
	case OPT_MAX_EVENTS:
		return parse_positive(text, &options->max_events, err);
	case OPT_CONTROL:
		options->control = optarg;
		return control_check(text, err);
	case OPT_DRIVER:
		return parse_driver(text, options, err);
	case OPT_TRIGGER:
	case OPT_TRIGGER_SLOW:
		return parse_trigger(text, option == OPT_TRIGGER_SLOW, options, err);
	case OPT_TRIGGER_AFTER:
		return parse_trigger_after(text, options, err);
	case OPT_SWITCH_OUTPUT:
		return parse_rotation(text, options, err);
	default:
		return parse_positive(text, &options->max_files, err);
	}
}

/* False if it is not one of the options that cannot be wrong. */
static bool take_plain(int option, struct command_line *line)
{
	struct record_options *options = &line->options;

	switch (option) {
	case 'a':
		options->all_cpus = true;
		break;
	case 'i':
		options->no_inherit = true;
		break;
	case 'o':
		options->output = optarg;
		break;
	case 'q':
		line->quiet = true;
		break;
	case OPT_STATUS:
		line->action = ACTION_STATUS;
		break;
	case 'h':
		line->action = ACTION_HELP;
		break;
	case 'V':
		line->action = ACTION_VERSION;
		break;
	case OPT_NO_EMBED:
		options->no_embed = true;
		break;
	case OPT_NO_EXIT_SNAPSHOT:
		options->exit_snapshot = EXIT_SNAPSHOT_NEVER;
		break;
	default:
		return false;
	}
	return true;
}

static int take_option(int option, int index, const char *word, struct command_line *line,
		       struct error *err)
{
	char *text;
	int ret;

	if (option == ':')
		return failure(err, EINVAL, "%s needs a value; see ptcap --help", word);
	if (option == '?')
		return failure(err, EINVAL, "unknown option %s; see ptcap --help", word);
	if (take_plain(option, line))
		return 0;
	text = strdup(optarg ?: "");
	ret = text ? take_value(option, text, &line->options, err) : no_memory(err);
	free(text);
	if (ret && index >= 0)
		return failure(err, -ret, "--%s: %s", long_options[index].name, err->text);
	return ret ? failure(err, -ret, "-%c: %s", option, err->text) : 0;
}

static const char *conflict(const struct record_options *options)
{
	if (options->all_cpus && attaches(options))
		return "-a traces everything, so it cannot go with -p or -t";
	if (options->pids.nr && options->tids.nr)
		return "give -p or -t, not both";
	if (options->start_disabled && !options->toggles.nr && !options->control)
		return "-D -1 waits for the command enable, so it needs --control";
	if (options->max_events != NEVER && !options->tracepoints.nr)
		return "--max-events counts tracepoints; add one, such as -e sched:sched_switch";
	if ((options->trigger_delay || options->trigger_skip) && !options->triggers.nr)
		return "--trigger-after needs --trigger or --trigger-slow";
	if (options->triggers.nr && options->driver == DRIVER_PERF)
		return "triggers need the ptcap module, so they cannot go with --driver=perf";
	if (options->exit_snapshot == EXIT_SNAPSHOT_NEVER && !options->ring_mode)
		return "--no-exit-snapshot needs -S or a trigger";
	if (options->max_files && !options->rotate)
		return "--switch-max-files needs --switch-output";
	if (options->ring_size && options->snapshot_size > options->ring_size)
		return "a snapshot (-S) cannot be larger than the ring (-m)";
	return NULL;
}

int command_line_parse(struct command_line *line, int argc, char **argv, struct error *err)
{
	struct record_options *options = &line->options;

	*line = (struct command_line){ .options = { .argv = argv,
						    .output = "trace.bin",
						    .max_size = NEVER,
						    .max_events = NEVER } };
	for (optind = 0;;) {
		const char *word = argv[MIN(MAX(optind, 1), argc)];
		int index = -1,
		    option = getopt_long(argc, argv, short_options, long_options, &index);
		int ret = option < 0 ? 0 : take_option(option, index, word, line, err);

		if (ret)
			return ret;
		if (option < 0)
			break;
	}
	options->command = optind < argc ? argv + optind : NULL;
	if (conflict(options))
		return failure(err, EINVAL, "%s", conflict(options));
	return options->event.name ? 0 : terms_parse(DEFAULT_EVENT, options, err);
}

void command_line_free(struct command_line *line)
{
	struct record_options *options = &line->options;

	terms_free(options);
	for (size_t i = 0; i < options->triggers.nr; i++)
		free(options->triggers.at[i].name);
	free(options->triggers.at);
	free(options->toggles.at);
	free(options->cpus.at);
	free(options->pids.at);
	free(options->tids.at);
	free(options->filter);
}
