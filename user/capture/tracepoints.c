// SPDX-License-Identifier: MIT
#include "capture/tracepoints.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mount.h>
#include <unistd.h>

#include "capture/near.h"
#include "capture/options.h"
#include "capture/system.h"

#define TRACEFS "/sys/kernel/tracing"

/* Where tracefs is not mounted, root gets a mount that is attached nowhere and ends with it. */
static int open_tracefs(struct error *err)
{
	int context, root = -1;

	if (!access(TRACEFS "/events", R_OK))
		root = open(TRACEFS, O_PATH | O_CLOEXEC);
	context = root < 0 ? fsopen("tracefs", FSOPEN_CLOEXEC) : -1;
	if (context >= 0) {
		if (!fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
			root = fsmount(context, FSMOUNT_CLOEXEC, 0);
		close(context);
	}
	if (root < 0)
		return failure(err, EACCES,
			       "cannot read the tracepoints in " TRACEFS "; run as root");
	return root;
}

static struct path event_file(const char *name, const char *file)
{
	int system = (int)strcspn(name, ":");

	return path_printf("events/%.*s/%s/%s", system, name, name + system + 1, file);
}

static int add_tracepoint(int tracefs, const char *name, u64 limit, tracepoint_list *list,
			  struct error *err)
{
	struct tracepoint found = { .limit = limit };
	int ret = read_number(tracefs, event_file(name, "id").text, &found.id);

	if (ret)
		return failure(err, -ret, "cannot read the tracepoint %s: %s", name,
			       strerror(-ret));
	for (size_t i = 0; i < list->nr; i++) {
		if (list->at[i].id == found.id) {
			list->at[i].limit = MIN(list->at[i].limit, limit);
			return 0;
		}
	}
	found.name = strdup(name);
	if (found.name && array_push(list, found))
		return 0;
	free(found.name);
	return no_memory(err);
}

static int match_all(int tracefs, char *names, const char *glob, u64 limit, tracepoint_list *list,
		     struct error *err)
{
	struct near near = { .wanted = glob };
	bool any = false;
	int ret = 0;

	for (char *name; !ret && (name = strsep(&names, "\n")) && strchr(name, ':');) {
		if (fnmatch(glob, name, 0) == 0) {
			any = true;
			ret = add_tracepoint(tracefs, name, limit, list, err);
		} else if (!any) {
			near_consider(&near, name);
		}
	}
	if (any)
		return ret;
	error_set(err, "no tracepoint matches '%s'", glob);
	near_suggest(&near, err);
	return -ENOENT;
}

int tracepoints_find(const char *glob, u64 limit, tracepoint_list *list, struct error *err)
{
	int tracefs = open_tracefs(err), ret = -ENOENT;
	struct buffer names = {};

	if (tracefs < 0)
		return tracefs;
	/* A plain name spares the listing of them all. */
	if (!strpbrk(glob, "*?[/"))
		ret = add_tracepoint(tracefs, glob, limit, list, err);
	if (ret) {
		ret = buffer_read(&names, tracefs, "available_events");
		if (ret)
			error_set(err, "cannot list the tracepoints: %s", strerror(-ret));
		else
			ret = match_all(tracefs, (char *)names.at, glob, limit, list, err);
	}
	buffer_free(&names);
	close(tracefs);
	return ret;
}

void tracepoints_free(tracepoint_list *list)
{
	for (size_t i = 0; i < list->nr; i++)
		free(list->at[i].name);
	free(list->at);
	*list = (tracepoint_list){};
}

/* Its size in @width bytes, then its content. A file that cannot be read is empty. */
static void add_file(struct buffer *out, int tracefs, const char *path, size_t width)
{
	struct buffer content = {};

	buffer_read(&content, tracefs, path);
	buffer_add(out, &content.nr, width);
	buffer_add(out, content.at, content.nr);
	out->failed |= content.failed;
	buffer_free(&content);
}

int tracepoints_describe(const tracepoint_list *list, struct buffer *out, struct error *err)
{
	static const char magic[] = "\027\010\104tracing0.6";
	static const u8 little_endian_long[] = { 0, sizeof(long) };
	int tracefs = open_tracefs(err);

	if (tracefs < 0)
		return tracefs;
	buffer_string(out, magic);
	buffer_add(out, little_endian_long, sizeof(little_endian_long));
	buffer_u32(out, CAPTURE_PAGE);
	buffer_string(out, "header_page");
	add_file(out, tracefs, "events/header_page", sizeof(u64));
	buffer_string(out, "header_event");
	add_file(out, tracefs, "events/header_event", sizeof(u64));
	buffer_u32(out, 0); /* formats of ftrace's own */

	/* Formats come in groups by system, and nothing forbids a group for each. */
	buffer_u32(out, list->nr);
	for (size_t i = 0; i < list->nr; i++) {
		const char *name = list->at[i].name;

		buffer_add(out, name, strcspn(name, ":"));
		buffer_zeros(out, 1);
		buffer_u32(out, 1);
		add_file(out, tracefs, event_file(name, "format").text, sizeof(u64));
	}
	buffer_u32(out, 0); /* kallsyms */
	add_file(out, tracefs, "printk_formats", sizeof(u32));
	buffer_u64(out, 0); /* names of tasks */
	close(tracefs);
	return out->failed ? no_memory(err) : 0;
}
