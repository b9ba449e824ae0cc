// SPDX-License-Identifier: MIT
#include "decode/trail.h"

#include <immintrin.h>

#include "pt/scan_avx2.h"

/* On a return address: tracing ended at this call, so that its return may never be seen. */
#define LEFT_TRACE (1ULL << 62)
#define LOOKAHEAD 16 /* edges */

/* What an edge does to a stack, in one space. */
struct stack_step {
	u64 address; /* to push, or to return to */
	u32 space;
	s8 change;   /* of the depth */
	bool resume; /* tracing begins here */
	bool noted, returns;
};

static bool left_trace(u64 entry)
{
	/* The two top bits of a real address are equal. */
	return (entry ^ entry >> 1) & LEFT_TRACE;
}

static u64 return_address(u64 entry)
{
	return left_trace(entry) ? entry ^ LEFT_TRACE : entry;
}

static struct stack_step step_of(const struct trails *all, const struct pt_edge *edge,
				 const struct space *space)
{
	struct stack_step step = { .address = space_address(space, edge->to), .space = space->id };

	if (!(edge->flags & PT_BRANCH))
		return step;
	step.noted = edge->flags & all->noted;
	step.returns = edge->flags & PT_RETURN;
	if (edge->flags & PT_CALL) {
		u64 next = space_address(space, edge->from) + edge->size;

		/* A call to the next instruction only reads its own address. */
		step.change = (s8)(step.address && step.address != next);
		step.address = edge->flags & PT_TRACE_END ? next ^ LEFT_TRACE : next;
	} else if (edge->flags & PT_TRACE_BEGIN) {
		step.resume = true;
	} else if (edge->flags & PT_RETURN) {
		step.change = -1;
		step.address = step.address == LEFT_TRACE ? 0 : step.address;
	}
	return step;
}

/*
 * After a longjmp or a throw, a return goes to a frame further out. One that goes to no frame at
 * all belongs to a call from before the trace.
 */
static u32 unwind(const u64 *returns, u32 depth, const struct stack_step *step)
{
	for (u32 i = depth; i; i--) {
		if (return_address(returns[i]) == step->address) {
			depth = i - 1;
			break;
		}
	}
	while (step->resume && depth && left_trace(returns[depth]))
		depth--;
	return depth;
}

static bool make_room(struct trail *trail)
{
	u32 room = trail->room ? 2 * trail->room : 16;
	u64 *returns = trail->returns;

	if (trail->room == TRAIL_MAX_DEPTH) {
		trail->depth /= 2;
		memcpy(returns + 1, returns + 1 + trail->depth, trail->depth * sizeof(u64));
		return true;
	}
	returns = realloc(returns, (room + 1) * sizeof(u64));
	if (!returns)
		return false;
	returns[0] = LEFT_TRACE; /* matches no return */
	trail->returns = returns;
	trail->room = room;
	return true;
}

static bool prepare_step(struct trails *all, struct trail *trail, const struct pt_edge *edges,
			 const struct space *space, u32 number)
{
	if (!array_cover(&all->steps, number))
		return false;
	if (all->steps.at[number].space != space->id)
		all->steps.at[number] = step_of(all, &edges[number], space);
	return trail->depth < trail->room || make_room(trail);
}

/*
 * Calls and returns come in no order that a CPU can predict, so the usual ones take no branch.
 * Stops at @end, or at an edge that needs prepare_step().
 */
static __always_inline size_t follow_known(const struct trails *all, struct trail *trail, u32 space,
					   const u32 *numbers, size_t at, size_t end,
					   struct level **levels)
{
	size_t depth = trail->depth, room = trail->room, known = all->steps.nr;
	const struct stack_step *steps = all->steps.at;
	struct level *level = levels ? *levels : NULL;
	u64 *returns = trail->returns;

	for (; at < end && likely(numbers[at] < known); at++) {
		const struct stack_step *step = &steps[numbers[at]];
		s64 change = (s64)step->change;
		u64 strays;

		if (unlikely(step->space != space || depth == room))
			break;
		if (likely(at + LOOKAHEAD < end))
			__builtin_prefetch(steps + numbers[at + LOOKAHEAD]);
		strays = (returns[depth] ^ step->address) & (u64)(change >> 1);
		returns[depth + 1] = step->address;
		depth = unlikely(strays | step->resume) ? unwind(returns, depth, step) :
							  depth + change;
		if (levels) {
			*level = (struct level){ at, depth + step->returns };
			level += step->noted;
		}
	}
	trail->depth = depth;
	if (levels)
		*levels = level;
	return at;
}

static bool follow_stack(struct trails *all, struct trail *trail, const struct pt_edge *edges,
			 const struct space *space, const u32 *numbers, size_t at, size_t end,
			 struct level **levels)
{
	for (;;) {
		if (levels)
			at = follow_known(all, trail, space->id, numbers, at, end, levels);
		else
			at = follow_known(all, trail, space->id, numbers, at, end, NULL);
		if (at == end)
			return true;
		if (!prepare_step(all, trail, edges, space, numbers[at]))
			return false;
	}
}

/* Keeps the odd ones of @count numbers, a multiple of eight, and returns how many. */
PT_AVX2 static size_t sift_eights(const u32 *numbers, size_t count, u32 *sifted)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i += 8) {
		__m256i eight = _mm256_loadu_si256((const __m256i *)(numbers + i));
		u32 odd = _mm256_movemask_ps((__m256)_mm256_slli_epi32(eight, 31));
		u64 order =
			_pext_u64(0x0706050403020100, _pdep_u64(odd, 0x0101010101010101) * 0xff);

		eight = _mm256_permutevar8x32_epi32(
			eight, _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((s64)order)));
		_mm256_storeu_si256((__m256i *)(sifted + kept), eight);
		kept += __builtin_popcount(odd);
	}
	return kept;
}

/* When every edge is listed, most leave the stack alone. Those have even numbers. */
static bool follow_sifted(struct trails *all, struct trail *trail, const struct pt_edge *edges,
			  const struct space *space, const u32 *numbers, size_t count)
{
	size_t done = count >= 8 && pt_scan_has_avx2() ? count & -8UL : 0, kept;
	u32 *sifted;

	if (!array_reserve(&all->sifted, count))
		return false;
	sifted = all->sifted.at;
	for (kept = done ? sift_eights(numbers, done, sifted) : 0; done < count; done++) {
		sifted[kept] = numbers[done];
		kept += numbers[done] & 1;
	}
	return follow_stack(all, trail, edges, space, sifted, 0, kept, NULL);
}

static u32 ring_mask(const struct trails *all)
{
	return UINT32_MAX >> __builtin_clz(all->ring_size);
}

static bool follow_ring(const struct trails *all, struct trail *trail, const struct pt_edge *edges,
			const struct slice *slice, u32 begin, u32 end)
{
	const u32 *numbers = slice->flow->edges.at;
	u32 mask = ring_mask(all), position = end;

	if (!trail->ring)
		trail->ring = calloc((size_t)mask + 1, sizeof(*trail->ring));
	if (!trail->ring)
		return false;
	/* Only the last few can still be in the ring at the end. */
	for (u32 found = 0; position > begin && found < all->ring_size;)
		found += edges[numbers[--position]].flags & PT_BRANCH;
	for (; position < end; position++) {
		u32 number = numbers[position];

		trail->ring[trail->branches & mask] = (struct past_edge){ slice->view, number };
		trail->branches += edges[number].flags & PT_BRANCH;
	}
	return true;
}

bool trail_follow(struct trails *all, struct trail *trail, const struct pt_edge *edges,
		  const struct slice *slice, u32 begin, u32 end, struct level **levels)
{
	const u32 *numbers = slice->flow->edges.at;
	const struct space *space = &slice->view->space;

	if (trail->stream != slice->stream ||
	    (trail->stretch != slice->stretch && !all->through_gaps)) {
		trail->stream = slice->stream;
		trail->stretch = slice->stretch;
		trail->depth = 0;
		trail->branches = 0;
	}
	if (all->ring_size && !follow_ring(all, trail, edges, slice, begin, end))
		return false;
	if (!all->stacks)
		return true;
	if (levels || !all->sifts)
		return follow_stack(all, trail, edges, space, numbers, begin, end, levels);
	return follow_sifted(all, trail, edges, space, numbers + begin, end - begin);
}

bool trail_find(struct trails *all, const struct task *task, s32 cpu, struct trail **trail)
{
	/* Every CPU has an idle thread of its own, and all are numbered 0. */
	bool idle = !task->tid && !task->pid;
	size_t index = idle ? (size_t)MIN(MAX(cpu, 0), PERFDATA_MAX_CPUS) : task->index;
	struct trail **slot;

	*trail = NULL;
	if (task->tid == -1 && !all->recording->raw)
		return true;
	if (idle ? !array_cover(&all->idle, index) : !array_cover(&all->tasks, index))
		return false;
	slot = idle ? &all->idle.at[index] : &all->tasks.at[index];
	if (!*slot)
		*slot = calloc(1, sizeof(**slot));
	*trail = *slot;
	return *slot;
}

static bool in_kernel(const struct trails *all, u64 address)
{
	return address >= all->recording->kernel_start;
}

static u64 context_of(const struct trails *all, u64 address)
{
	return in_kernel(all, address) ? (u64)PERF_CONTEXT_KERNEL : (u64)PERF_CONTEXT_USER;
}

u32 trail_chain(const struct trails *all, const struct trail *trail, u64 ip, bool late, u64 *chain,
		u32 size)
{
	u32 depth = trail ? trail->depth : 0, length = 0;
	u64 context = 0;

	/* The kernel's frames inside the sampled one are those that took the sample. */
	while (late && depth && in_kernel(all, return_address(trail->returns[depth])) &&
	       return_address(trail->returns[depth]) != ip)
		depth--;
	if (!late || !depth) {
		chain[length++] = context = context_of(all, ip);
		chain[length++] = ip;
	}
	for (; depth; depth--) {
		u64 address = return_address(trail->returns[depth]);
		bool crosses = context_of(all, address) != context;

		if (length + crosses > size)
			break;
		if (crosses)
			chain[length++] = context = context_of(all, address);
		chain[length++] = address;
	}
	return length;
}

/* Whether @branch came before a sample at @ip, given that the @next one did not. */
static bool precedes(const struct trails *all, const struct last_branch *branch,
		     const struct last_branch *next, u64 ip)
{
	if (branch->to && !in_kernel(all, branch->to))
		return true;
	return in_kernel(all, ip) &&
	       (!in_kernel(all, branch->from) || (branch->to <= ip && ip <= next->from));
}

u32 trail_branches(const struct trails *all, const struct trail *trail, const struct pt_edge *edges,
		   u64 ip, bool late, struct last_branch *branches, u32 size)
{
	u64 kept = trail ? MIN(trail->branches, all->ring_size) : 0;
	struct last_branch next = {};
	u32 count = 0;

	for (u64 age = 1; age <= kept && count < size; age++) {
		struct past_edge past = trail->ring[(trail->branches - age) & ring_mask(all)];
		const struct pt_edge *edge = &edges[past.edge];
		struct last_branch branch = {
			.from = space_address(&past.view->space, edge->from),
			.to = space_address(&past.view->space, edge->to),
			.flags = edge->flags,
		};

		if (!late || count || precedes(all, &branch, &next, ip))
			branches[count++] = branch;
		next = branch;
	}
	return count;
}

static void free_each(struct trail **trails, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!trails[i])
			continue;
		free(trails[i]->returns);
		free(trails[i]->ring);
		free(trails[i]);
	}
	free((void *)trails);
}

void trails_free(struct trails *all)
{
	free_each(all->tasks.at, all->tasks.nr);
	free_each(all->idle.at, all->idle.nr);
	free(all->steps.at);
	free(all->sifted.at);
}
