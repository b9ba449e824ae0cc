// SPDX-License-Identifier: MIT
/* Waits for data, signals, commands and deadlines. */
#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "capture/recorder.h"

/* A quiet stream is written this often, which bounds what a killed recorder leaves behind. */
#define STREAM_TICK (100 * NSEC_PER_MSEC)
#define RING_TICK NSEC_PER_SEC
#define PROGRESS_TICK (250 * NSEC_PER_MSEC)

enum {
	WAIT_SIGNALS,
	WAIT_CONTROL,
	WAIT_MODULE,
	WAIT_RINGS
};

/* Times count from the start of the recording. */
struct loop {
	struct pollfd *waits;
	size_t toggles_done;
	u64 next_rotation, next_progress;
};

static void set_tracing(struct recorder *r, bool on)
{
	if (r->tracing != on)
		events_set_tracing(&r->events, on, false);
	r->tracing = on;
}

/* Saves what there is: the rings in ring mode, otherwise the file so far. */
static int save(struct recorder *r, struct error *err)
{
	if (r->ending)
		return 0;
	return r->options->ring_mode ? snapshot_take(r, err) : snapshot_rotate(r, err);
}

static int on_signal(struct recorder *r, struct error *err)
{
	struct signalfd_siginfo info;

	if (read(r->signals, &info, sizeof(info)) != sizeof(info))
		return 0;
	switch (info.ssi_signo) {
	case SIGCHLD:
		if (command_reap(&r->command, false))
			recorder_end(r, END_TARGET_GONE);
		break;
	case SIGUSR2:
		if (r->options->ring_mode || r->options->rotate_on_signal)
			return save(r, err);
		r->notice("SIGUSR2 does nothing without -S or --switch-output=signal");
		break;
	default:
		r->from_terminal = info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL;
		recorder_end(r, END_SIGNAL);
	}
	return 0;
}

static int obey(struct recorder *r, enum control_command command, struct error *err)
{
	switch (command) {
	case CONTROL_ENABLE:
	case CONTROL_DISABLE:
		set_tracing(r, command == CONTROL_ENABLE);
		break;
	case CONTROL_SNAPSHOT:
		if (r->options->ring_mode || r->options->rotate)
			return save(r, err);
		r->notice("--control: snapshot does nothing without -S or --switch-output");
		break;
	case CONTROL_STOP:
		recorder_end(r, END_ASKED);
		break;
	case CONTROL_EVLIST:
		for (size_t i = 0; i < r->events.described.nr; i++)
			r->notice("%s", r->events.described.at[i].name);
		break;
	case CONTROL_UNKNOWN:
		r->notice("--control: '%s' is not enable, disable, snapshot, stop, ping or evlist",
			  r->control.line);
		break;
	default:
		break;
	}
	return 0;
}

static int on_control(struct recorder *r, struct error *err)
{
	enum control_command command = control_next(&r->control);
	int ret = obey(r, command, err);

	if (command)
		control_ack(&r->control);
	return ret;
}

static int save_frozen(struct recorder *r, const struct source_state *state, struct error *err)
{
	int ret = snapshot_take(r, err);
	struct path why = path_printf("%s", state->cause);

	if (ret || r->ending)
		return ret;
	if (state->duration)
		why = path_printf("a call took %s", format_duration(state->duration).text);
	r->notice("snapshot %" PRIu64 ": %s in thread %u; tracing again after %s",
		  r->totals->snapshots, why.text, state->tid,
		  format_duration(r->rearmed - recorder_time(r, state->tsc)).text);
	return 0;
}

static int on_freeze(struct recorder *r, struct error *err)
{
	struct source_state state = module_state(&r->source);

	if (r->ending || (!state.frozen && !state.ended))
		return 0;
	if (state.at_stop_filter && !r->options->ring_mode) {
		/* The trace is complete. A command still runs to its end. */
		module_stop(&r->source);
		if (!r->command.pid)
			recorder_end(r, END_ASKED);
		return 0;
	}
	if (state.ended || !r->options->ring_mode)
		return failure(err, ESHUTDOWN, "stopped early: %s", state.cause);
	return save_frozen(r, &state, err);
}

static u64 next_toggle(const struct recorder *r, const struct loop *loop)
{
	return loop->toggles_done < r->options->toggles.nr ?
		       r->options->toggles.at[loop->toggles_done] :
		       NEVER;
}

static int on_time(struct recorder *r, struct loop *loop, struct error *err)
{
	const struct record_options *options = r->options;
	u64 now = monotonic_ns() - r->start;

	r->totals->duration = now;
	if (now >= next_toggle(r, loop))
		set_tracing(r, loop->toggles_done++ % 2 != options->start_disabled);
	if (now >= loop->next_progress) {
		r->listener->progress(r->totals);
		loop->next_progress = now + PROGRESS_TICK;
	}
	if (now >= loop->next_rotation) {
		loop->next_rotation = roundup(now + 1, options->rotate_period);
		return save(r, err);
	}
	if (options->rotate_size && !options->ring_mode &&
	    r->written - r->written_before_file >= options->rotate_size)
		return save(r, err);
	return 0;
}

static int wait_for_work(struct recorder *r, struct loop *loop, struct error *err)
{
	u64 now = r->totals->duration, nap = r->options->ring_mode ? RING_TICK : STREAM_TICK;
	u64 deadline = MIN(next_toggle(r, loop), MIN(loop->next_rotation, loop->next_progress));
	struct pollfd *rings = loop->waits + WAIT_RINGS;
	struct timespec timeout;

	nap = MIN(nap, deadline - MIN(deadline, now));
	timeout = (struct timespec){ (time_t)(nap / NSEC_PER_SEC), (long)(nap % NSEC_PER_SEC) };
	loop->waits[WAIT_SIGNALS] = (struct pollfd){ r->signals, POLLIN, 0 };
	loop->waits[WAIT_CONTROL] = (struct pollfd){ r->control.fd, POLLIN, 0 };
	loop->waits[WAIT_MODULE] = (struct pollfd){ r->source.fd, POLLIN | POLLPRI, 0 };
	for (size_t i = 0; i < r->events.nr_rings; i++)
		rings[i] = (struct pollfd){ r->events.rings[i].fd, POLLIN, 0 };
	if (ppoll(loop->waits, WAIT_RINGS + r->events.nr_rings, &timeout, NULL) < 0 &&
	    errno != EINTR)
		return failure(err, errno, "cannot wait for the rings: %m");

	for (size_t i = 0; i < r->events.nr_rings; i++)
		if (rings[i].revents & (POLLHUP | POLLERR))
			events_hung_up(&r->events, &r->events.rings[i]);
	/* A command's events hang up before it can be reaped. Its SIGCHLD follows. */
	if (attaches(r->options) && !events_have_threads(&r->events))
		recorder_end(r, END_TARGET_GONE);
	return 0;
}

static int step(struct recorder *r, struct loop *loop, struct error *err)
{
	int ret = wait_for_work(r, loop, err) ?: drain_round(r, err);

	if (!ret && loop->waits[WAIT_MODULE].revents & POLLPRI)
		ret = on_freeze(r, err);
	if (!ret && loop->waits[WAIT_SIGNALS].revents)
		ret = on_signal(r, err);
	if (!ret && loop->waits[WAIT_CONTROL].revents)
		ret = on_control(r, err);
	if (!ret)
		ret = on_time(r, loop, err);
	snapshot_prune(r);
	if (r->finished.failure)
		recorder_end(r, END_FAILED);
	return ret;
}

int recorder_loop(struct recorder *r, struct error *err)
{
	struct loop loop = { .waits = calloc(WAIT_RINGS + r->events.nr_rings, sizeof(*loop.waits)),
			     .next_rotation = r->options->rotate_period ?: NEVER,
			     .next_progress = r->listener->progress ? PROGRESS_TICK : NEVER };
	int ret = loop.waits ? 0 : no_memory(err);

	while (!ret && !r->ending)
		ret = step(r, &loop, err);
	free(loop.waits);
	return ret;
}
