/* SPDX-License-Identifier: MIT */
/* Makes up a recording, record by record, in a file in memory. Its TSC equals its time. */
#ifndef PTCAP_TESTS_SKETCH_H
#define PTCAP_TESTS_SKETCH_H

#include "decode/recording.h"
#include "image/embed.h"
#include "perfdata/writer.h"

#define SKETCH_KERNEL 0xffffffff81000000
#define SKETCH_KERNEL_SIZE 0x1000

struct sketch_options {
	int fd; /* 0: a new file */
	bool pipe, kernel, timeless, per_thread;
};

struct sketch {
	struct writer writer;
	char path[32];
	struct record_trailer now; /* who, where and when the next records are about */
	struct recording *recording;
};

/* Failures abort. The first thread is 100, on CPU 0. */
struct sketch *sketch_start(struct sketch_options options);
void sketch_finish(struct sketch *sketch);
/* Finishes and opens it. */
struct recording *sketch_open(struct sketch *sketch, struct recording_options options);
void sketch_free(struct sketch *sketch);

void sketch_bytes(struct sketch *sketch, const void *bytes, size_t size);
void sketch_record(struct sketch *sketch, const void *fixed, size_t size, const char *name);
/* @id may be NULL. */
void sketch_mmap(struct sketch *sketch, u64 start, u64 length, u64 offset, const char *path,
		 const struct build_id *id);
void sketch_kernel_mmap(struct sketch *sketch, u64 start, u64 length, const char *name);
void sketch_comm(struct sketch *sketch, const char *comm, bool exec);
/* PERF_RECORD_FORK makes this child of the current thread; PERF_RECORD_EXIT ends it. */
void sketch_task(struct sketch *sketch, u32 type, u32 pid, u32 tid);
/* The current thread gives way to this one, which becomes current. */
void sketch_switch(struct sketch *sketch, u32 pid, u32 tid);
void sketch_ksymbol(struct sketch *sketch, u64 start, u32 length, const char *name, bool present);
void sketch_poke(struct sketch *sketch, u64 address, struct bytes before, struct bytes after);
void sketch_sample(struct sketch *sketch, u64 ip);
void sketch_trace(struct sketch *sketch, u64 offset, const void *data, size_t size);
void sketch_round(struct sketch *sketch);
/* Among the records in a pipe; otherwise in the feature section. */
void sketch_embed(struct sketch *sketch, struct embed_origin origin, const void *data, size_t size);

const struct view *sketch_view(const struct sketch *sketch, s32 tid, u64 time);

/* What the stream's task had mapped at @tsc. @until, unless NULL, gets when either changes. */
static inline const struct view *stream_view(const struct recording *recording,
					     const struct stream *stream, u64 tsc, u64 *until)
{
	u64 switched, remapped;
	const struct task *task = recording_current(recording, stream, tsc, &switched);
	const struct view *view = recording_task_view(recording, task, tsc, &remapped);

	if (until)
		*until = MIN(switched, remapped);
	return view;
}

#endif
