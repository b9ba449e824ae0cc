/* SPDX-License-Identifier: MIT */
/* What perf script's text has in the fragment of an edge. */
#ifndef PTCAP_OUTPUT_SCRIPT_FRAGMENTS_H
#define PTCAP_OUTPUT_SCRIPT_FRAGMENTS_H

#include "output/script_plan.h"

enum fragment_form {
	FRAGMENT_LINE,	/* one line's body, or nothing */
	FRAGMENT_LINES, /* for each line, its u32 size and its body */
	FRAGMENT_CALL,	/* the u32 sizes of what precedes the name and of the name; the body */
};

struct script_fragments {
	struct fragments cache;
	const struct styles *styles;
	enum fragment_form form;
};

void script_fragments_init(struct script_fragments *fragments, const struct styles *styles,
			   int threads);

#endif
