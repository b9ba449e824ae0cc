// SPDX-License-Identifier: MIT
/*
 * --format=bolt: BOLT's pre-aggregated profile of one file, at its link addresses. From a range,
 * BOLT counts only the falls from one of its blocks into the next. So a range can be cut anywhere,
 * if each piece reaches to where the next begins.
 */
#include "output/counts.h"
#include "output/subjects.h"

#define KERNEL_WAYS (PT_INTERRUPT | PT_SYSCALLRET)

struct profile {
	const struct image *image;
	struct pairs branches, ranges;
	struct pairs returns; /* empty ranges, which stand for the fall from a call to its sequel */
};

/* 0 outside the file. */
static u64 address_of(const struct profile *profile, struct location at)
{
	struct place place = place_image_of(at);

	return place.image == profile->image ? place_link_address(&place) : 0;
}

static void add_edge(void *context, const struct census *census, const struct pt_edge *edge,
		     u64 count)
{
	struct profile *profile = context;
	u64 from = address_of(profile, edge->from), to = address_of(profile, edge->to);
	bool leaves = from && census_selects(census, edge->from);
	bool arrives = to && census_selects(census, edge->to);
	bool enters_kernel = edge->flags & PT_CALL && edge->flags & KERNEL_WAYS;
	bool goes_on = pt_edge_completes(edge) && (enters_kernel || !pt_edge_branches(edge));

	if (leaves && (edge->lead || goes_on))
		pairs_add(&profile->ranges, from - edge->lead, from + (goes_on ? edge->size : 0),
			  count);
	if (!pt_edge_branches(edge) || edge->flags & KERNEL_WAYS)
		return;
	/* BOLT would take a recursive return for a jump, and find no such edge in the function. */
	if (edge->flags & PT_RETURN) {
		if (arrives)
			pairs_add(&profile->returns, to, to, count);
	} else if (leaves || arrives) {
		pairs_add(&profile->branches, from, to, count);
	}
}

static int print_kind(struct pairs *pairs, const char *kind, const char *end, struct census *census)
{
	pairs_settle(pairs);
	return census_print(census, pairs, (const char *const[]){ kind, " ", " ", end });
}

static int print(struct census *census)
{
	struct profile profile = {};
	int ret = subject_choose(census, &profile.image);

	if (ret)
		return ret;
	census_visit(census, add_edge, &profile);
	/* There are no comments. BOLT takes this for a branch of another build that never ran. */
	census_warn(census, "B ", ":0 0 0 0");
	/* A trace does not tell of mispredictions. */
	ret = print_kind(&profile.branches, "B ", " 0\n", census);
	ret = ret ?: print_kind(&profile.ranges, "F ", "\n", census);
	ret = ret ?: print_kind(&profile.returns, "f ", "\n", census);
	free(profile.branches.at);
	free(profile.ranges.at);
	free(profile.returns.at);
	return ret;
}

const struct census_format bolt_format = { .edges = PT_ANY_EDGE,
					   .needs_walk = true,
					   .print = print };
