// SPDX-License-Identifier: MIT
#include "capture/triggers.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <unistd.h>

#include "capture/mapped_file.h"
#include "capture/returns.h"
#include "capture/system.h"
#include "capture/tracepoints.h"
#include "image/search.h"

#define KPROBE_TYPE "/sys/bus/event_source/devices/kprobe/type"
#define KPROBE_RETURN 1
#define IN_KERNEL "kernel"
#define NOT_YET (NSEC_PER_SEC << 30)

/* NAME or NAME@FILE. */
struct wanted {
	struct path name;
	const char *file;
	bool timed;
	struct near near;
};

static bool is_tracepoint(const char *name)
{
	return strchr(name, ':') && !strstr(name, "::") && !strchr(name, '@');
}

static bool is_in_kernel(const char *name)
{
	const char *at = strchr(name, '@');

	return is_tracepoint(name) || (at && !strcmp(at + 1, IN_KERNEL));
}

bool triggers_need_mappings(const struct record_options *options)
{
	for (size_t i = 0; i < options->triggers.nr; i++)
		if (!is_in_kernel(options->triggers.at[i].name))
			return true;
	return false;
}

static int add_event(struct triggers *triggers, const struct perf_event_attr *attr, pid_t tid,
		     int cpu, enum trigger_role role, struct error *err)
{
	int event = sideband_open(attr, "for the trigger", tid, cpu, err);
	int ret = event < 0 ? event : module_add_trigger(triggers->source, event, role);

	if (event >= 0)
		close(event);
	if (ret == -ENOSPC)
		return failure(
			err, ENOSPC,
			"too many breakpoints: a thread can have three, less any that a debugger holds");
	if (ret && event >= 0)
		return failure(err, -ret, "the ptcap module refused it: %s", strerror(-ret));
	return ret;
}

/* The module counts a hit only while the CPU is tracing, so these need not follow threads. */
static int add_on_cpus(struct triggers *triggers, const struct perf_event_attr *attr,
		       enum trigger_role role, struct error *err)
{
	const struct source *source = triggers->source;
	int ret = 0;

	for (size_t i = 0; !ret && i < source->rings.nr; i++)
		ret = add_event(triggers, attr, -1, (int)source->rings.at[i].cpu, role, err);
	return ret;
}

static struct perf_event_attr breakpoint_at(u64 address)
{
	struct perf_event_attr attr = sideband_attr(PERF_TYPE_BREAKPOINT, 0);

	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_addr = address;
	attr.bp_len = sizeof(long);
	return attr;
}

static int arm_tracepoints(struct triggers *triggers, const char *glob, struct error *err)
{
	tracepoint_list found = {};
	int ret = tracepoints_find(glob, NEVER, &found, err);

	for (size_t i = 0; !ret && i < found.nr; i++) {
		struct perf_event_attr attr = tracepoint_attr(found.at[i].id);

		ret = add_on_cpus(triggers, &attr, TRIGGER_HIT, err);
	}
	tracepoints_free(&found);
	return ret;
}

/* A kernel function returns through thunks, so kprobes time it. The kernel logs their code. */
static int arm_kernel_function(struct triggers *triggers, u64 address, bool timed,
			       struct error *err)
{
	struct perf_event_attr attr = breakpoint_at(address);
	u64 type;
	int ret;

	attr.exclude_kernel = 0;
	if (!timed)
		return add_on_cpus(triggers, &attr, TRIGGER_HIT, err);
	if (read_number(AT_FDCWD, KPROBE_TYPE, &type))
		return failure(err, EOPNOTSUPP,
			       "timing a kernel function needs a kernel with kprobes");
	attr = sideband_attr(type, 0);
	attr.exclude_kernel = 0;
	attr.kprobe_addr = address;
	ret = add_on_cpus(triggers, &attr, TRIGGER_ENTRY, err);
	attr.config = KPROBE_RETURN;
	return ret ?: add_on_cpus(triggers, &attr, TRIGGER_RETURN, err);
}

static int add_site(struct triggers *triggers, const char *path, u64 offset, enum trigger_role role,
		    struct error *err)
{
	struct trigger_site site = { strdup(path), offset, role };

	if (site.path && array_push(&triggers->sites, site))
		return 0;
	free(site.path);
	return no_memory(err);
}

static int add_function(struct triggers *triggers, const struct lookup *lookup,
			const struct symbol *function, bool timed, struct error *err)
{
	struct returns returns = {};
	int ret = 0;

	if (!lookup->path)
		return arm_kernel_function(triggers, function->start, timed, err);
	if (timed)
		ret = returns_find(lookup, function, &returns, err);
	if (!ret && returns.at_callers)
		triggers->notice(
			"%s is timed at its direct callers; calls through a pointer are not",
			function->raw_name);
	for (size_t i = 0; !ret && i < returns.nr; i++)
		ret = add_site(triggers, lookup->path, returns.offsets[i], TRIGGER_RETURN, err);
	return ret   ?:
		       add_site(triggers, lookup->path, function->start,
				timed ? TRIGGER_ENTRY : TRIGGER_HIT, err);
}

/* Closes @lookup. -ENOENT, with no text, if the name is not there. */
static int search(struct triggers *triggers, struct lookup *lookup, struct wanted *wanted,
		  struct error *err)
{
	struct matches found = lookup_find(lookup, &wanted->near);
	int ret = found.nr ? 0 : -ENOENT;

	if (wanted->timed && found.nr > 1)
		ret = failure(err, EINVAL,
			      "%zu functions have that name; give a mangled one, such as %s",
			      found.nr, found.at[0]->raw_name);
	for (size_t i = 0; !ret && i < found.nr; i++)
		ret = add_function(triggers, lookup, found.at[i], wanted->timed, err);
	lookup_close(lookup);
	return ret;
}

static int search_mapping(struct triggers *triggers, const struct record_mmap2 *map,
			  struct wanted *wanted, struct error *err)
{
	struct mapped_file file = mapped_file_open(map);
	struct lookup lookup = {};
	int ret = -ENOENT;

	if (file.fd < 0)
		return ret;
	if (lookup_open(&lookup, map->path, file.fd, err))
		lookup_close(&lookup);
	else
		ret = search(triggers, &lookup, wanted, err);
	close(file.fd);
	return ret;
}

/* FILE can be all of a mapping's path, or its last part. */
static int search_mappings(struct triggers *triggers, const struct buffer *mappings,
			   struct wanted *wanted, struct error *err)
{
	int ret = -ENOENT;

	for (size_t at = 0; ret == -ENOENT && at < mappings->nr;
	     at += record_at(mappings, at)->size) {
		const struct record_mmap2 *map = (void *)record_at(mappings, at);

		if (map->header.type != PERF_RECORD_MMAP2 || !mapping_is_file(map))
			continue;
		if (wanted->file ? !strcmp(wanted->file, map->path) ||
					   !strcmp(wanted->file, basename(map->path)) :
				   triggers->options->command || attaches(triggers->options))
			ret = search_mapping(triggers, map, wanted, err);
	}
	return ret;
}

static int search_file(struct triggers *triggers, struct wanted *wanted, struct error *err)
{
	struct lookup lookup = {};
	struct path real;
	int ret;

	if (!realpath(wanted->file, real.text))
		return wanted->near.nr ? -ENOENT :
					 failure(err, EINVAL, "cannot find %s: %m", wanted->file);
	ret = lookup_open(&lookup, real.text, -1, err);
	if (!ret)
		return search(triggers, &lookup, wanted, err);
	lookup_close(&lookup);
	return ret;
}

static int search_kernel(struct triggers *triggers, struct wanted *wanted, struct error *err)
{
	struct lookup lookup;
	int ret = lookup_open_kernel(&lookup, err);

	if (!ret)
		return search(triggers, &lookup, wanted, err);
	lookup_close(&lookup);
	return wanted->file ? ret : -ENOENT;
}

static int arm_function(struct triggers *triggers, const struct trigger_spec *spec,
			const struct buffer *mappings, struct error *err)
{
	const char *at = strchrnul(spec->name, '@');
	struct wanted wanted = { .name = path_printf("%.*s", (int)(at - spec->name), spec->name),
				 .file = *at ? at + 1 : NULL,
				 .timed = spec->slower_than };
	bool kernel = is_in_kernel(spec->name);
	int ret = -ENOENT;

	wanted.near.wanted = wanted.name.text;
	if (!kernel)
		ret = search_mappings(triggers, mappings, &wanted, err);
	if (ret == -ENOENT)
		ret = kernel || !wanted.file ? search_kernel(triggers, &wanted, err) :
					       search_file(triggers, &wanted, err);
	if (ret != -ENOENT)
		return ret;
	return lookup_failure(
		&wanted.near,
		wanted.file ?: "the target or the kernel (for other code, give NAME@FILE)", err);
}

static bool is_armed(const struct triggers *triggers, const struct armed_site *place)
{
	for (size_t i = 0; i < triggers->armed.nr; i++) {
		const struct armed_site *armed = &triggers->armed.at[i];

		if (armed->pid == place->pid && armed->address == place->address &&
		    armed->site == place->site)
			return true;
	}
	return false;
}

/* New threads and forked children inherit it. After an exec the address means something else. */
static int arm_process(struct triggers *triggers, struct armed_site place, struct error *err)
{
	struct perf_event_attr attr = breakpoint_at(place.address);
	pid_list threads = {};
	int ret = array_push(&triggers->armed, place) ?
			  list_threads((pid_t)place.pid, &threads, err) :
			  no_memory(err);

	attr.inherit = attr.remove_on_exec = 1;
	for (size_t i = 0; (!ret || ret == -ESRCH) && i < threads.nr; i++)
		ret = add_event(triggers, &attr, threads.at[i], -1,
				triggers->sites.at[place.site].role, err);
	free(threads.at);
	return ret == -ESRCH ? 0 : ret;
}

static int arm_mapping(struct triggers *triggers, const struct record_mmap2 *map, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < triggers->sites.nr; i++) {
		u64 skip = triggers->sites.at[i].offset - map->offset;
		struct armed_site place = { map->pid, map->start + skip, i };

		if (skip < map->length && !strcmp(triggers->sites.at[i].path, map->path) &&
		    !is_armed(triggers, &place))
			ret = arm_process(triggers, place, err);
	}
	return ret;
}

int triggers_arm(struct triggers *triggers, const struct buffer *mappings, struct error *err)
{
	const struct record_options *options = triggers->options;
	u64 min_duration = 0;
	int ret;

	for (size_t i = 0; i < options->triggers.nr; i++)
		min_duration = MAX(min_duration, options->triggers.at[i].slower_than);
	/* Nothing fires until all is in place, and only then does the delay start. */
	ret = module_trigger_policy(triggers->source, NOT_YET, 0, min_duration, err);
	for (size_t i = 0; !ret && i < options->triggers.nr; i++) {
		const struct trigger_spec *spec = &options->triggers.at[i];

		ret = is_tracepoint(spec->name) && !spec->slower_than ?
			      arm_tracepoints(triggers, spec->name, err) :
			      arm_function(triggers, spec, mappings, err);
	}
	for (size_t at = 0; !ret && at < mappings->nr; at += record_at(mappings, at)->size)
		if (record_at(mappings, at)->type == PERF_RECORD_MMAP2)
			ret = arm_mapping(triggers, (void *)record_at(mappings, at), err);
	if (ret)
		return failure(err, -ret, "trigger: %s", err->text);
	return module_trigger_policy(triggers->source, options->trigger_delay,
				     options->trigger_skip, min_duration, err);
}

static void forget_process(struct triggers *triggers, u32 pid)
{
	for (size_t i = triggers->armed.nr; i--;)
		if (triggers->armed.at[i].pid == pid)
			triggers->armed.at[i] = triggers->armed.at[--triggers->armed.nr];
}

void triggers_see(struct triggers *triggers, const struct perf_event_header *record)
{
	const struct record_task *task = (const void *)record;
	struct error err;

	if (record->type == PERF_RECORD_MMAP2 &&
	    arm_mapping(triggers, (const void *)record, &err) && !triggers->complained) {
		triggers->notice("some new processes have no trigger: %s", err.text);
		triggers->complained = true;
	}
	if ((record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) ||
	    (record->type == PERF_RECORD_EXIT && task->pid == task->tid))
		forget_process(triggers, task->pid);
}

void triggers_free(struct triggers *triggers)
{
	for (size_t i = 0; i < triggers->sites.nr; i++)
		free(triggers->sites.at[i].path);
	free(triggers->sites.at);
	free(triggers->armed.at);
}
