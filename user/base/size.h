/* SPDX-License-Identifier: MIT */
/* Quantities as people type them. Errors quote the text; the caller adds the option's name. */
#ifndef PTCAP_BASE_SIZE_H
#define PTCAP_BASE_SIZE_H

#include "base/array.h"
#include "base/error.h"

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

#define NSEC_PER_USEC 1000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL

/*
 * "2048K", "1536k", "2MiB", "2 MB", "1.5G", "65536B": always powers of 1024. A bare number counts
 * units of @bare bytes; if that is 0, it is refused.
 */
int parse_size(const char *text, u64 bare, u64 *bytes, struct error *err);

/* "250ns", "10us", "1.5ms", "2s", "5m", "1h", "7d". A bare number is as for parse_size(). */
int parse_duration(const char *text, u64 bare, u64 *ns, struct error *err);

/* A whole number up to @max: decimal, or hexadecimal after 0x. */
int parse_count(const char *text, u64 max, u64 *count, struct error *err);

struct id_range {
	u32 first, last;
};

/* CPUs, pids or tids. A zeroed list is empty; free(list.at) releases it. */
typedef ARRAY(struct id_range) id_list;

/* Adds "0,2-3" or "12 34" to @list, which is left sorted and without overlaps. */
int parse_id_list(const char *text, id_list *list, struct error *err);
bool id_list_has(const id_list *list, u32 id);
u64 id_list_count(const id_list *list);

/* A number for people to read. Use as format_size(bytes).text, within one expression. */
struct quantity {
	char text[32];
};

struct quantity format_size(u64 bytes);	 /* "512 B", "1.5 MiB" */
struct quantity format_duration(u64 ns); /* "80 ns", "1.25 ms", "12.00 s" */

#endif
