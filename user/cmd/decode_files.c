// SPDX-License-Identifier: MIT
/* The files that ptcap-decode writes. They tell what a program did, so they start out private. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/decode_command.h"
#include "cmd/messages.h"
#include "image/search.h"

#define PIPE_SIZE (1 << 20)

static bool same_file(const struct stat *a, const struct stat *b)
{
	return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A directory's records are in its file "data". */
bool input_status(const struct command *command, struct stat *status)
{
	const char *path = command->vmcore ?: command->input.path;
	char inside[PATH_MAX];

	if (!strcmp(path, "-"))
		return !fstat(STDIN_FILENO, status);
	snprintf(inside, sizeof(inside), "%s/data", path);
	return !stat(inside, status) || !stat(path, status);
}

static bool names_file(const char *path, const char *suffix, const struct stat *file)
{
	struct stat other;

	return path && !stat(path_printf("%s%s", path, suffix).text, &other) &&
	       same_file(file, &other);
}

static bool is_source(const struct raw_source *source, const struct stat *file)
{
	if (source->type != RAW_PAGES)
		return names_file(source->path, "", file);
	return names_file(source->path, ".addr", file) || names_file(source->path, ".dump", file);
}

static bool is_input(const struct command *command, const struct stat *file)
{
	static const char *const copies[] = { "/kcore_dir/kallsyms", "/kcore_dir/kcore",
					      "/kcore_dir/modules" };
	const struct recording_options *input = &command->input;
	struct stat other;

	for (size_t i = 0; i < input->nr_sources; i++) {
		if (is_source(&input->sources[i], file))
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
		if (names_file(input->path, copies[i], file))
			return true;
	}
	if (names_file(input->images.kallsyms, "", file) ||
	    names_file(input->images.vmlinux, "", file))
		return true;
	return input_status(command, &other) && same_file(file, &other);
}

static int create(const char *path, int flags, FILE **file, struct error *err)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600), ret = 0;

	*file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!*file)
		ret = failure(err, errno, "cannot write %s: %m", path);
	if (!*file && fd >= 0)
		close(fd);
	return ret;
}

/* The new file takes over the old one's permissions. */
static int open_successor(struct destination *results, mode_t mode, struct error *err)
{
	int ret = output_open(&results->successor, results->name, err);

	if (ret)
		return ret;
	fchmod(results->successor.fd, mode & ACCESSPERMS);
	if (dup3(results->successor.fd, fileno(results->file), O_CLOEXEC) < 0)
		return failure(err, errno, "cannot write %s: %m", results->name);
	return 0;
}

static int open_named(const struct command *command, struct destination *results, struct error *err)
{
	struct stat status;
	bool exists = !stat(command->output, &status);
	int ret;

	if (exists && is_input(command, &status))
		return failure(err, EEXIST, "%s is an input; give -o another name",
			       command->output);
	results->name = command->output;
	ret = create(command->output, 0, &results->file, err);
	if (!ret && exists && S_ISREG(status.st_mode) && status.st_size)
		ret = open_successor(results, status.st_mode, err);
	return ret;
}

int results_open(const struct command *command, struct destination *results, struct error *err)
{
	struct error later;
	struct stat status;
	int ret = 0;

	*results = standard_results();
	if (command->output && !output_is_stdout(command->output))
		ret = open_named(command, results, err);
	else if (!fstat(STDOUT_FILENO, &status) && is_input(command, &status))
		ret = failure(err, EEXIST, "standard output is an input; send it elsewhere");
	/* A pipe that holds a whole batch needs fewer wake-ups. Other files refuse this. */
	if (!ret)
		fcntl(fileno(results->file), F_SETPIPE_SZ, PIPE_SIZE);
	else if (results->file)
		results_close(results, false, &later);
	return ret;
}

static int close_file(FILE *file, const char *name, struct error *err)
{
	bool failed = ferror(file);

	if (fclose(file))
		return failure(err, errno, "cannot write %s: %m", name);
	return failed ? failure(err, EIO, "cannot write all of %s", name) : 0;
}

int results_close(struct destination *results, bool complete, struct error *err)
{
	int ret = close_file(results->file, results->name, err);
	struct error later;

	if (!ret && complete && results->successor.temporary)
		ret = output_replace(&results->successor, err);
	return output_close(&results->successor, false, ret ? &later : err) ?: ret;
}

static FILE *open_log(void *context, struct error *err)
{
	struct debug_log *log = context;

	if (log->command->script.itrace.log_to_stdout)
		log->file = log->out;
	else if (!log->file)
		create(LOG_NAME, O_EXCL, &log->file, err);
	return log->file;
}

int log_start(struct debug_log *log, struct log_options *options, struct error *err)
{
	const struct itrace *itrace = &log->command->script.itrace;
	struct stat old, out;

	if (!itrace->log)
		return 0;
	*options = (struct log_options){
		.open = open_log,
		.context = log,
		.errors_only = itrace->log_errors_only,
		.no_records = itrace->log_no_records && !itrace->log_all_records,
		.all_records = itrace->log_all_records,
		.shares_output = itrace->log_to_stdout,
		.size = log->command->config.log_size,
	};
	if (itrace->log_to_stdout || lstat(LOG_NAME, &old))
		return 0;
	if (is_input(log->command, &old) || names_file(log->command->output, "", &old) ||
	    (!fstat(fileno(log->out), &out) && same_file(&old, &out)))
		return failure(err, EEXIST, LOG_NAME " is the name of the debug log; use another");
	return unlink(LOG_NAME) ? failure(err, errno, "cannot replace " LOG_NAME ": %m") : 0;
}

int log_finish(struct debug_log *log, struct error *err)
{
	const struct itrace *itrace = &log->command->script.itrace;
	int ret;

	if (itrace->log && !log->file)
		say("no %s, so no debug log was written",
		    itrace->log_errors_only ? "errors" : "trace");
	if (!log->file || log->file == log->out)
		return 0;
	ret = close_file(log->file, LOG_NAME, err);
	if (!ret)
		say("%s in " LOG_NAME,
		    itrace->log_errors_only ? "what led up to each error is" : "the debug log is");
	return ret;
}
