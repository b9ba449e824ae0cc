/* SPDX-License-Identifier: MIT */
/*
 * The code that a recording may have to carry. A file is opened when its mapping is first seen,
 * and compressed by the worker once it is wanted. Each is kept once, for all the recording's files.
 */
#ifndef PTCAP_CAPTURE_COPIES_H
#define PTCAP_CAPTURE_COPIES_H

#include <stdatomic.h>

#include "capture/mapped_file.h"
#include "capture/options.h"
#include "capture/worker.h"
#include "image/embed.h"

struct copy {
	atomic_int references;
	struct embed_origin origin; /* owns its path */
	u64 kernel_serial;	    /* kernel code: counts up from 1 */
	bool opened;		    /* the file could be had */
	bool left_out;		    /* on purpose */
	bool elusive;		    /* a decoder would not find it on the disk */
	bool grows;		    /* a jitdump, read again for each file */

	/* The worker's until it sets done; constant from then on. */
	struct mapped_file file;
	bool frozen;
	struct buffer content; /* if there is no file */
	struct buffer entries; /* empty if it could not be had */
	atomic_bool done;

	/* The recording thread's. */
	struct copy *older; /* with the same path */
	bool queued, marked;
	bool low;	   /* it was mapped below 4 GiB, which tells one vDSO from the other */
	u64 file_serial;   /* of the last file that used it... */
	size_t file_index; /* ...and its place there */
	u64 until;	   /* kernel code: when it went away */
};

struct copies {
	const struct record_options *options;
	notice_fn *notice;
	struct worker *worker;
	ARRAY(struct copy *) files; /* the newest of each path, sorted by path */
	u64 made, collect_at;	    /* counts of copies */
	u64 file_serial;
	atomic_bool abandoned; /* no file will be finished */

	pthread_mutex_t lock;	     /* held to use the array, and to change the count */
	ARRAY(struct copy *) kernel; /* every file gets all of these */
	_Atomic u64 kernel_serial;
};

/*
 * Opens the file of a new mapping, and completes the record's build-id. @now is on the records'
 * clock, or 0. False if memory is out.
 */
bool copies_see(struct copies *copies, struct record_mmap2 *map, u64 now);

/* The copy for a mapping that has been seen, or NULL. */
struct copy *copies_find(const struct copies *copies, const struct record_mmap2 *map);

/* Takes over @content, and has it compressed. Any thread may call. */
void copies_add_kernel(struct copies *copies, struct embed_origin origin, struct buffer *content);

/* The kernel code that starts at @address went away at @time. */
void copies_end_kernel(struct copies *copies, u64 address, u64 time);

/* Has the worker compress it. */
void copies_prepare(struct copies *copies, struct copy *copy);

/* On the worker: adds its entries to @out. */
void copies_fetch(struct copies *copies, struct copy *copy, struct buffer *out);

/* When it is worth calling copies_collect(). */
bool copies_have_grown(const struct copies *copies);
/* Drops the files that no mapping in @records names, and kernel code gone before @horizon. */
void copies_collect(struct copies *copies, const struct buffer *records, u64 horizon);

void copy_put(struct copy *copy);
void copies_free(struct copies *copies);

#endif
