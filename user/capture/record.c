// SPDX-License-Identifier: MIT
/* Sets a recording up, and takes it down. */
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "capture/filter.h"
#include "capture/recorder.h"
#include "capture/running.h"

static int check_cpus(const id_list *wanted, const id_list *online, struct error *err)
{
	for (const struct id_range *range = wanted->at; range < wanted->at + wanted->nr; range++)
		for (u32 cpu = range->first; cpu <= range->last; cpu++)
			if (!id_list_has(online, cpu))
				return failure(err, ENODEV,
					       "-C: CPU %u is not online; the last that is, is %u",
					       cpu, online->at[online->nr - 1].last);
	return 0;
}

static int open_source(struct recorder *r, struct error *err)
{
	const id_list *wanted = &r->options->cpus, *online = &r->events.online;

	r->events.source = &r->source;
	return online_cpus(&r->events.online, err)     ?:
		       check_cpus(wanted, online, err) ?:
		       source_open(&r->source, r->options, wanted->nr ? wanted : online, r->notice,
				   err);
}

static int take_signals(struct recorder *r, sigset_t *original, struct error *err)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGUSR2);
	sigaddset(&set, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN) /* nohup */
		sigaddset(&set, SIGHUP);
	r->signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	if (r->signals < 0)
		return failure(err, errno, "cannot wait for signals: %m");
	/* These two then come as errors from write(). */
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, original);
	return 0;
}

/* Every thread needs a few descriptors for each CPU. The command keeps the limit it came with. */
static void allow_many_files(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int open_events(struct recorder *r, struct error *err)
{
	const struct record_options *options = r->options;
	tracepoint_list tracepoints = {};
	int ret = 0;

	if (options->filter)
		ret = filter_resolve(options, pt_leaf_address_ranges(&r->source.leaf), &r->filter,
				     err);
	r->events.filter = (const char *)r->filter.at;

	for (size_t i = 0; !ret && i < options->tracepoints.nr; i++)
		ret = tracepoints_find(options->tracepoints.at[i].glob,
				       options->tracepoints.at[i].limit, &tracepoints, err);
	if (!ret && tracepoints.nr)
		ret = tracepoints_describe(&tracepoints, &r->preamble.tracing_data, err);
	if (!ret)
		ret = events_open(&r->events, options, &tracepoints, r->command.pid, err);
	tracepoints_free(&tracepoints);
	if (ret)
		return ret;

	r->preamble.events = &r->events;
	r->preamble.argv = options->argv;
	r->preamble.clock = sideband_clock(&r->events.rings[2UL * r->source.rings.at[0].cpu]);
	if (!r->preamble.clock.zero_valid)
		r->notice(
			"the kernel's clock does not run on the TSC, so the trace may not match its threads; see the kernel log");
	return 0;
}

static int prepare(struct recorder *r, struct error *err)
{
	const struct record_options *options = r->options;
	sigset_t original;
	int ret = control_open(&r->control, options->control, err) ?: open_source(r, err);

	if (ret)
		return ret;
	r->file = tracefile_open(options->output, &r->copies, err);
	if (!r->file)
		return -EIO;
	if (options->rotate && r->file->output.pipe)
		return failure(err, EINVAL, "--switch-output needs a file, and %s is not one",
			       r->file->output.path);
	ret = take_signals(r, &original, err);
	if (!ret && options->command)
		ret = command_fork(&r->command, options->command, &original,
				   output_is_stdout(options->output), err);
	allow_many_files();
	return ret ?: open_events(r, err);
}

static int describe_targets(const struct recorder *r, struct buffer *records, struct error *err)
{
	pid_list everyone = {};
	int ret = 0;

	if (is_cpu_wide(r->options))
		ret = list_processes(&everyone, err) ?: running_describe(&everyone, records, err);
	else if (attaches(r->options))
		ret = running_describe(&r->events.threads, records, err);
	else
		running_add_thread(records, r->command.pid, r->command.pid, "ptcap", 0);
	free(everyone.at);
	return ret;
}

static int arm_triggers(struct recorder *r, bool held, struct error *err)
{
	struct buffer mappings = {};
	/* Records that came later than the arming would make it look stale. */
	int ret = drain_round(r, err);

	if (held)
		running_mappings(r->command.pid, r->command.pid, &mappings);
	if (!ret)
		ret = describe_targets(r, &mappings, err) ?:
			      triggers_arm(&r->triggers, &mappings, err);
	buffer_free(&mappings);
	return ret;
}

/* Starts the command, with the triggers in place before it can reach them. */
static int launch(struct recorder *r, struct error *err)
{
	bool hold = r->command.pid && !attaches(r->options) && triggers_need_mappings(r->options);
	int ret = hold ? command_exec_held(&r->command, err) : 0;

	if (!ret && r->options->triggers.nr)
		ret = arm_triggers(r, hold, err);
	if (!ret && hold)
		command_resume(&r->command);
	else if (!ret && r->command.pid)
		ret = command_exec(&r->command, err);
	return ret;
}

static void copy_kernel(struct recorder *r)
{
	if (kcore_open(&r->kcore, &r->copies))
		loads_start(&r->loads, &r->kcore, &r->events.online);
	kcore_copy_all(&r->kcore, &r->preamble.kernel_mappings);
}

static bool is_interrupted(const void *recorder)
{
	sigset_t pending;

	sigpending(&pending);
	return ((const struct recorder *)recorder)->ending == END_SIGNAL ||
	       sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP);
}

static int begin_file(struct recorder *r, struct error *err)
{
	int ret = tracefile_begin(r->file, &r->preamble, err);

	r->file->writer.gives_up = is_interrupted;
	r->file->writer.context = r;
	return ret;
}

static int start(struct recorder *r, struct error *err)
{
	int ret;

	if (r->options->driver == DRIVER_ANY && !source_is_module(&r->source))
		r->notice(
			"the ptcap module is not loaded; recording through the kernel's intel_pt driver");
	/* First, so that nothing falls between what is there now and the records of changes. */
	events_enable_sideband(&r->events, true);
	if (r->options->event.kernel)
		copy_kernel(r);
	ret = begin_file(r, err)			  ?:
		      describe_targets(r, &r->batch, err) ?:
		      drain_batch(r, err)		  ?:
							    module_start(&r->source, err);
	/* Once the command runs, nothing is left that can fail the start. */
	if (!ret && !r->options->rotate)
		ret = output_publish(&r->file->output, err);
	if (ret)
		return ret;
	set_urgent(true);
	r->start = monotonic_ns();
	r->tracing = !r->options->start_disabled;
	if (r->tracing)
		events_set_tracing(&r->events, true, true);
	ret = launch(r, err);
	if (!ret)
		output_confirm(&r->file->output);
	r->totals->started = !ret;
	return ret;
}

static bool wants_last_snapshot(const struct recorder *r)
{
	bool crashed = r->ending == END_TARGET_GONE && r->command.signalled;

	if (module_state(&r->source).triggered ||
	    r->totals->tracepoint_events == r->options->max_events)
		return true;
	if (r->options->exit_snapshot != EXIT_SNAPSHOT_DEFAULT)
		return r->options->exit_snapshot == EXIT_SNAPSHOT_ALWAYS;
	return crashed || !r->totals->triggers;
}

/* Stops tracing, and writes the rest if the file @can_take it. */
static int stop(struct recorder *r, bool can_take, struct error *err)
{
	int ret = 0;
	u64 lost;

	module_stop(&r->source);
	r->tracing = false;
	events_set_tracing(&r->events, false, false);
	lost = events_lost(&r->events);
	set_urgent(false);
	loads_stop(&r->loads);
	r->totals->duration = monotonic_ns() - r->start;
	if (can_take && !r->options->ring_mode)
		ret = drain_round(r, err);
	else if (can_take && wants_last_snapshot(r))
		ret = snapshot_take(r, err);
	if (can_take && !ret)
		ret = drain_last_loss(r, lost, err);
	r->totals->missed_triggers = module_state(&r->source).missed_triggers;
	/* Rotation leaves no file without a snapshot in it. */
	if (r->file && !(r->options->rotate && r->file->fresh))
		snapshot_finish_file(r);
	return ret;
}

static int run(struct recorder *r, struct error *err)
{
	int ret = recorder_loop(r, err);
	struct error later;

	if (!ret)
		return stop(r, true, err);
	recorder_end(r, END_FAILED);
	/* When it was the session that ended, its rings are still worth saving. */
	stop(r, ret == -ESHUTDOWN && r->file, &later);
	return ret;
}

static void release(struct recorder *r)
{
	struct error ignored;

	r->copies.abandoned = !r->totals->started;
	if (r->file)
		tracefile_close(r->file, false, &ignored);
	/* The hardware is given back first: finishing the files can take a while. */
	source_close(&r->source);
	loads_stop(&r->loads);
	events_close(&r->events);
	worker_stop(&r->worker);
	triggers_free(&r->triggers);
	buffer_free(&r->filter);
	kcore_close(&r->kcore);
	copies_free(&r->copies);
	buffer_free(&r->preamble.kernel_mappings);
	rotation_free(&r->finished.rotation);
	history_free(&r->history);
	buffer_free(&r->batch);
	buffer_free(&r->preamble.tracing_data);
	control_close(&r->control);
}

/* With the files safe, another Ctrl-C may end us while the command takes its time. */
static void end_command(struct recorder *r)
{
	bool ours = r->command.pid && r->ending != END_SIGNAL;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (r->command.pid && r->totals->started) {
		if (!r->from_terminal)
			kill(r->command.pid, SIGTERM);
		sigprocmask(SIG_UNBLOCK, &set, NULL);
	}
	command_end(&r->command, !r->totals->started);
	r->totals->status = ours ? 0 : r->command.status;
}

int record(const struct record_options *options, const struct record_listener *listener,
	   struct record_totals *totals)
{
	struct recorder r = {
		.options = options,
		.listener = listener,
		.notice = listener->notice,
		.totals = totals,
		.source.fd = -1,
		.signals = -1,
		.kcore.memory.fd = -1,
		.triggers = { .options = options, .notice = listener->notice, .source = &r.source },
		.copies = { .options = options, .notice = listener->notice, .worker = &r.worker },
		.finished.rotation.max_files = options->max_files
	};
	struct error err;
	int ret;

	*totals = (struct record_totals){};
	ret = prepare(&r, &err) ?: start(&r, &err) ?: run(&r, &err);
	release(&r);
	totals->files = r.finished.count;
	totals->file_bytes = r.finished.bytes;
	if (!ret && r.finished.failure) {
		ret = r.finished.failure;
		err = r.finished.err;
	}
	listener->ended(options, totals, ret ? &err : NULL);
	end_command(&r);
	if (r.signals >= 0)
		close(r.signals);
	return ret;
}
