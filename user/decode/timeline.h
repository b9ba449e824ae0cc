/* SPDX-License-Identifier: MIT */
/*
 * Who ran where and what they had mapped, at every time. It is built from the sideband, in order,
 * while nothing decodes; view.c answers questions from it.
 */
#ifndef PTCAP_DECODE_TIMELINE_H
#define PTCAP_DECODE_TIMELINE_H

#include "decode/recording.h"
#include "image/kernel_maps.h"

struct moment {
	u64 tsc;
	void *value;
};

/* The values that something took, each until the next. */
typedef ARRAY(struct moment) history;

/* NULL before the first. Lowers @until, if given, to the next change. */
void *history_at(const history *history, u64 tsc, u64 *until);

/* A process between two changes of its mappings. */
struct process_state {
	struct maps maps;
	const struct process *process;
	const struct trie *views; /* by the kernel's maps; under the timeline's lock */
	struct full_view *_Atomic latest;
};

struct process {
	history states;
	bool has_jitdump;
};

struct thread {
	struct task task;
	struct process *process;
	struct thread *earlier; /* had the same tid */
	u64 born, exited;	/* TSCs; the second is 0 while it lives */
	u64 exit_time;
	history comms;
	bool named;
};

struct full_view {
	struct view view;
	const struct process_state *user;
	const struct maps *kernel;
	const struct recording *recording;
};

struct timeline {
	struct recording *recording;
	struct images *images; /* its arena is ours too */
	bool pinned;
	ARRAY(struct thread *) threads;
	ARRAY(struct process *) processes;
	const struct trie *by_tid;
	ARRAY(history) cpus; /* of threads */
	struct kernel_maps kernel;
	history kernel_states; /* of struct maps */

	pthread_mutex_t lock; /* for what follows */
	struct arena views;
	u32 nr_views;
	const struct view *spare; /* the answer when memory is out */
};

static inline struct thread *thread_of(const struct task *task)
{
	return (struct thread *)task;
}

/* When memory runs out, these fail the images' arena and carry on as best they can. */
struct timeline *timeline_new(struct recording *recording, bool pinned);
void timeline_free(struct timeline *timeline);

/* Whether a record of the kernel's is long enough for its type, and its names end. */
bool record_is_sound(const struct perf_event_header *record);
/* The file that an MMAP or MMAP2 record names; otherwise NULL. */
const char *record_mapped_path(const struct perf_event_header *record);

/* Follows a sound record, and fills in its current task. */
void timeline_apply(struct timeline *timeline, struct sideband *entry);

/* Finds or makes a thread. @pid may be -1. */
struct thread *timeline_thread(struct timeline *timeline, s32 pid, s32 tid);

/* Change a copy of a process's latest maps, or the timeline's kernel, then say when it happened. */
struct maps process_maps(const struct process *process);
void timeline_set_maps(struct timeline *timeline, struct process *process, u64 tsc,
		       const struct maps *maps);
void timeline_kernel_changed(struct timeline *timeline, u64 tsc);

/* Drops the switches that only matter before @tsc. */
void timeline_forget(struct timeline *timeline, u64 tsc);

#endif
