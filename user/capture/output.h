/* SPDX-License-Identifier: MIT */
/*
 * Where a recording goes. A file is written under a temporary name until it is published, so that
 * a failed start harms nothing.
 */
#ifndef PTCAP_CAPTURE_OUTPUT_H
#define PTCAP_CAPTURE_OUTPUT_H

#include "base/array.h"
#include "base/error.h"

struct output_move {
	char *from, *to;
};

struct output {
	int fd;
	bool pipe;	   /* or anything else that is not a regular file */
	bool was_blocking; /* and must be again, since others may share it */
	char *path;
	char *temporary;	/* NULL once it is published */
	u64 checked_size, room; /* the disk had that much room when the file was that large */
	ARRAY(struct output_move) moves; /* of output_publish(), until it is confirmed */
};

/* The files that rotation has published, oldest first. */
struct rotation {
	u64 max_files; /* 0: no limit */
	u64 last_stamp;
	ARRAY(char *) paths;
};

/* Close it even after a failure. "-" is standard output. */
int output_open(struct output *output, const char *path, struct error *err);

/* True if @path, as given to output_open(), leads to our standard output. */
bool output_is_stdout(const char *path);

/*
 * Gives the file its name. What had that name is kept as PATH.old. Until output_confirm(), closing
 * puts everything back.
 */
int output_publish(struct output *output, struct error *err);
void output_confirm(struct output *output);

/* Gives the file its name, in place of what had it. */
int output_replace(struct output *output, struct error *err);

/* Names the file PATH.TIMESTAMP instead. If it is @whole, deletes the files that are too many. */
int output_publish_rotated(struct output *output, struct rotation *rotation, bool whole,
			   struct error *err);
void rotation_free(struct rotation *rotation);

/*
 * How many of @wanted bytes a file of @size can take and still leave the disk a reserve. While
 * @finishing, half of the reserve may be used.
 */
u64 output_room(struct output *output, u64 size, u64 wanted, bool finishing);

/* A file that was never published is deleted, unless @keep. */
int output_close(struct output *output, bool keep, struct error *err);

#endif
