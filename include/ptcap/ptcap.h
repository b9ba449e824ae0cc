/* SPDX-License-Identifier: MIT */
/*
 * libptcap: restartable Intel PT capture, and decoding into coverage. See libptcap(3).
 *
 * A negative result is an errno, and then *error, unless that is NULL, says why. The library
 * neither prints nor aborts, and has no global state. One thread at a time may use each object.
 */
#ifndef PTCAP_PTCAP_H
#define PTCAP_PTCAP_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct ptcap_error {
	char text[1024]; /* one line; paths in it are not escaped */
};

/* A positive result is a set of these. All that the rest of the trace gave is delivered. */
enum ptcap_status {
	PTCAP_OVERFLOW = 1 << 0,     /* the CPU dropped packets */
	PTCAP_TRUNCATED = 1 << 1,    /* the buffer was full */
	PTCAP_MISSING_CODE = 1 << 2, /* see ptcap_result.missing_address */
	PTCAP_DAMAGED = 1 << 3,	     /* bytes that are no packets, or that do not fit the code */
};

/* ---- Capture ---- */

enum ptcap_capture_flag {
	/* All threads of the process, and the threads and children that they make later. */
	PTCAP_FOLLOW = 1 << 0,
	/* Each of them only from its next exec. */
	PTCAP_AFTER_EXEC = 1 << 1,
};

/* Zero means the default. */
struct ptcap_capture_options {
	pid_t pid;	    /* a thread; by default the caller */
	unsigned int flags; /* enum ptcap_capture_flag */
	const char *cpus;   /* to choose from, such as "4-7"; by default those that it may run on */
	const char *event;  /* as for ptcap -e; by default "intel_pt/noretcomp,tsc=0,mtc=0/u" */
	const char *filter; /* as for ptcap --filter */
	size_t buffer_size;
};

struct ptcap_capture;

/* Claims one free CPU, and binds the traced threads to it. */
int ptcap_capture_open(const struct ptcap_capture_options *options, struct ptcap_capture **capture,
		       struct ptcap_error *error);
void ptcap_capture_close(struct ptcap_capture *capture);

/* Empties the buffer, and starts a run. Its trace begins with a PSB. */
int ptcap_capture_start(struct ptcap_capture *capture, struct ptcap_error *error);

/* Returns 0 or PTCAP_TRUNCATED. The trace stays in the CPU's buffer until the next start. */
int ptcap_capture_stop(struct ptcap_capture *capture, const void **trace, size_t *size,
		       struct ptcap_error *error);

/* ---- Decoding ---- */

#define PTCAP_PAGE_BYTES 4096

enum ptcap_output {
	PTCAP_BITMAP,	/* adds to ptcap_decoder_options.bitmap */
	PTCAP_COUNTS,	/* fills in ptcap_result.edges */
	PTCAP_BRANCHES, /* calls ptcap_decoder_options.take_branches */
};

/* A way out of a branch instruction. A conditional one that is not taken goes to the next. */
struct ptcap_edge {
	uint64_t from, to; /* to is 0 if the trace does not say */
	uint64_t count;
};

enum ptcap_branch_flag {
	PTCAP_BRANCH_CALL = 1 << 0,
	PTCAP_BRANCH_RETURN = 1 << 1,
	PTCAP_BRANCH_CONDITIONAL = 1 << 2,
	PTCAP_BRANCH_INDIRECT = 1 << 3,
	PTCAP_BRANCH_ASYNC = 1 << 4, /* an interrupt or an abort; from has not run */
	PTCAP_BRANCH_BEGIN = 1 << 5, /* tracing begins; from is 0 */
	PTCAP_BRANCH_END = 1 << 6,   /* tracing ends; to may be 0 */
	PTCAP_BRANCH_GAP = 1 << 7,   /* no branch: what ran after from is unknown */
};

/* A taken branch. */
struct ptcap_branch {
	uint64_t from, to;
	uint32_t flags; /* enum ptcap_branch_flag */
};

struct ptcap_range {
	uint64_t start, size;
};

/* Zero means the default. */
struct ptcap_decoder_options {
	enum ptcap_output output;
	uint8_t *bitmap;    /* counters that stop at 255; the decoder never clears them */
	size_t bitmap_size; /* a power of two */
	void (*take_branches)(void *context, const struct ptcap_branch *branches, size_t count);
	/* For code in no file that was added: fills in the page, or returns nonzero. */
	int (*read_page)(void *context, uint64_t address, uint8_t page[PTCAP_PAGE_BYTES]);
	void *context;
	/* The address filters, for CPUs that do not say where the flow leaves them. */
	struct ptcap_range filters[4];
	unsigned int family, model, stepping; /* of the CPU that traced; by default this one */
	size_t cache_size; /* for the paths that it has met; by default 128 MiB */
};

struct ptcap_result {
	uint64_t instructions;
	uint64_t missing_address; /* the first, with PTCAP_MISSING_CODE */
	/* Sorted by from and to, and valid until the decoder is next used. */
	const struct ptcap_edge *edges;
	size_t nr_edges;
};

struct ptcap_decoder;

int ptcap_decoder_new(const struct ptcap_decoder_options *options, struct ptcap_decoder **decoder,
		      struct ptcap_error *error);
void ptcap_decoder_free(struct ptcap_decoder *decoder);

/* The code of a file, at its link addresses plus bias. It covers what was there before. */
int ptcap_decoder_add_elf(struct ptcap_decoder *decoder, const char *path, uint64_t bias,
			  struct ptcap_error *error);

/* The same for each file that a process has mapped now, and for its vDSO. */
int ptcap_decoder_add_process(struct ptcap_decoder *decoder, pid_t pid, struct ptcap_error *error);

/* The code there has changed, and is to be read again. */
void ptcap_decoder_invalidate(struct ptcap_decoder *decoder, uint64_t start, uint64_t size);

/* Both return a set of enum ptcap_status, or fail. result may be NULL. */
int ptcap_decode(struct ptcap_decoder *decoder, const void *trace, size_t size,
		 struct ptcap_result *result, struct ptcap_error *error);

/* A file of packets; or a recording by ptcap or perf, which brings its own code. */
int ptcap_decode_file(struct ptcap_decoder *decoder, const char *path, struct ptcap_result *result,
		      struct ptcap_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
