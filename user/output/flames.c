// SPDX-License-Identifier: MIT
/*
 * An open stack has a tree of its own, so that callers can still be put under it. A frame's note
 * is its node, which it only gets once it has some weight: most calls fall between two timestamps.
 */
#include "output/flames.h"

static void open_stack(struct calls *calls, struct stack *stack)
{
	stack->data = stack->data ?: calloc(1, sizeof(struct call_tree));
	calls->failed |= !stack->data || !call_tree_init(stack->data);
}

static void close_stack(struct calls *calls, struct stack *stack)
{
	struct call_tree *tree = stack->data;
	u32 uncertain = calls->functions.at[FUNCTION_UNCERTAIN].name;

	if ((!stack->rooted && !call_tree_raise(tree, uncertain)) ||
	    !call_tree_raise(tree, stack->context) ||
	    !call_tree_merge(&sink_of(calls, struct flames)->tree, tree))
		calls->failed = true;
	call_tree_free(tree);
}

static void release_stack(struct stack *stack)
{
	call_tree_free(stack->data);
	free(stack->data);
}

static inline u64 weight_of(const struct flames *flames, const struct stack *stack,
			    const struct frame *frame)
{
	struct cost cost = cost_since(stack, frame->before);

	return flames->by_instructions ? cost.instructions : cost.time;
}

static void find_nodes(struct calls *calls, struct stack *stack)
{
	struct call_tree *tree = stack->data;
	size_t known = stack->nr - 1;
	u32 node;

	while (known && !stack->at[known - 1].note)
		known--;
	node = known ? stack->at[known - 1].note : tree->root;
	for (struct frame *frame = stack->at + known; frame < stack->at + stack->nr; frame++) {
		node = call_tree_child(tree, node, calls->functions.at[frame->function].name);
		frame->note = node;
		calls->failed |= !node;
	}
}

static inline void add_weight(struct flames *flames, const struct stack *stack,
			      const struct frame *frame, u64 weight)
{
	struct call_tree *tree = stack->data;

	if (selects_function(&flames->base, frame->function))
		tree->at[frame->note].self += weight;
}

static __always_inline void leave(struct calls *calls, struct stack *stack, struct frame *frame)
{
	struct flames *flames = sink_of(calls, struct flames);
	u64 weight = weight_of(flames, stack, frame);

	if (!weight)
		return;
	if (!frame->note)
		find_nodes(calls, stack);
	add_weight(flames, stack, frame, weight);
	if (frame != stack->at)
		add_weight(flames, stack, frame - 1, -weight);
}

static void adopt(struct calls *calls, struct stack *stack, struct frame *frame)
{
	struct flames *flames = sink_of(calls, struct flames);

	frame->note = call_tree_raise(stack->data, calls->functions.at[frame->function].name);
	calls->failed |= !frame->note;
	add_weight(flames, stack, frame, -weight_of(flames, stack, frame));
}

static const struct call_observer observer = {
	.context = selected_comm,
	.open = open_stack,
	.close = close_stack,
	.leave = leave,
	.adopt = adopt,
	.release = release_stack,
};

int flames_take(struct sink *sink, struct batch *batch, struct error *err)
{
	return calls_take(&container_of(sink, struct stack_sink, sink)->calls, &observer, batch,
			  err);
}

int flames_start(struct stack_sink *sink, struct error *err)
{
	struct flames *flames = container_of(sink, struct flames, base);

	flames->by_instructions = sink->options.by_instructions || sink->recording->timeless;
	if (!call_tree_init(&flames->tree))
		return no_memory(err);
	return stack_sink_observe(sink, &observer, false, err);
}

void flames_free(struct stack_sink *sink)
{
	call_tree_free(&container_of(sink, struct flames, base)->tree);
}
