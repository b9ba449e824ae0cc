// SPDX-License-Identifier: MIT
#include "decode/view.h"

#include "decode/timeline.h"
#include "pt/instruction.h"

static const struct full_view *full_view_of(const struct space *space)
{
	return (const struct full_view *)space;
}

static const struct mapping *find_mapping(const struct full_view *view, u64 address)
{
	return maps_find(&view->user->maps, address) ?: maps_find(view->kernel, address);
}

static struct location locate(const struct space *space, u64 address)
{
	const struct mapping *mapping = find_mapping(full_view_of(space), address);

	if (!mapping)
		return (struct location){ NULL, address };
	return (struct location){ &mapping->region->region,
				  address - mapping->start + mapping->region->first };
}

static u64 base(const struct space *space, const struct region *region)
{
	const struct mapping *mapping;

	if (region_of(region)->fixed)
		return 0;
	mapping = trie_get(full_view_of(space)->user->maps.by_region, (uintptr_t)region);
	return mapping ? mapping->start - mapping->region->first : 0;
}

static const struct view *make_view(struct timeline *timeline, struct process_state *user,
				    const struct maps *kernel)
{
	struct full_view *view;

	pthread_mutex_lock(&timeline->lock);
	view = trie_get(user->views, (uintptr_t)kernel);
	if (!view) {
		timeline->nr_views++;
		view = arena_new(
			&timeline->views,
			(struct full_view){ .view.space = { timeline->nr_views, locate, base },
					    .user = user,
					    .kernel = kernel,
					    .recording = timeline->recording });
		user->views = trie_put(&timeline->views, user->views, (uintptr_t)kernel, view);
	}
	user->latest = view;
	pthread_mutex_unlock(&timeline->lock);
	return view ? &view->view : timeline->spare;
}

static const struct view *view_until(struct timeline *timeline, const struct task *task, u64 tsc,
				     u64 *until)
{
	struct process_state *user = history_at(&thread_of(task)->process->states, tsc, until);
	const struct maps *kernel = history_at(&timeline->kernel_states, tsc, until);
	const struct full_view *view = atomic_load_explicit(&user->latest, memory_order_acquire);

	return view && view->kernel == kernel ? &view->view : make_view(timeline, user, kernel);
}

static u64 *unlimited(u64 *until)
{
	if (until)
		*until = TSC_NEVER;
	return until;
}

static const struct task *task_until(const struct timeline *timeline, s32 tid, u64 tsc, u64 *until)
{
	const struct thread *thread =
		trie_get(timeline->by_tid, (u32)tid) ?: timeline->threads.at[0];

	for (; thread->earlier && thread->born > tsc; thread = thread->earlier)
		if (until)
			*until = thread->born;
	return &thread->task;
}

const struct task *recording_task(const struct recording *recording, s32 tid, u64 tsc)
{
	return task_until(recording->timeline, tid, tsc, NULL);
}

const struct task *recording_current(const struct recording *recording, const struct stream *stream,
				     u64 tsc, u64 *until)
{
	const struct timeline *timeline = recording->timeline;
	const struct thread *thread = NULL;

	unlimited(until);
	if (stream->cpu == -1 || (stream->tid != -1 && recording->switches == PT_SWITCHES_NONE))
		return task_until(timeline, stream->tid, tsc, until);
	if ((u32)stream->cpu < timeline->cpus.nr)
		thread = history_at(&timeline->cpus.at[stream->cpu], tsc, until);
	return &(thread ?: timeline->threads.at[0])->task;
}

const struct view *recording_task_view(const struct recording *recording, const struct task *task,
				       u64 tsc, u64 *until)
{
	return view_until(recording->timeline, task, tsc, unlimited(until));
}

const char *task_comm(const struct task *task, u64 tsc, u64 *until)
{
	return history_at(&thread_of(task)->comms, tsc, unlimited(until));
}

static void explain_unmapped(const struct full_view *view, struct error *why)
{
	const struct recording *recording = view->recording;

	if (recording->raw)
		error_set(
			why,
			"no code was given for the address; add it with --elf, --image or --pages");
	else if (recording->records_lost)
		error_set(
			why,
			"no mapping is known for the address, and sideband records were lost; record with a larger sideband ring (-m SIDEBAND,SIZE)");
	else if (view->user->process == recording->timeline->threads.at[0]->process)
		error_set(why, "the recording does not say which thread was running");
	else
		error_set(why, "the recording has no mapping for the address");
}

static void explain_anonymous(const struct full_view *view, struct image *image, struct error *why)
{
	if (view->user->process->has_jitdump)
		error_set(
			why,
			"JIT code is missing from the process's jitdump; let the process exit normally so that it writes all of it");
	else if (image_open(image)->bytes.data)
		error_set(
			why,
			"%s names JIT code but does not hold it; have the runtime write a jitdump too (node --perf-prof, python -X perf_jit)",
			image->path);
	else
		error_set(
			why,
			"code in anonymous memory was not recorded; if a JIT made it, have it write a jitdump (node --perf-prof, python -X perf_jit)");
}

static void explain_kernel(const struct image *image, struct error *why)
{
	struct kernel *kernel = image->images->kernel;
	const char *name = image->type == IMAGE_MODULE	? image->short_name :
			   image->type == IMAGE_KSYMBOL ? "a BPF program or trampoline" :
							  "the kernel";

	kernel_search(kernel);
	if (kernel->has_kcore || kernel->embedded_pieces.nr)
		error_set(why, "the copy of the kernel's memory lacks code of %s that ran", name);
	else if (kernel->problem.text[0])
		*why = kernel->problem;
	else
		error_set(
			why,
			"the code of %s is not in the recording; record with ptcap or perf record --kcore, or give --kallsyms with a kcore beside it",
			name);
}

struct error view_explain(const struct view *view, u64 address)
{
	const struct full_view *full = full_view_of(&view->space);
	const struct mapping *mapping = find_mapping(full, address);
	struct image *image = mapping ? mapping->region->image : NULL;
	struct error why;
	u8 byte;

	/* An instruction can start in one mapping and end in a missing one. */
	for (int i = 0;
	     i < PT_INSTRUCTION_MAX && image && space_read(&view->space, address, &byte, 1); i++) {
		mapping = find_mapping(full, ++address);
		image = mapping ? mapping->region->image : NULL;
	}
	if (!image || image->type == IMAGE_PAGES)
		explain_unmapped(full, &why);
	else if (space_read(&view->space, address, &byte, 1))
		error_set(&why, "the code in %s is not a valid instruction", image->name);
	else if (mapping->region->text)
		explain_kernel(image, &why);
	else if (image->type == IMAGE_ANONYMOUS)
		explain_anonymous(full, image, &why);
	else if (!image_open(image)->bytes.data && image->files->problem)
		error_set(&why, "%s", image->files->problem);
	else
		error_set(
			&why,
			"%s has no code at an offset that ran; use --symfs to supply the file that was traced",
			image->path);
	return why;
}
