// SPDX-License-Identifier: MIT
#include "capture/sideband.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/options.h"
#include "capture/system.h"

struct perf_event_attr sideband_attr(u32 type, u64 config)
{
	return (struct perf_event_attr){ .type = type,
					 .size = PERFDATA_ATTR_SIZE,
					 .config = config,
					 .sample_period = 1,
					 .sample_type = PTCAP_SAMPLE_TYPE,
					 .sample_id_all = 1,
					 .disabled = 1,
					 .exclude_kernel = 1,
					 .exclude_hv = 1 };
}

struct perf_event_attr tracepoint_attr(u64 id)
{
	struct perf_event_attr attr = sideband_attr(PERF_TYPE_TRACEPOINT, id);

	attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	attr.exclude_kernel = attr.exclude_hv = 0;
	return attr;
}

static int denied(const struct perf_event_attr *attr, const char *name, pid_t tid,
		  struct error *err)
{
	if (tid < 0)
		return failure(
			err, EACCES,
			"no right to trace whole CPUs; run as root, or name a command or a process of your own");
	if (!attr->exclude_kernel)
		return failure(
			err, EACCES,
			"no right to trace the kernel with %s; run as root, or trace user code alone",
			name);
	return failure(
		err, EACCES,
		"no right to trace thread %d; run as root, or as its owner with kernel.perf_event_paranoid at 2 or less",
		tid);
}

int sideband_open(const struct perf_event_attr *attr, const char *name, pid_t tid, int cpu,
		  struct error *err)
{
	int fd = (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0)
		return fd;
	switch (errno) {
	case EACCES:
	case EPERM:
		return denied(attr, name, tid, err);
	case ESRCH:
		return failure(err, ESRCH, "there is no thread %d", tid);
	case EBUSY:
		return failure(
			err, EBUSY,
			"Intel PT is in use by perf or another ptcap; end that recording (see ptcap --status)");
	case EMFILE:
		return failure(
			err, EMFILE,
			"too many threads and CPUs for the limit on open files; raise ulimit -n, or use -a");
	default:
		return failure(err, errno, "the kernel refused the event %s: %m", name);
	}
}

int sideband_map_failure(u64 size, struct error *err)
{
	return failure(err, errno, "cannot lock %s for each CPU: %m; lower -m%s",
		       format_size(size).text, errno == ENOMEM ? "" : ", or raise ulimit -l");
}

int sideband_join(struct sideband_ring *ring, int fd, u64 size, struct error *err)
{
	void *page;

	if (ring->page) {
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return failure(err, errno, "cannot share a ring between events: %m");
		return 0;
	}
	page = mmap(NULL, CAPTURE_PAGE + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return sideband_map_failure(size, err);
	*ring = (struct sideband_ring){ page, fd };
	return 0;
}

void sideband_read(struct sideband_ring *ring, struct buffer *out)
{
	struct perf_event_mmap_page *page = ring->page;
	u64 unread, start, before_wrap;
	const u8 *data;

	if (!page)
		return;
	unread = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - page->data_tail;
	if (!unread)
		return;
	data = (const u8 *)page + page->data_offset;
	start = page->data_tail % page->data_size;
	before_wrap = MIN(unread, page->data_size - start);
	buffer_add(out, data + start, before_wrap);
	buffer_add(out, data, unread - before_wrap);
	__atomic_store_n(&page->data_tail, page->data_tail + unread, __ATOMIC_RELEASE);
}

void sideband_unmap(struct sideband_ring *ring)
{
	if (ring->page)
		munmap(ring->page, CAPTURE_PAGE + ring->page->data_size);
	ring->page = NULL;
}

static bool same_between(const void *a, const void *b, size_t from, size_t to)
{
	return !memcmp((const u8 *)a + from, (const u8 *)b + from, to - from);
}

/* Each event puts in its own id and reads the clock anew. All else is the same. */
static bool is_echo(const struct perf_event_header *a, const struct perf_event_header *b)
{
	const struct record_trailer *first = record_trailer(a), *second = record_trailer(b);
	bool has_time = a->type == PERF_RECORD_FORK || a->type == PERF_RECORD_EXIT;

	if (!same_between(a, b, 0, sizeof(*a)) || a->type == PERF_RECORD_LOST)
		return false;
	if (a->type == PERF_RECORD_SAMPLE)
		return load64(a + 1) != load64(b + 1) &&
		       same_between(a, b, offsetof(struct record_sample, ip),
				    offsetof(struct record_sample, time)) &&
		       same_between(a, b, sizeof(struct record_sample), a->size);
	return first->id != second->id && first->tid == second->tid && first->cpu == second->cpu &&
	       same_between(a, b, 0,
			    has_time ? offsetof(struct record_task, time) :
				       a->size - sizeof(*first));
}

void records_drop_echoes(struct buffer *records)
{
	size_t kept = 0, last = 0;

	if (records->failed)
		return;
	for (size_t at = 0, size; at < records->nr; at += size) {
		size = record_at(records, at)->size;
		if (kept && is_echo(record_at(records, last), record_at(records, at)))
			continue;
		memmove(records->at + kept, records->at + at, size);
		last = kept;
		kept += size;
	}
	records->nr = kept;
}

struct sort_key {
	u64 time;
	size_t offset;
};

static int by_time(const void *a, const void *b)
{
	const struct sort_key *left = a, *right = b;

	if (left->time != right->time)
		return left->time < right->time ? -1 : 1;
	return (left->offset > right->offset) - (left->offset < right->offset);
}

void records_sort(struct buffer *records)
{
	ARRAY(struct sort_key) keys = {};
	struct buffer sorted = {};
	bool in_order = true;

	for (size_t at = 0; !records->failed && at < records->nr;
	     at += record_at(records, at)->size) {
		struct sort_key key = { record_time(record_at(records, at)), at };

		in_order &= !keys.nr || keys.at[keys.nr - 1].time <= key.time;
		records->failed = !array_push(&keys, key);
	}
	if (!in_order && !records->failed) {
		qsort(keys.at, keys.nr, sizeof(*keys.at), by_time);
		sorted.failed = !array_reserve(&sorted, records->nr);
		for (size_t i = 0; i < keys.nr; i++) {
			const struct perf_event_header *record =
				record_at(records, keys.at[i].offset);

			buffer_add(&sorted, record, record->size);
		}
		buffer_free(records);
		*records = sorted;
	}
	free(keys.at);
}

struct record_time_conv sideband_clock(const struct sideband_ring *ring)
{
	const volatile struct perf_event_mmap_page *page = ring->page;
	struct record_time_conv clock = { .header = { RECORD_TIME_CONV, 0, sizeof(clock) } };
	u32 lock;

	do {
		lock = page->lock;
		clock.shift = page->time_shift;
		clock.mult = page->time_mult;
		clock.zero = page->time_zero;
		clock.zero_valid = page->cap_user_time_zero && page->time_mult;
	} while (lock & 1 || lock != page->lock);
	return clock;
}
