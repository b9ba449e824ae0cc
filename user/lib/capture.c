// SPDX-License-Identifier: MIT
/* A session with one linear ring. Its threads are bound to that CPU, so a run is one buffer. */
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "capture/filter.h"
#include "capture/source.h"
#include "capture/system.h"
#include "lib/outcome.h"
#include "perfdata/file.h"

/* Coverage has no use for time, and decodes several times as fast without RET compression. */
#define COVERAGE_EVENT "intel_pt/noretcomp,tsc=0,mtc=0/u"

struct ptcap_capture {
	struct source source;
	ARRAY(int) events;
};

struct affinity {
	cpu_set_t sets[PERFDATA_MAX_CPUS / CPU_SETSIZE];
};

static void __printf(1, 2) ignore_notice(const char *format __maybe_unused, ...)
{
}

static int list_cpus(const char *given, pid_t pid, id_list *cpus, struct error *err)
{
	struct affinity allowed;

	if (given)
		return parse_id_list(given, cpus, err);
	if (sched_getaffinity(pid, sizeof(allowed), allowed.sets))
		return failure(err, errno, "cannot trace thread %d: %m", pid);
	for (u32 cpu = 0; cpu < PERFDATA_MAX_CPUS; cpu++) {
		if (CPU_ISSET_S(cpu, sizeof(allowed), allowed.sets) &&
		    !array_push(cpus, (struct id_range){ cpu, cpu }))
			return no_memory(err);
	}
	return 0;
}

static int claim_cpu(struct source *source, const struct record_options *options,
		     const id_list *cpus, struct error *err)
{
	int ret = failure(err, EINVAL, "there is no CPU to choose from");

	for (const struct id_range *range = cpus->at; range < cpus->at + cpus->nr; range++) {
		for (u32 cpu = range->first; cpu <= range->last; cpu++) {
			id_list one = { .at = &(struct id_range){ cpu, cpu }, .nr = 1 };

			source_close(source);
			ret = source_open(source, options, &one, ignore_notice, err);
			if (ret != -EBUSY)
				return ret;
		}
	}
	return ret;
}

/* Returns its descriptor, which the capture keeps. */
static int open_event(struct ptcap_capture *capture, const struct perf_event_attr *attr, pid_t tid,
		      struct error *err)
{
	int fd;

	if (!array_reserve(&capture->events, 1))
		return no_memory(err);
	fd = sideband_open(attr, "intel_pt", tid, (int)capture->source.rings.at[0].cpu, err);
	if (fd >= 0)
		capture->events.at[capture->events.nr++] = fd;
	return fd;
}

/*
 * perf swaps the events of a parent and a child that has inherited them all. The child's exec
 * would then use up the original's enable_on_exec. One event that is not inherited prevents that.
 */
static int keep_original(struct ptcap_capture *capture, pid_t tid, struct error *err)
{
	struct perf_event_attr anchor = sideband_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	return open_event(capture, &anchor, tid, err);
}

static int open_gate(struct ptcap_capture *capture, const struct perf_event_attr *attr,
		     const char *filter, pid_t tid, struct error *err)
{
	u32 cpu = capture->source.rings.at[0].cpu;
	struct affinity only = {};
	int fd = attr->inherit && attr->enable_on_exec ? keep_original(capture, tid, err) : 0;

	if (fd >= 0)
		fd = open_event(capture, attr, tid, err);
	if (fd < 0)
		return fd;
	if (filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter))
		return failure(err, errno, "the kernel refused the filter '%s': %m", filter);
	CPU_SET_S(cpu, sizeof(only), only.sets);
	if (sched_setaffinity(tid, sizeof(only), only.sets))
		return failure(err, errno, "cannot bind thread %d to CPU %u: %m", tid, cpu);
	return 0;
}

/* A thread that is born meanwhile has a gate from its parent, or is found by the next pass. */
static int open_gates(struct ptcap_capture *capture, const struct perf_event_attr *attr,
		      const char *filter, pid_t first, struct error *err)
{
	pid_list done = {}, found = {};
	int ret = open_gate(capture, attr, filter, first, err);
	size_t known = 0;

	if (!ret && !array_push(&done, first))
		ret = no_memory(err);
	for (int pass = 0; !ret && attr->inherit && done.nr > known && pass < ATTACH_PASSES;
	     pass++) {
		known = done.nr;
		found.nr = 0;
		ret = list_threads(first, &found, err);
		for (size_t i = 0; !ret && i < found.nr; i++) {
			if (pid_list_has(&done, found.at[i]))
				continue;
			ret = open_gate(capture, attr, filter, found.at[i], err);
			if (!ret || ret == -ESRCH)
				ret = array_push(&done, found.at[i]) ? 0 : no_memory(err);
		}
	}
	free(done.at);
	free(found.at);
	return ret;
}

static int attach(struct ptcap_capture *capture, const struct record_options *options, pid_t pid,
		  unsigned int flags, struct error *err)
{
	struct source *source = &capture->source;
	struct perf_event_attr attr = sideband_attr(source->pmu_type, source->config);
	struct buffer filter = {};
	int ret = 0;

	source->ops->describe(source, &attr);
	attr.exclude_user = !options->event.user;
	attr.exclude_kernel = !options->event.kernel;
	attr.inherit = !!(flags & PTCAP_FOLLOW);
	attr.disabled = attr.enable_on_exec = !!(flags & PTCAP_AFTER_EXEC);
	/* The kernel moves filters to new mappings only while some event asks to hear of those. */
	attr.mmap = !!options->filter;
	if (options->filter)
		ret = filter_resolve(options, pt_leaf_address_ranges(&source->leaf), &filter, err);
	ret = ret ?: open_gates(capture, &attr, (const char *)filter.at, pid, err);
	buffer_free(&filter);
	return ret;
}

static int set_up(struct ptcap_capture *capture, const struct ptcap_capture_options *given,
		  struct error *err)
{
	pid_t pid = given->pid ?: gettid();
	struct record_options options = {
		.tids = { .at = &(struct id_range){ pid, pid }, .nr = 1 },
		.driver = DRIVER_PTCAP,
		.linear = true,
		.filter = (char *)given->filter,
		.ring_size = given->buffer_size,
	};
	id_list cpus = {};
	int ret = terms_parse(given->event ?: COVERAGE_EVENT, &options, err);

	if (!ret && (options.tracepoints.nr || !options.event.name))
		ret = failure(err, EINVAL, "the event must be intel_pt alone");
	if (!ret && (pid < 0 || given->flags & ~(PTCAP_FOLLOW | PTCAP_AFTER_EXEC)))
		ret = failure(err, EINVAL, "the thread's id or the flags are not valid");
	if (!ret && given->buffer_size > SIZE_MAX / 2)
		ret = failure(err, ERANGE, "the buffer is too large");
	ret = ret ?: list_cpus(given->cpus, pid, &cpus, err);
	ret = ret ?: claim_cpu(&capture->source, &options, &cpus, err);
	ret = ret ?: attach(capture, &options, pid, given->flags, err);
	terms_free(&options);
	free(cpus.at);
	return ret;
}

int ptcap_capture_open(const struct ptcap_capture_options *options, struct ptcap_capture **capture,
		       struct ptcap_error *error)
{
	struct error err;
	int ret;

	*capture = calloc(1, sizeof(**capture));
	if (!*capture)
		return outcome(no_memory(&err), &err, error);
	(*capture)->source.fd = -1;
	ret = set_up(*capture, options, &err);
	if (ret) {
		ptcap_capture_close(*capture);
		*capture = NULL;
	}
	return outcome(ret, &err, error);
}

void ptcap_capture_close(struct ptcap_capture *capture)
{
	if (!capture)
		return;
	for (size_t i = 0; i < capture->events.nr; i++)
		close(capture->events.at[i]);
	source_close(&capture->source);
	free(capture->events.at);
	free(capture);
}

int ptcap_capture_start(struct ptcap_capture *capture, struct ptcap_error *error)
{
	struct error err;
	int ret = module_start(&capture->source, &err);

	/* The last run was never stopped. */
	if (ret == -EBADFD) {
		module_stop(&capture->source);
		ret = module_start(&capture->source, &err);
	}
	return outcome(ret, &err, error);
}

int ptcap_capture_stop(struct ptcap_capture *capture, const void **trace, size_t *size,
		       struct ptcap_error *error)
{
	struct source *source = &capture->source;
	struct ring *ring = &source->rings.at[0];
	struct error err;
	int ret = 0;

	module_stop(source);
	ring->gaps.nr = ring->gaps_taken = 0;
	if (!source->ops->poll(source, ring))
		ret = no_memory(&err);
	for (size_t i = 0; i < ring->gaps.nr && ret >= 0; i++) {
		const struct ring_gap *gap = &ring->gaps.at[i];

		if (!gap->cause)
			ret = PTCAP_TRUNCATED;
		else if (!gap->intended)
			ret = failure(&err, ESHUTDOWN, "tracing has ended: %s", gap->cause);
	}
	*trace = ring->data;
	*size = ring->head;
	return outcome(ret, &err, error);
}
