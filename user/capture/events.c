// SPDX-License-Identifier: MIT
#include "capture/events.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define TRACE_EVENT 0
#define ROOT_SIDEBAND (512 * KIB)
#define USER_SIDEBAND (128 * KIB)

static struct sideband_ring *ring_of(const struct events *events, u32 event, u32 cpu)
{
	return &events->rings[2 * cpu + events->plans.at[event].urgent];
}

static bool add_plan(struct events *events, const char *name, struct event_plan plan)
{
	struct writer_event described = { .attr = plan.attr, .name = strdup(name) };

	if (described.name && array_push(&events->described, described))
		return array_push(&events->plans, plan);
	free(described.name);
	return false;
}

static struct event_plan dummy_plan(void)
{
	return (struct event_plan){ .attr = sideband_attr(PERF_TYPE_SOFTWARE,
							  PERF_COUNT_SW_DUMMY) };
}

static bool may_watch_cpus(const struct events *events)
{
	struct event_plan probe = dummy_plan();
	struct error ignored;
	int fd = sideband_open(&probe.attr, "", -1, (int)events->online.at[0].first, &ignored);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

/* An event that goes where the user's targets go. */
static struct event_plan follow(struct event_plan plan, const struct record_options *options)
{
	plan.per_task = !is_cpu_wide(options);
	/* As in perf, -t means those threads and no others. */
	plan.attr.inherit = plan.per_task && !options->no_inherit && !options->tids.nr;
	plan.attr.enable_on_exec = plan.per_task && !attaches(options) &&
				   !(plan.with_trace && options->start_disabled);
	return plan;
}

static bool plan_trace(struct events *events, const struct record_options *options)
{
	const struct source *source = events->source;
	struct event_plan plan = { .attr = sideband_attr(source->pmu_type, source->config),
				   .with_trace = true };

	plan = follow(plan, options);
	plan.attr.exclude_user = !options->event.user;
	plan.attr.exclude_kernel = !options->event.kernel;
	/* The module names the thread whenever tracing resumes, so switches can pause with it. */
	plan.attr.context_switch = source_is_module(source);
	events->switches = plan.per_task ? PT_SWITCHES_PER_TASK : PT_SWITCHES_CPU_WIDE;
	if (!add_plan(events, options->event.name, plan))
		return false;
	source->ops->describe(source, &events->plans.at[TRACE_EVENT].attr);
	return true;
}

static bool plan_tasks(struct events *events, const struct record_options *options)
{
	struct event_plan plan = follow(dummy_plan(), options);

	plan.everywhere = plan.urgent = true;
	plan.attr.mmap = plan.attr.mmap2 = plan.attr.build_id = 1;
	plan.attr.comm = plan.attr.comm_exec = plan.attr.task = 1;
	plan.attr.watermark = plan.attr.wakeup_watermark = 1;
	return add_plan(events, "dummy:u", plan);
}

/*
 * Between two threads with cloned events the kernel's driver does not pause, and only the CPU's
 * own switch records tell them apart reliably.
 */
static bool plan_switches(struct events *events, const struct record_options *options)
{
	struct event_plan plan = dummy_plan();

	if (may_watch_cpus(events))
		events->switches = PT_SWITCHES_CPU_WIDE;
	else
		plan = follow(plan, options);
	plan.attr.context_switch = 1;
	return add_plan(events, "dummy:u", plan);
}

static bool plan_kernel_text(struct events *events)
{
	struct event_plan plan = dummy_plan();

	plan.everywhere = plan.urgent = true;
	plan.attr.text_poke = plan.attr.ksymbol = 1;
	return !may_watch_cpus(events) || add_plan(events, "dummy:u", plan);
}

static bool plan_tracepoint(struct events *events, const struct record_options *options,
			    const struct tracepoint *tracepoint)
{
	struct event_plan plan = { .attr = tracepoint_attr(tracepoint->id),
				   .with_trace = true,
				   .urgent = options->max_events != NEVER,
				   .remaining = tracepoint->limit };

	return add_plan(events, tracepoint->name, follow(plan, options));
}

static bool plan_all(struct events *events, const struct record_options *options,
		     const tracepoint_list *tracepoints)
{
	bool ok = plan_trace(events, options) && plan_tasks(events, options);

	if (ok && !source_is_module(events->source))
		ok = plan_switches(events, options);
	if (ok && options->event.kernel)
		ok = plan_kernel_text(events);
	for (size_t i = 0; ok && i < tracepoints->nr; i++)
		ok = plan_tracepoint(events, options, &tracepoints->at[i]);
	return ok;
}

/* Before Linux 6.0 an event cannot count the records that it loses. */
static int open_counting_loss(struct perf_event_attr attr, const char *name, pid_t tid, u32 cpu,
			      struct error *err)
{
	int fd;

	attr.read_format = PERF_FORMAT_LOST;
	fd = sideband_open(&attr, name, tid, (int)cpu, err);
	attr.read_format = 0;
	return fd == -EINVAL ? sideband_open(&attr, name, tid, (int)cpu, err) : fd;
}

static int open_one(struct events *events, u32 event, pid_t tid, u32 cpu, struct error *err)
{
	struct writer_event *described = &events->described.at[event];
	struct sideband_ring *ring = ring_of(events, event, cpu);
	struct source *source = events->source;
	bool first = !ring->page;
	int fd, ret;
	u64 id;

	if (!array_reserve(&events->fds, 1) || !array_reserve(&described->ids, 1))
		return no_memory(err);
	fd = open_counting_loss(events->plans.at[event].attr, described->name, tid, cpu, err);
	if (fd < 0)
		return fd;
	events->fds.at[events->fds.nr++] = (struct event_fd){ fd, event, cpu };
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id))
		return failure(err, errno, "cannot identify the event %s: %m", described->name);
	described->ids.at[described->ids.nr++] = id;

	ret = sideband_join(ring, fd, events->sideband_size, err);
	if (ret || event != TRACE_EVENT)
		return ret;
	if (events->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, events->filter))
		return failure(err, errno, "the kernel refused the filter '%s': %m",
			       events->filter);
	return first ? source->ops->attach(source, source_ring(source, cpu), ring, err) : 0;
}

/* Opens the events that follow threads on @tid, or with -1 the others. */
static int open_on(struct events *events, pid_t tid, bool may_have_inherited, struct error *err)
{
	for (u32 event = 0; event < events->plans.nr; event++) {
		const struct event_plan *plan = &events->plans.at[event];

		for (u32 cpu = 0; plan->per_task == (tid >= 0) && cpu < events->nr_rings / 2;
		     cpu++) {
			int ret;

			if (plan->everywhere ? !id_list_has(&events->online, cpu) :
					       !source_ring(events->source, cpu))
				continue;
			ret = open_one(events, event, tid, cpu, err);
			if (ret && !(ret == -EBUSY && may_have_inherited))
				return ret;
		}
	}
	return 0;
}

static int list_targets(const id_list *ids, bool processes, bool must_exist, pid_list *found,
			struct error *err)
{
	for (const struct id_range *range = ids->at; range < ids->at + ids->nr; range++) {
		for (u32 id = range->first; id <= range->last; id++) {
			int ret = 0;

			if (must_exist && process_of((pid_t)id) < 0)
				return failure(err, ESRCH, "there is no %s %u",
					       processes ? "process" : "thread", id);
			if (processes)
				ret = list_threads((pid_t)id, found, err);
			else if (!array_push(found, (pid_t)id))
				ret = no_memory(err);
			if (ret)
				return ret;
		}
	}
	return 0;
}

static int attach_pass(struct events *events, const struct record_options *options, bool first,
		       struct error *err)
{
	pid_list found = {};
	int ret = list_targets(&options->pids, true, first, &found, err);

	if (!ret)
		ret = list_targets(&options->tids, false, first, &found, err);
	for (size_t i = 0; !ret && i < found.nr; i++) {
		if (pid_list_has(&events->threads, found.at[i]))
			continue;
		events->may_echo |= !first;
		ret = open_on(events, found.at[i], !first, err);
		if (!ret || ret == -ESRCH)
			ret = array_push(&events->threads, found.at[i]) ? 0 : no_memory(err);
	}
	free(found.at);
	return ret;
}

/* A thread born before its parent had our events inherits none, so look again for new ones. */
static int attach(struct events *events, const struct record_options *options, struct error *err)
{
	size_t known;
	int pass = 0, ret;

	do {
		known = events->threads.nr;
		ret = attach_pass(events, options, !pass, err);
	} while (!ret && events->threads.nr > known && ++pass < ATTACH_PASSES);
	for (size_t i = 0; !ret && i < events->described.nr; i++)
		if (events->plans.at[i].per_task && !events->described.at[i].ids.nr)
			ret = failure(err, ESRCH, "the target has exited");
	for (size_t i = 0; !ret && i < events->source->rings.nr; i++)
		if (!events->source->rings.at[i].data)
			ret = failure(err, ESRCH, "the target has exited");
	return ret;
}

int events_open(struct events *events, const struct record_options *options,
		const tracepoint_list *tracepoints, pid_t command, struct error *err)
{
	u64 wanted = options->sideband_size ?: geteuid() ? USER_SIDEBAND : ROOT_SIDEBAND;
	size_t nr_rings = 2 * (events->online.at[events->online.nr - 1].last + 1UL);
	int ret = 0;

	for (events->sideband_size = CAPTURE_PAGE; events->sideband_size < wanted;)
		events->sideband_size *= 2;
	events->rings = calloc(nr_rings, sizeof(*events->rings));
	if (!events->rings || !plan_all(events, options, tracepoints))
		return no_memory(err);
	while (events->nr_rings < nr_rings)
		events->rings[events->nr_rings++].fd = -1;

	if (attaches(options))
		ret = attach(events, options, err);
	else if (!is_cpu_wide(options))
		ret = open_on(events, command, false, err);
	return ret ?: open_on(events, -1, false, err);
}

void events_close(struct events *events)
{
	for (size_t i = 0; i < events->nr_rings; i++)
		sideband_unmap(&events->rings[i]);
	for (size_t i = 0; i < events->fds.nr; i++)
		close(events->fds.at[i].fd);
	for (size_t i = 0; i < events->described.nr; i++) {
		free(events->described.at[i].name);
		free(events->described.at[i].ids.at);
	}
	free(events->rings);
	free(events->fds.at);
	free(events->plans.at);
	free(events->described.at);
	free(events->threads.at);
	free(events->online.at);
	*events = (struct events){};
}

static void switch_event(struct events *events, u32 event, u32 cpu, bool on)
{
	for (size_t i = 0; i < events->fds.nr; i++) {
		const struct event_fd *open = &events->fds.at[i];

		if (open->event == event && (cpu == ANY_CPU || cpu == open->cpu))
			ioctl(open->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}

static void switch_group(struct events *events, bool with_trace, bool on, bool but_on_exec)
{
	for (u32 event = 0; event < events->plans.nr; event++) {
		const struct event_plan *plan = &events->plans.at[event];
		bool spent = plan->attr.type == PERF_TYPE_TRACEPOINT && !plan->remaining;

		if (plan->with_trace == with_trace && !(but_on_exec && plan->attr.enable_on_exec))
			switch_event(events, event, ANY_CPU, on && !spent);
	}
}

void events_enable_sideband(struct events *events, bool but_on_exec)
{
	switch_group(events, false, true, but_on_exec);
}

void events_set_tracing(struct events *events, bool on, bool but_on_exec)
{
	switch_group(events, true, on, but_on_exec);
}

void events_switch_trace(struct events *events, u32 cpu, bool on)
{
	switch_event(events, TRACE_EVENT, cpu, on);
}

bool events_admit(struct events *events, const struct perf_event_header *sample)
{
	u16 type = load16(sample_raw(sample));

	for (u32 event = 0; event < events->plans.nr; event++) {
		struct event_plan *plan = &events->plans.at[event];

		if (plan->attr.type != PERF_TYPE_TRACEPOINT || plan->attr.config != type)
			continue;
		if (!plan->remaining)
			return false;
		if (!--plan->remaining)
			switch_event(events, event, ANY_CPU, false);
		break;
	}
	return true;
}

u64 events_lost(const struct events *events)
{
	u64 lost = 0, values[2];

	for (size_t i = 0; i < events->fds.nr; i++)
		if (read(events->fds.at[i].fd, values, sizeof(values)) == sizeof(values))
			lost += values[1];
	return lost;
}

void events_hung_up(struct events *events, struct sideband_ring *ring)
{
	bool passed = false;
	int gone = ring->fd;

	ring->fd = -1;
	for (size_t i = 0; i < events->fds.nr && ring->fd < 0; i++) {
		const struct event_fd *open = &events->fds.at[i];

		if (passed && events->plans.at[open->event].per_task &&
		    ring_of(events, open->event, open->cpu) == ring)
			ring->fd = open->fd;
		passed |= open->fd == gone;
	}
}

bool events_have_threads(const struct events *events)
{
	for (size_t i = 0; i < events->nr_rings; i++)
		if (events->rings[i].fd >= 0)
			return true;
	return false;
}
