/* SPDX-License-Identifier: MIT */
/* All the functions and source lines of a file, at its link addresses, whether or not they ran. */
#ifndef PTCAP_IMAGE_LINE_TABLE_H
#define PTCAP_IMAGE_LINE_TABLE_H

#include "base/array.h"
#include "image/place.h"

#define NO_FUNCTION UINT32_MAX

/* One copy of a function: on its own, or inlined somewhere. */
struct source_function {
	const char *name; /* mangled; NULL when unknown */
	const char *path;
	u32 line;
	u32 caller; /* that it is inlined in, or NO_FUNCTION */
	u64 entry;
};

/* Code of one line. It is empty where a statement starts but has no instruction of its own. */
struct source_row {
	u64 start, end;
	const char *path;
	u32 line;
	u32 function; /* the innermost, or NO_FUNCTION in assembly */
	/* A statement starts or goes on here; otherwise it is code that was moved here. */
	bool statement;
};

/* A zeroed one is empty. The strings live as long as the recording. */
struct line_table {
	ARRAY(struct source_function) functions;
	ARRAY(struct source_row) rows;
};

/* For the place's file. It stays empty without usable debug information. False: out of memory. */
bool place_line_table(const struct place *place, struct line_table *table);

static inline void line_table_free(struct line_table *table)
{
	free(table->functions.at);
	free(table->rows.at);
}

#endif
