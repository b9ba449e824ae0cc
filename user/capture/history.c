// SPDX-License-Identifier: MIT
#include "capture/history.h"

#include <search.h>

#include "capture/running.h"
#include "perfdata/writer.h"

/* Whatever the trees hold starts with its key. */
struct thread {
	u64 tid;
	u32 pid;
	char comm[16];
};

struct process {
	u64 pid;
	u32 threads;
	struct buffer maps; /* MMAP2 records, oldest first */
};

struct kernel_change {
	u64 key;
	struct buffer record;
};

static int by_key(const void *a, const void *b)
{
	return (load64(a) > load64(b)) - (load64(a) < load64(b));
}

static void *find(void *const *tree, u64 key)
{
	void **node = tfind(&key, tree, by_key);

	return node ? *node : NULL;
}

/* A new entry is zeroed. NULL when memory is out. */
static void *find_or_add(struct history *history, void **tree, u64 key, size_t size)
{
	u64 *entry = find(tree, key);

	if (entry)
		return entry;
	entry = calloc(1, size);
	if (entry) {
		*entry = key;
		if (tsearch(entry, tree, by_key))
			return entry;
	}
	free(entry);
	history->failed = true;
	return NULL;
}

static void free_process(void *entry)
{
	buffer_free(&((struct process *)entry)->maps);
	free(entry);
}

static void free_kernel_change(void *entry)
{
	buffer_free(&((struct kernel_change *)entry)->record);
	free(entry);
}

static void remove_thread(struct history *history, u32 tid)
{
	struct thread *thread = find(&history->threads, tid);
	struct process *process = thread ? find(&history->processes, thread->pid) : NULL;

	if (process && !--process->threads) {
		tdelete(process, &history->processes, by_key);
		free_process(process);
	}
	if (thread)
		tdelete(thread, &history->threads, by_key);
	free(thread);
}

static struct thread *get_thread(struct history *history, u32 pid, u32 tid)
{
	struct thread *thread = find(&history->threads, tid);
	struct process *process;

	if (thread)
		return thread;
	process = find_or_add(history, &history->processes, pid, sizeof(*process));
	thread = process ? find_or_add(history, &history->threads, tid, sizeof(*thread)) : NULL;
	if (thread) {
		thread->pid = pid;
		process->threads++;
	}
	return thread;
}

static void fold_fork(struct history *history, const struct record_task *record)
{
	const struct process *from;
	const struct thread *parent;
	struct process *process;
	struct thread *thread;

	remove_thread(history, record->tid);
	thread = get_thread(history, record->pid, record->tid);
	if (!thread)
		return;
	parent = find(&history->threads, record->ptid);
	if (parent)
		memmove(thread->comm, parent->comm, sizeof(thread->comm));
	process = find(&history->processes, record->pid);
	from = find(&history->processes, record->ppid);
	if (process && from && from != process &&
	    !(record->header.misc & PERF_RECORD_MISC_FORK_EXEC)) {
		process->maps.nr = 0;
		buffer_add(&process->maps, from->maps.at, from->maps.nr);
	}
}

static void fold_comm(struct history *history, const struct record_comm *record)
{
	struct thread *thread = get_thread(history, record->pid, record->tid);
	struct process *process = find(&history->processes, record->pid);

	if (thread)
		strncpy(thread->comm, record->comm, sizeof(thread->comm) - 1);
	if (process && record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
		process->maps.nr = 0;
}

/* The kernel logs no unmapping. A mapping goes when another covers it, or with its process. */
static void fold_mapping(struct history *history, const struct record_mmap2 *record)
{
	struct process *process = NULL;
	size_t kept = 0;

	if (get_thread(history, record->pid, record->tid))
		process = find(&history->processes, record->pid);
	if (!process)
		return;
	for (size_t at = 0, size; at < process->maps.nr; at += size) {
		const struct record_mmap2 *old = (void *)record_at(&process->maps, at);

		size = old->header.size;
		if (old->start < record->start ||
		    old->start + old->length > record->start + record->length) {
			memmove(process->maps.at + kept, old, size);
			kept += size;
		}
	}
	process->maps.nr = kept;
	buffer_add(&process->maps, record, record->header.size);
}

/* Only the latest of each kind at an address matters. Both kinds start with their address. */
static void fold_kernel_change(struct history *history, const struct perf_event_header *record)
{
	u64 key = load64(record + 1) << 1 | (record->type == PERF_RECORD_KSYMBOL);
	struct kernel_change *change = find_or_add(history, &history->kernel, key, sizeof(*change));

	if (change) {
		change->record.nr = 0;
		buffer_add(&change->record, record, record->size);
	}
}

static void fold_switch(struct history *history, const struct perf_event_header *record)
{
	const struct record_trailer *trailer = record_trailer(record);
	const struct record_thread *named = (const void *)record;
	struct running_thread now = { trailer->pid, trailer->tid, true };
	bool out = record->type != PERF_RECORD_ITRACE_START &&
		   record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	if (out && record->type == PERF_RECORD_SWITCH)
		now.known = false;
	else if (out || record->type == PERF_RECORD_ITRACE_START)
		now = (struct running_thread){ named->pid, named->tid, true };
	while (!history->failed && history->cpus.nr <= trailer->cpu)
		history->failed = !array_push(&history->cpus, (struct running_thread){});
	if (!history->failed)
		history->cpus.at[trailer->cpu] = now;
}

static void fold(struct history *history, const struct perf_event_header *record)
{
	switch (record->type) {
	case PERF_RECORD_FORK:
		fold_fork(history, (const void *)record);
		break;
	case PERF_RECORD_EXIT:
		remove_thread(history, ((const struct record_task *)record)->tid);
		break;
	case PERF_RECORD_COMM:
		fold_comm(history, (const void *)record);
		break;
	case PERF_RECORD_MMAP2:
		fold_mapping(history, (const void *)record);
		break;
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_TEXT_POKE:
		fold_kernel_change(history, record);
		break;
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		fold_switch(history, record);
		break;
	default:
		break;
	}
}

void history_add(struct history *history, const struct perf_event_header *record)
{
	buffer_add(&history->log, record, record->size);
	history->failed |= history->log.failed;
}

void history_forget(struct history *history, u64 time)
{
	struct buffer *log = &history->log;
	size_t at = 0;

	records_sort(log);
	for (; at < log->nr && record_time(record_at(log, at)) < time;
	     at += record_at(log, at)->size)
		fold(history, record_at(log, at));
	if (at) {
		memmove(log->at, log->at + at, log->nr - at);
		log->nr -= at;
		history->unsaved = true;
	}
	history->horizon = MAX(history->horizon, time);
	history->failed |= log->failed;
}

u64 history_middle(struct history *history)
{
	struct buffer *log = &history->log;
	u64 time = 0;

	records_sort(log);
	for (size_t at = 0; at < log->nr / 2; at += record_at(log, at)->size)
		time = record_time(record_at(log, at));
	return time + 1;
}

struct state_writer {
	struct buffer *out;
	u64 time, since;
	bool leaders;
};

static bool is_first_visit(VISIT visit)
{
	return visit == postorder || visit == leaf;
}

static void write_thread(const void *node, VISIT visit, void *context)
{
	const struct thread *thread = *(void *const *)node;
	const struct state_writer *writer = context;

	if (is_first_visit(visit) && writer->leaders == (thread->pid == thread->tid))
		running_add_thread(writer->out, thread->pid, thread->tid, thread->comm,
				   writer->time);
}

static void write_process(const void *node, VISIT visit, void *context)
{
	const struct process *process = *(void *const *)node;
	const struct state_writer *writer = context;
	const struct buffer *maps = &process->maps;

	writer->out->failed |= maps->failed;
	for (size_t at = 0; is_first_visit(visit) && at < maps->nr;
	     at += record_at(maps, at)->size) {
		const struct record_mmap2 *old = (void *)record_at(maps, at);
		struct record_trailer trailer = {
			process->pid, process->pid, writer->time, 0, 0, 0
		};
		struct record_mmap2 map = *old;

		map.pid = map.tid = process->pid;
		record_add(writer->out, &map, sizeof(map), old->path, &trailer);
	}
}

/* These keep their times, which say what copy of the code they apply to. */
static void write_kernel_change(const void *node, VISIT visit, void *context)
{
	const struct buffer *record = &(*(struct kernel_change *const *)node)->record;
	const struct state_writer *writer = context;

	writer->out->failed |= record->failed;
	if (is_first_visit(visit) && record->nr &&
	    record_time(record_at(record, 0)) >= writer->since)
		buffer_add(writer->out, record->at, record->nr);
}

static void write_state(const struct history *history, struct state_writer *writer)
{
	writer->leaders = true;
	twalk_r(history->threads, write_thread, writer);
	writer->leaders = false;
	twalk_r(history->threads, write_thread, writer);
	twalk_r(history->processes, write_process, writer);
	twalk_r(history->kernel, write_kernel_change, writer);
	for (u32 cpu = 0; cpu < history->cpus.nr; cpu++) {
		const struct running_thread *running = &history->cpus.at[cpu];
		struct record_thread start = { { PERF_RECORD_ITRACE_START, 0, 0 },
					       running->pid,
					       running->tid };
		struct record_trailer trailer = {
			running->pid, running->tid, writer->time, cpu, 0, 0
		};

		if (running->known)
			record_add(writer->out, &start, sizeof(start), NULL, &trailer);
	}
}

void history_write(struct history *history, bool fresh, struct buffer *out)
{
	struct state_writer writer = { .out = out };

	if (!fresh) {
		writer.time = history->horizon - 1;
		writer.since = history->saved;
	}
	if (fresh || history->unsaved)
		write_state(history, &writer);
	buffer_add(out, history->log.at, history->log.nr);
	out->failed |= history->failed;
	records_sort(out);
}

void history_saved(struct history *history, u64 now)
{
	u64 horizon = history->horizon;

	history_forget(history, UINT64_MAX);
	history->horizon = MAX(horizon, now);
	history->saved = now;
	history->unsaved = false;
}

void history_free(struct history *history)
{
	tdestroy(history->threads, free);
	tdestroy(history->processes, free_process);
	tdestroy(history->kernel, free_kernel_change);
	buffer_free(&history->log);
	free(history->cpus.at);
	*history = (struct history){};
}
