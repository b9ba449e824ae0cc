/* SPDX-License-Identifier: MIT */
/* Gathers the tree of call stacks that --format=folded and --format=flamegraph show. */
#ifndef PTCAP_OUTPUT_FLAMES_H
#define PTCAP_OUTPUT_FLAMES_H

#include "output/call_tree.h"
#include "output/stack_sink.h"

/* The stacks start with their thread's name. */
struct flames {
	struct stack_sink base;
	struct call_tree tree;
	bool by_instructions;
};

int flames_start(struct stack_sink *sink, struct error *err);
int flames_take(struct sink *sink, struct batch *batch, struct error *err);
void flames_free(struct stack_sink *sink);

#endif
