// SPDX-License-Identifier: MIT
#include "capture/loads.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "capture/system.h"
#include "capture/tracepoints.h"

#define TRACEPOINT "module:module_load"
#define NAME_LOCATION 12 /* in its data: the u16 offset of the name */
#define STACK_SIZE (256 * KIB)

struct load_watcher {
	const struct loads *loads;
	u32 cpu;
	int event;
	struct sideband_ring ring;
	pthread_t thread;
	bool started;
};

static void copy_loaded(struct load_watcher *watcher)
{
	struct buffer records = {};

	sideband_read(&watcher->ring, &records);
	for (size_t at = 0; at < records.nr; at += record_at(&records, at)->size) {
		const struct perf_event_header *record = record_at(&records, at);
		const u8 *raw = sample_raw(record);

		if (record->type == PERF_RECORD_SAMPLE)
			kcore_copy_module(watcher->loads->kcore,
					  (const char *)raw + load16(raw + NAME_LOCATION),
					  record_time(record));
	}
	buffer_free(&records);
}

static void *watch(void *argument)
{
	struct load_watcher *watcher = argument;
	struct pollfd waits[] = { { watcher->loads->stop, POLLIN, 0 },
				  { watcher->event, POLLIN, 0 } };
	cpu_set_t *cpus = CPU_ALLOC(watcher->cpu + 1);

	if (cpus) {
		CPU_ZERO_S(CPU_ALLOC_SIZE(watcher->cpu + 1), cpus);
		CPU_SET_S(watcher->cpu, CPU_ALLOC_SIZE(watcher->cpu + 1), cpus);
		sched_setaffinity(0, CPU_ALLOC_SIZE(watcher->cpu + 1), cpus);
		CPU_FREE(cpus);
	}
	while (!waits[0].revents && !(waits[1].revents & POLLHUP)) {
		set_urgent(true);
		poll(waits, ARRAY_SIZE(waits), -1);
		copy_loaded(watcher);
	}
	return NULL;
}

static int start_watcher(struct load_watcher *watcher, u64 tracepoint, struct error *err)
{
	struct perf_event_attr attr = tracepoint_attr(tracepoint);
	pthread_attr_t small;
	int ret;

	attr.disabled = 0;
	attr.wakeup_events = 1;
	watcher->event = sideband_open(&attr, TRACEPOINT, -1, (int)watcher->cpu, err);
	ret = watcher->event < 0 ? watcher->event :
				   sideband_join(&watcher->ring, watcher->event, CAPTURE_PAGE, err);
	if (ret)
		return ret;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_SIZE);
	ret = pthread_create(&watcher->thread, &small, watch, watcher);
	pthread_attr_destroy(&small);
	watcher->started = !ret;
	return ret ? failure(err, ret, "cannot start a thread: %s", strerror(ret)) : 0;
}

static int start_watchers(struct loads *loads, const id_list *cpus, u64 tracepoint,
			  struct error *err)
{
	int ret = 0;

	loads->watchers = calloc(id_list_count(cpus), sizeof(*loads->watchers));
	if (!loads->watchers)
		return no_memory(err);
	loads->stop = eventfd(0, EFD_CLOEXEC);
	if (loads->stop < 0)
		return failure(err, errno, "cannot make an eventfd: %m");
	for (u32 cpu = 0; !ret && cpu <= cpus->at[cpus->nr - 1].last; cpu++) {
		if (!id_list_has(cpus, cpu))
			continue;
		loads->watchers[loads->nr] = (struct load_watcher){ .loads = loads, .cpu = cpu };
		ret = start_watcher(&loads->watchers[loads->nr++], tracepoint, err);
	}
	return ret;
}

void loads_start(struct loads *loads, struct kcore *kcore, const id_list *cpus)
{
	tracepoint_list found = {};
	struct error err;

	loads->kcore = kcore;
	if (access("/proc/modules", F_OK))
		return;
	if (tracepoints_find(TRACEPOINT, NEVER, &found, &err) ||
	    start_watchers(loads, cpus, found.at[0].id, &err))
		kcore->copies->notice("modules loaded from now on will not be in the recording: %s",
				      err.text);
	tracepoints_free(&found);
}

void loads_stop(struct loads *loads)
{
	if (!loads->watchers)
		return;
	eventfd_write(loads->stop, 1);
	for (struct load_watcher *watcher = loads->watchers; watcher < loads->watchers + loads->nr;
	     watcher++) {
		if (watcher->started)
			pthread_join(watcher->thread, NULL);
		sideband_unmap(&watcher->ring);
		if (watcher->event >= 0)
			close(watcher->event);
	}
	if (loads->stop >= 0)
		close(loads->stop);
	free(loads->watchers);
	*loads = (struct loads){};
}
