// SPDX-License-Identifier: MIT
#include "decode/timeline.h"

#include <sys/mman.h>

#include "image/jitdump.h"
#include "image/search.h"

#define SWITCH_TRACEPOINT "sched:sched_switch"
#define SWITCH_NEXT_PID 56 /* its offset, in the kernels that had no switch records yet */

/* The number of moments up to @tsc. */
static size_t moments_until(const history *history, u64 tsc)
{
	size_t low = 0, high = history->nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (history->at[middle].tsc <= tsc)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *history_at(const history *history, u64 tsc, u64 *until)
{
	size_t nr = moments_until(history, tsc);

	if (until && nr < history->nr)
		*until = MIN(*until, history->at[nr].tsc);
	return nr ? history->at[nr - 1].value : NULL;
}

static void *latest(const history *history)
{
	return history->nr ? history->at[history->nr - 1].value : NULL;
}

static void history_set(struct timeline *timeline, history *history, u64 tsc, void *value)
{
	if (!value || latest(history) == value)
		return;
	if (history->nr && history->at[history->nr - 1].tsc >= tsc)
		history->at[history->nr - 1].value = value;
	else if (!array_push(history, (struct moment){ tsc, value }))
		timeline->images->arena.failed = true;
}

struct maps process_maps(const struct process *process)
{
	const struct process_state *state = latest(&process->states);

	return state ? state->maps : (struct maps){};
}

void timeline_set_maps(struct timeline *timeline, struct process *process, u64 tsc,
		       const struct maps *maps)
{
	history_set(timeline, &process->states, tsc,
		    arena_new(&timeline->images->arena,
			      (struct process_state){ .maps = *maps, .process = process }));
}

void timeline_kernel_changed(struct timeline *timeline, u64 tsc)
{
	history_set(timeline, &timeline->kernel_states, tsc,
		    arena_new(&timeline->images->arena, timeline->kernel.maps));
}

static struct process *add_process(struct timeline *timeline)
{
	struct process *process = arena_alloc(&timeline->images->arena, sizeof(*process));

	if (!process || !array_push(&timeline->processes, process))
		return NULL;
	timeline_set_maps(timeline, process, 0, &(struct maps){});
	return process;
}

static void set_comm(struct timeline *timeline, struct thread *thread, u64 tsc, char *comm)
{
	history_set(timeline, &thread->comms, tsc, comm);
	thread->named = true;
}

static struct thread *add_thread(struct timeline *timeline, s32 pid, s32 tid, u64 born)
{
	struct arena *arena = &timeline->images->arena;
	struct process *process = pid == tid || pid == -1 ?
					  add_process(timeline) :
					  timeline_thread(timeline, pid, pid)->process;
	struct thread *thread =
		arena_new(arena, (struct thread){
					 .task = { timeline->threads.nr, pid, tid },
					 .process = process,
					 .earlier = trie_get(timeline->by_tid, (u32)tid),
					 .born = born,
				 });

	if (!process || !thread || !array_push(&timeline->threads, thread)) {
		arena->failed = true;
		return timeline->threads.nr ? timeline->threads.at[0] : NULL;
	}
	history_set(timeline, &thread->comms, 0, arena_printf(arena, ":%d", tid));
	timeline->by_tid = trie_put(arena, timeline->by_tid, (u32)tid, thread);
	return thread;
}

struct thread *timeline_thread(struct timeline *timeline, s32 pid, s32 tid)
{
	struct thread *thread = trie_get(timeline->by_tid, (u32)tid);

	if (!thread)
		return add_thread(timeline, pid, tid, 0);
	if (thread->task.pid == -1 && pid != -1 && tid != -1) {
		thread->task.pid = pid;
		thread->process = timeline_thread(timeline, pid, pid)->process;
	}
	return thread;
}

struct timeline *timeline_new(struct recording *recording, bool pinned)
{
	struct images *images = recording->images;
	struct timeline *timeline = arena_new(&images->arena, (struct timeline){
								      .recording = recording,
								      .images = images,
								      .pinned = pinned,
								      .kernel.images = images,
							      });

	if (!timeline || !add_thread(timeline, -1, -1, 0))
		return timeline;
	set_comm(timeline, timeline_thread(timeline, 0, 0), 0,
		 arena_printf(&images->arena, "swapper"));
	timeline_kernel_changed(timeline, 0);
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	for (size_t i = 0; i < timeline->threads.nr; i++)
		free(timeline->threads.at[i]->comms.at);
	for (size_t i = 0; i < timeline->processes.nr; i++)
		free(timeline->processes.at[i]->states.at);
	for (size_t i = 0; i < timeline->cpus.nr; i++)
		free(timeline->cpus.at[i].at);
	free(timeline->threads.at);
	free(timeline->processes.at);
	free(timeline->cpus.at);
	free(timeline->kernel_states.at);
	arena_free(&timeline->views);
}

void timeline_forget(struct timeline *timeline, u64 tsc)
{
	for (history *cpu = timeline->cpus.at; cpu && cpu < timeline->cpus.at + timeline->cpus.nr;
	     cpu++) {
		size_t past = moments_until(cpu, tsc);

		if (past < 2)
			continue;
		cpu->nr -= past - 1;
		memmove(cpu->at, cpu->at + past - 1, cpu->nr * sizeof(*cpu->at));
	}
}

bool record_is_sound(const struct perf_event_header *record)
{
	static const struct {
		u8 size;
		bool named;
	} types[RECORD_USER_FIRST] = {
		[PERF_RECORD_MMAP] = { sizeof(struct record_mmap), true },
		[PERF_RECORD_MMAP2] = { sizeof(struct record_mmap2), true },
		[PERF_RECORD_COMM] = { sizeof(struct record_comm), true },
		[PERF_RECORD_KSYMBOL] = { sizeof(struct record_ksymbol), true },
		[PERF_RECORD_FORK] = { sizeof(struct record_task), false },
		[PERF_RECORD_EXIT] = { sizeof(struct record_task), false },
		[PERF_RECORD_LOST] = { sizeof(struct record_lost), false },
		[PERF_RECORD_AUX] = { sizeof(struct record_aux), false },
		[PERF_RECORD_ITRACE_START] = { sizeof(struct record_thread), false },
		[PERF_RECORD_SWITCH_CPU_WIDE] = { sizeof(struct record_thread), false },
		[PERF_RECORD_TEXT_POKE] = { offsetof(struct record_text_poke, bytes), false },
		[PERF_RECORD_LOST_SAMPLES] = { sizeof(*record) + sizeof(u64), false },
		[PERF_RECORD_AUX_OUTPUT_HW_ID] = { sizeof(*record) + sizeof(u64), false },
	};
	struct bytes rest = bytes_from((struct bytes){ (const u8 *)record, record->size },
				       types[record->type].size);
	const struct record_text_poke *poke = (const void *)record;

	if (rest.data && record->type == PERF_RECORD_TEXT_POKE)
		return rest.size >= (size_t)poke->old_length + poke->new_length;
	return rest.data && (!types[record->type].named || bytes_string(rest));
}

const char *record_mapped_path(const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_MMAP)
		return ((const struct record_mmap *)record)->path;
	return record->type == PERF_RECORD_MMAP2 ? ((const struct record_mmap2 *)record)->path :
						   NULL;
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "[stack",
						"/SYSV",  "[heap]",    "[anon:" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(path, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

/* Both kinds of record start alike. */
static void apply_mmap(struct timeline *timeline, const struct record_mmap *map, u64 tsc)
{
	const struct record_mmap2 *more = (const void *)map;
	const char *path = record_mapped_path(&map->header);
	bool is_long = map->header.type == PERF_RECORD_MMAP2;
	bool has_id = is_long && map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	bool is_vdso = !strcmp(path, "[vdso]");
	u64 end = map->start + MIN(map->length, UINT64_MAX - map->start);
	struct images *images = timeline->images;
	struct process *process;
	struct build_id id;
	struct image *image;
	struct maps maps;

	if (is_vdso && map->start <= UINT32_MAX)
		path = "[vdso32]";
	id = has_id && more->build_id_size ? build_id_of(more->build_id, more->build_id_size) :
					     images_listed_id(images, path);
	if ((map->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
		kernel_maps_add(&timeline->kernel, path, id, map->start, end, map->offset);
		timeline_kernel_changed(timeline, tsc);
		return;
	}

	process = timeline_thread(timeline, (s32)map->pid, (s32)map->tid)->process;
	process->has_jitdump |= is_jitdump_path(path);
	maps = process_maps(process);
	if (is_anonymous(path)) {
		bool runs = is_long ? more->prot & PROT_EXEC :
				      !(map->header.misc & PERF_RECORD_MISC_MMAP_DATA);

		/* JIT code stays in the overlay: its pages are reported again at each mprotect. */
		image = images_get(images, IMAGE_ANONYMOUS,
				   runs ? path_printf("/tmp/perf-%d.map", (s32)map->pid).text :
					  path,
				   (struct build_id){}, 0);
		maps_add(images, &maps, map->start, region_fixed(image, map->start, end));
	} else {
		image = images_get(images, IMAGE_FILE, path, id,
				   is_long && !has_id ? more->inode : 0);
		maps_add_file(images, &maps, image, map->start, end, is_vdso ? 0 : map->offset,
			      timeline->pinned);
	}
	timeline_set_maps(timeline, process, tsc, &maps);
}

/*
 * Mappings outlive an exec, as they do in perf: a call stack can still hold addresses from before
 * it, and a timeless trace is decoded with those of its end.
 */
static void apply_comm(struct timeline *timeline, const struct record_comm *comm, u64 tsc)
{
	struct thread *thread = timeline_thread(timeline, (s32)comm->pid, (s32)comm->tid);
	struct process_state *state = latest(&thread->process->states);

	set_comm(timeline, thread, tsc, arena_printf(&timeline->images->arena, "%s", comm->comm));
	if (state && comm->header.misc & PERF_RECORD_MISC_COMM_EXEC &&
	    !timeline->recording->timeless) {
		state->maps.era++;
		thread->process->has_jitdump = false;
	}
}

static void apply_fork(struct timeline *timeline, const struct record_task *fork, u64 tsc)
{
	struct thread *parent = timeline_thread(timeline, (s32)fork->ppid, (s32)fork->ptid), *child;
	struct maps maps;

	if (fork->tid == UINT32_MAX)
		return;
	/* The fork that gave the parent's tid to another process was lost. */
	if (parent->task.pid != (s32)fork->ppid && fork->ptid != UINT32_MAX)
		parent = add_thread(timeline, (s32)fork->ppid, (s32)fork->ptid, tsc);
	child = add_thread(timeline, (s32)fork->pid, (s32)fork->tid, tsc);
	if (parent->named)
		set_comm(timeline, child, 0, latest(&parent->comms));
	/* Recorders set this flag for tasks that were already running, and list their mappings. */
	if (fork->pid != fork->tid || fork->header.misc & PERF_RECORD_MISC_FORK_EXEC)
		return;
	maps = process_maps(parent->process);
	timeline_set_maps(timeline, child->process, 0, &maps);
}

static void apply_ksymbol(struct timeline *timeline, const struct sideband *entry)
{
	const struct record_ksymbol *symbol = (const void *)entry->record;

	if (symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) {
		kernel_maps_remove_symbol(&timeline->kernel, symbol->start, entry->time);
		return;
	}
	kernel_maps_add_symbol(&timeline->kernel, symbol->name, symbol->start,
			       symbol->start + symbol->length, entry->time);
	timeline_kernel_changed(timeline, entry->tsc);
}

static void apply_poke(struct timeline *timeline, const struct record_text_poke *poke, u64 tsc)
{
	kernel_maps_poke(&timeline->kernel, poke->address,
			 (struct bytes){ poke->bytes, poke->old_length },
			 (struct bytes){ poke->bytes + poke->old_length, poke->new_length });
	timeline_kernel_changed(timeline, tsc);
}

static void make_current(struct timeline *timeline, struct sideband *entry, u32 pid, u32 tid)
{
	struct thread *thread = timeline_thread(timeline, (s32)pid, (s32)tid);

	if ((u32)entry->cpu >= PERFDATA_MAX_CPUS)
		return;
	if (!array_cover(&timeline->cpus, (u32)entry->cpu)) {
		timeline->images->arena.failed = true;
		return;
	}
	history_set(timeline, &timeline->cpus.at[entry->cpu], entry->tsc, thread);
	entry->current = &thread->task;
}

static void apply_switch(struct timeline *timeline, struct sideband *entry)
{
	const struct record_thread *other = (const void *)entry->record;

	if (!(entry->record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		make_current(timeline, entry, entry->pid, entry->tid);
	else if (entry->record->type == PERF_RECORD_SWITCH_CPU_WIDE &&
		 timeline->recording->switches == PT_SWITCHES_CPU_WIDE)
		make_current(timeline, entry, other->pid, other->tid);
}

static void apply_sample(struct timeline *timeline, struct sideband *entry)
{
	struct sample sample;
	struct bytes next;

	if (timeline->recording->switches != PT_SWITCHES_TRACEPOINT ||
	    strcmp(entry->event->name ?: "", SWITCH_TRACEPOINT) != 0)
		return;
	sample_parse(entry->event, entry->record, &sample);
	next = bytes_part(sample.raw, SWITCH_NEXT_PID, sizeof(u32));
	if (next.data)
		make_current(timeline, entry, UINT32_MAX, load32(next.data));
}

static void apply_exit(struct timeline *timeline, const struct sideband *entry)
{
	const struct record_task *exit = (const void *)entry->record;
	struct thread *thread = timeline_thread(timeline, (s32)exit->pid, (s32)exit->tid);

	if (!thread->exited) {
		thread->exited = entry->tsc;
		thread->exit_time = entry->time;
	}
}

void timeline_apply(struct timeline *timeline, struct sideband *entry)
{
	const struct record_thread *started = (const void *)entry->record;
	int mode = entry->record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const void *record = entry->record;

	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	switch (entry->record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		apply_mmap(timeline, record, entry->tsc);
		break;
	case PERF_RECORD_COMM:
		apply_comm(timeline, record, entry->tsc);
		break;
	case PERF_RECORD_FORK:
		apply_fork(timeline, record, entry->tsc);
		break;
	case PERF_RECORD_EXIT:
		apply_exit(timeline, entry);
		break;
	case PERF_RECORD_KSYMBOL:
		apply_ksymbol(timeline, entry);
		break;
	case PERF_RECORD_TEXT_POKE:
		apply_poke(timeline, record, entry->tsc);
		break;
	case PERF_RECORD_ITRACE_START:
		if (timeline->recording->per_cpu)
			make_current(timeline, entry, started->pid, started->tid);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		apply_switch(timeline, entry);
		break;
	case PERF_RECORD_SAMPLE:
		apply_sample(timeline, entry);
		break;
	default:
		break;
	}
	timeline_thread(timeline, entry->pid, entry->tid);
}
