/* SPDX-License-Identifier: MIT */
/*
 * The traced kernel's code and symbols: embedded, or from a kcore with its kallsyms, or from a
 * vmlinux. They are looked for at first use, from any thread.
 */
#ifndef PTCAP_IMAGE_KERNEL_H
#define PTCAP_IMAGE_KERNEL_H

#include "image/search.h"
#include "image/image.h"

#define KERNEL_NAME "[kernel.kallsyms]"

/* Kernel memory as it was from some perf time on. */
struct kernel_piece {
	u64 address, size, time;
	/* One of these has the bytes. */
	const u8 *data;
	struct embedded *embedded;
	struct live_text *live;
};

/* The perf times between which some addresses held one thing, such as one BPF program. */
struct kernel_tenancy {
	u64 since, until;
};

struct kernel_names {
	struct embedded *embedded;
	struct once loading;
	struct symbols symbols;
};

struct kernel {
	struct images *images;
	struct image *image, *backdrop;
	u64 start, end;
	const char *anchor; /* a symbol whose recorded address is known, or NULL */
	u64 anchor_address;

	size_t nr_taken; /* of the embedded entries */
	ARRAY(struct kernel_piece) embedded_pieces;
	ARRAY(struct kernel_names *) embedded_names;

	struct once searching, naming;
	ARRAY(struct kernel_piece) pieces; /* of a kcore, or else of the vmlinux */
	bool has_kcore;
	struct buffer kallsyms, modules;
	u64 kallsyms_shift;
	struct binary kcore, vmlinux;
	char *vmlinux_path;
	u64 vmlinux_shift;
	struct symbols symbols;
	struct path kcore_path;
	struct error problem;
};

struct kernel *kernel_new(struct images *images);
void kernel_free(struct kernel *kernel);

/* Takes in the embedded entries that have come since the last call. Not while decoding. */
void kernel_take_embedded(struct kernel *kernel);

/* Fills the fields from @searching on. The calls below do so when they need them. */
void kernel_search(struct kernel *kernel);

/* NULL if they cannot be read. */
const u8 *kernel_piece_data(const struct kernel_piece *piece);
/* NULL where it is unknown. */
const u8 *kernel_code(struct kernel *kernel, const struct kernel_tenancy *tenancy, u64 address,
		      size_t *size);
/* Whether the code there was copied from the running kernel. */
bool kernel_is_copied(struct kernel *kernel, const struct kernel_tenancy *tenancy, u64 address);
struct symbol *kernel_symbol(struct kernel *kernel, const struct kernel_tenancy *tenancy,
			     u64 address);
/* Adds the symbols that are not embedded to @text, as /proc/kallsyms showed them. */
void kernel_list_symbols(struct kernel *kernel, struct buffer *text);
/* 0 if there is no such symbol. */
u64 kernel_address(struct kernel *kernel, const char *name);

/* live_text.c: adds pieces for the recorded kernel and modules that are still running here. */
void live_text_find(struct kernel *kernel);
const u8 *live_text_read(const struct kernel_piece *piece);
void live_text_free(struct live_text *live);

#endif
