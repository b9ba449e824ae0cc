// SPDX-License-Identifier: MIT
/* The decoder's steps, and its exit status. */
#include <sys/mman.h>
#include <unistd.h>

#include "cmd/decode_command.h"
#include "cmd/messages.h"
#include "decode/crash.h"
#include "output/header.h"

static int fail(int status, const struct error *err)
{
	say("%s", err->text);
	return status;
}

static int configure(struct command *command, struct error *err)
{
	struct config *config = &command->config;
	int ret = config_load(config, err);

	for (size_t i = 0; !ret && i < command->settings.nr; i++)
		ret = config_set(config, command->settings.at[i], err);
	command->decode.max_loops = config->max_loops;
	command->script.mispredict_all = config->mispred_all;
	if (*config->buildid_dir)
		command->input.images.buildid_dir = config->buildid_dir;
	return ret;
}

static int choose_times(struct command *command, const struct recording *recording,
			struct error *err)
{
	time_spans *spans = &command->script.selection.times;
	bool relative = command->script.reltime;
	struct time_span whole = {};
	struct tsc_range *ranges;
	struct error cause;

	if (!command->time)
		return 0;
	if (recording->timeless)
		return failure(err, EINVAL, "--time: %s is decoded without times", recording->name);
	if ((relative || strchr(command->time, '%')) && !time_span_of(recording, &whole))
		return failure(err, EINVAL,
			       "--time: the start and end of %s are not known; give absolute times",
			       recording->name);
	if (time_spans_parse(command->time, whole, relative, spans, &cause))
		return failure(err, EINVAL, "--time: %s", cause.text);
	ranges = time_spans_tsc(spans, recording);
	if (!ranges)
		return no_memory(err);
	command->decode.ranges = ranges;
	command->decode.nr_ranges = spans->nr;
	command->decode.from_start = command->format->from_start;
	return 0;
}

/* Of a set of shards, only the first has it. */
static int write_header(const struct command *command, const struct recording *recording, FILE *out,
			struct error *err)
{
	struct stat input = {};
	struct buffer text = {};
	int ret;

	if (!(command->header || command->header_only) || command->decode.shard)
		return 0;
	input_status(command, &input);
	header_text(&text, recording->file, input.st_mtime, command->more_header);
	ret = text_write(&text, fileno(out), err);
	buffer_free(&text);
	return ret;
}

static int run_sink(struct command *command, struct recording *recording, struct sink *sink,
		    FILE *out)
{
	struct debug_log log = { .command = command, .out = out };
	struct totals totals = {};
	struct error err, log_err;
	int ret, status = 0;

	if (log_start(&log, &command->decode.log, &err) ||
	    write_header(command, recording, out, &err))
		return fail(STATUS_FAILED, &err);
	if (command->header_only)
		return 0;
	/* Text on the same terminal is progress enough. */
	if (isatty(STDERR_FILENO) && !(isatty(fileno(out)) && command->format == formats)) {
		command->decode.progress = show_progress;
		command->decode.context = &command->progress;
	}
	ret = decode_run(recording, &command->decode, sink, &totals, &err);
	fflush(out);
	if (!report_totals(recording, &totals) && command->strict)
		status = STATUS_IMPERFECT;
	if ((ret >= 0 || log.file) && log_finish(&log, &log_err))
		status = fail(STATUS_FAILED, &log_err);
	totals_free(&totals);
	return ret < 0 ? fail(STATUS_FAILED, &err) : status;
}

static int finish_output(struct destination *results, int status)
{
	bool complete = status != STATUS_FAILED && status != STATUS_USAGE;
	struct error err;

	if (results_close(results, complete, &err) && status != STATUS_FAILED)
		return fail(STATUS_FAILED, &err);
	return status;
}

static int decode_recording(struct command *command, struct recording *recording)
{
	struct destination results;
	struct sink *sink;
	struct error err;
	int ret, status;

	if (choose_times(command, recording, &err))
		return fail(STATUS_USAGE, &err);
	if (results_open(command, &results, &err))
		return fail(STATUS_FAILED, &err);
	ret = command->format->create(command, recording, results.file, &sink, &err);
	if (ret)
		return finish_output(&results,
				     fail(ret == -EINVAL ? STATUS_USAGE : STATUS_FAILED, &err));
	status = run_sink(command, recording, sink, results.file);
	if (sink->free)
		sink->free(sink);
	return finish_output(&results, status);
}

static int run_on_input(const struct command *command, struct input *input)
{
	struct destination results;
	struct error err;
	int ret, status;

	if (results_open(command, &results, &err))
		return fail(STATUS_FAILED, &err);
	ret = command->format->run(input, command->input.raw, fileno(results.file), &err);
	report_notices(input->notices);
	status = input->notices->damaged && command->strict ? STATUS_IMPERFECT : 0;
	return finish_output(&results, ret ? fail(STATUS_FAILED, &err) : status);
}

static int run_alone(const struct command *command)
{
	struct notices notices = {};
	struct input input = {};
	struct error err;
	int status;

	if (input_open(&input, command->input.path, command->input.raw, &notices, &err))
		status = fail(STATUS_FAILED, &err);
	else
		status = run_on_input(command, &input);
	input_close(&input);
	notices_free(&notices);
	return status;
}

/* Every format, and --pack, then reads it as any other recording. */
static int convert_dump(struct command *command, struct error *err)
{
	int fd = memfd_create("vmcore", MFD_CLOEXEC), ret;
	struct notices notices = {};

	if (fd < 0)
		return failure(err, errno, "cannot convert %s: %m", command->vmcore);
	ret = crash_convert(command->vmcore, fd, &notices, err);
	report_notices(&notices);
	notices_free(&notices);
	snprintf(command->converted, sizeof(command->converted), "/proc/self/fd/%d", fd);
	command->input.path = command->converted;
	return ret;
}

static int decode(struct command *command)
{
	struct recording *recording;
	struct error err;
	int status;

	if (configure(command, &err) || (command->vmcore && convert_dump(command, &err)))
		return fail(STATUS_FAILED, &err);
	for (const char *letter = command->script.itrace.foreign; *letter; letter++)
		say("--itrace: '%c' is for other hardware, and has no effect on Intel PT", *letter);
	if (command->pack || command->extract)
		return repackage(command);
	if (command->format->run)
		return run_alone(command);
	if (recording_open(&command->input, &recording, &err))
		return fail(STATUS_FAILED, &err);
	recording->name = command->vmcore ?: recording->name;
	status = decode_recording(command, recording);
	recording_close(recording);
	return status;
}

int main(int argc, char **argv)
{
	struct destination help = standard_results();
	struct command command;
	struct error err;
	int status = 0;

	hold_standard_streams();
	if (command_parse(&command, argc, argv, &err))
		status = fail(STATUS_USAGE, &err);
	else if (command.action == ACTION_HELP)
		print_help();
	else if (command.action == ACTION_VERSION)
		puts("ptcap-decode " PTCAP_VERSION);
	else
		status = decode(&command);
	if (!status && (command.action == ACTION_HELP || command.action == ACTION_VERSION))
		status = finish_output(&help, 0);
	command_free(&command);
	return status;
}
