/* SPDX-License-Identifier: MIT */
/*
 * An image is one source of code and names: what perf calls a DSO. Images are made while the input
 * is read. Their files load at first use, from any thread.
 */
#ifndef PTCAP_IMAGE_IMAGE_H
#define PTCAP_IMAGE_IMAGE_H

#include "base/error.h"
#include "base/trie.h"
#include "image/embedded.h"
#include "image/options.h"
#include "image/stubs.h"
#include "image/symbols.h"

enum image_type {
	IMAGE_FILE,	 /* the vDSO too */
	IMAGE_ANONYMOUS, /* no code, and at best names from a perf map */
	IMAGE_JIT,	 /* one function from a jitdump */
	IMAGE_PAGES,	 /* a dump of pages */
	/* The kernel's. They are only names; the code is the kernel's to find. */
	IMAGE_KERNEL,
	IMAGE_MODULE,
	IMAGE_KSYMBOL,	/* one BPF program or trampoline */
	IMAGE_BACKDROP, /* kernel addresses that no record has claimed */
};

struct image {
	enum image_type type;
	struct images *images;
	const char *name, *path, *short_name;
	struct build_id id; /* as recorded */
	u64 inode;
	u64 start, end;		   /* of a module */
	bool entered;		   /* for --pack */
	struct image *next;	   /* with the same hash */
	struct symbol only;	   /* for IMAGE_JIT and IMAGE_KSYMBOL */
	struct image_files *files; /* NULL for those two */
};

struct image_files {
	struct once opening, naming, finding_stubs;
	struct binary code;
	char *problem;	     /* why there is none, and the remedy */
	u64 link_shift;	     /* from an offset in the code to its address in the file's own terms */
	struct binary names; /* open if the symbols are in another file */
	struct symbols symbols;
	struct stubs stubs;
	pthread_mutex_t lines_lock;
	struct lines *lines;
};

/* All the images of a recording. */
struct images {
	struct image_options options;
	struct notices *notices;
	const char *input;   /* the directory that was recorded into, or NULL */
	const char *release; /* of the traced kernel, or NULL */
	time_t recorded;     /* when the input was last written, or 0 */
	struct embedded_store embedded;
	struct kernel *kernel;

	struct arena arena;
	ARRAY(struct image *) all;
	const struct trie *by_hash, *listed, *regions;
	ARRAY(struct bytes) mapped;
};

struct images *images_new(const struct image_options *options, struct notices *notices);
void images_free(struct images *images);

/* Notes an entry of the file's table of build-ids, for mappings that bring none. */
void images_list_id(struct images *images, const char *path, struct build_id id);
/* Size 0 if there is none. */
struct build_id images_listed_id(const struct images *images, const char *path);

/* The same image for the same arguments. These two return NULL when memory is out. */
struct image *images_get(struct images *images, enum image_type type, const char *path,
			 struct build_id id, u64 inode);
/* A new image of one function. */
struct image *images_add_function(struct images *images, enum image_type type, const char *path,
				  const char *name, u64 start, u64 size);

/* Maps a file for as long as the images live. */
int images_map(struct images *images, const char *path, struct bytes *bytes);

/* The file that holds the code of an IMAGE_FILE, or the text of a perf map; it may be closed. */
const struct binary *image_open(struct image *image);
/* Uses @binary, which it takes over, and looks no further. */
void image_adopt(struct image *image, const struct binary *binary);
/* Not for the kernel's images. */
const struct symbols *image_symbols(struct image *image);

#endif
