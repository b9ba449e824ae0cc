/* SPDX-License-Identifier: MIT */
/* The members of each JSON line. A head opens the object, and a body closes it and the line. */
#ifndef PTCAP_OUTPUT_JSON_FIELDS_H
#define PTCAP_OUTPUT_JSON_FIELDS_H

#include "output/fragments.h"
#include "output/trace_formats.h"

/* Goes up when a member is removed or changes its meaning, not when one is added. */
#define JSON_SCHEMA_VERSION 1

/* Returns where the time's digits end, or the head's end if there is no time. */
size_t json_head(struct buffer *text, const struct recording *recording, const struct slice *slice,
		 u64 tsc);

/* Bodies. @patches may be NULL. */
void json_branch(struct buffer *text, patch_list *patches, const struct view *view,
		 const struct pt_edge *edge);
void json_instruction(struct buffer *text, patch_list *patches, struct spot spot, u64 period);
void json_event(struct buffer *text, const struct slice *slice);
void json_sample(struct buffer *text, struct trace_formats *tracepoints, const struct slice *slice,
		 const struct sample *sample);

/* Whole lines. */
void json_header(struct buffer *text, const struct recording *recording);
void json_summary(struct buffer *text, const struct totals *totals);

#endif
