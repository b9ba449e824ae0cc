// SPDX-License-Identifier: MIT
/*
 * --format=autofdo: AutoFDO's text profile of one file, at offsets in that file. It lists ranges,
 * from a first instruction to a last; then single addresses, of which we need none; then branches.
 */
#include "output/counts.h"
#include "output/subjects.h"
#include "pt/block.h"

struct profile {
	const struct image *image;
	struct pairs ranges, branches;
};

static void add_edge(void *context, const struct census *census, const struct pt_edge *edge,
		     u64 count)
{
	struct profile *profile = context;
	struct place from = place_image_of(edge->from), to = place_image_of(edge->to);
	u64 first = from.address - edge->lead, last = from.address;
	bool leaves;

	if (from.image != profile->image || !edge->instructions)
		return;
	if (!pt_edge_completes(edge)) {
		struct pt_block block = pt_edge_block(edge);

		last = place_image_of(pt_block_instruction(&block, edge->instructions - 1)).address;
	}
	leaves = census_selects(census, edge->from);
	if (leaves)
		pairs_add(&profile->ranges, first, last, count);
	if (pt_edge_branches(edge) && to.image == profile->image &&
	    (leaves || census_selects(census, edge->to)))
		pairs_add(&profile->branches, from.address, to.address, count);
}

static int print_list(struct pairs *pairs, const char *between, struct census *census)
{
	pairs_settle(pairs);
	text_printf(&census->text, "%zu\n", pairs->nr);
	return census_print(census, pairs, (const char *const[]){ "", between, ":", "\n" });
}

static int print(struct census *census)
{
	struct profile profile = {};
	int ret = subject_choose(census, &profile.image);

	if (ret)
		return ret;
	census_visit(census, add_edge, &profile);
	ret = print_list(&profile.ranges, "-", census);
	ret = ret ?: print_list(&(struct pairs){}, "", census);
	ret = ret ?: print_list(&profile.branches, "->", census);
	/* Its readers stop after the last branch. */
	census_warn(census, "# ", "");
	free(profile.ranges.at);
	free(profile.branches.at);
	return ret;
}

const struct census_format autofdo_format = {
	.edges = PT_ANY_EDGE,
	.needs_walk = true,
	.print = print,
};
