// SPDX-License-Identifier: MIT
#include "output/selection.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/buffer.h"

#define FILE_SCHEME "file://"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int add_name(name_list *list, const char *name, size_t size, struct error *err)
{
	char *copy;

	for (; size && isspace((u8)*name); size--)
		name++;
	while (size && isspace((u8)name[size - 1]))
		size--;
	if (!size)
		return 0;
	copy = strndup(name, size);
	if (copy && array_push(list, copy))
		return 0;
	free(copy);
	return no_memory(err);
}

static int add_file(name_list *list, const char *name, size_t size, struct error *err)
{
	char *path = strndup(name, size);
	struct buffer lines = {};
	int ret = path ? buffer_read(&lines, AT_FDCWD, path) : -ENOMEM;
	const char *at = (const char *)lines.at;

	if (ret)
		ret = failure(err, -ret, "cannot read %.*s: %s", (int)size, name, strerror(-ret));
	else if (!strncmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		at += strlen(BYTE_ORDER_MARK);
	for (; !ret && *at; at += size + !!at[size]) {
		size = strcspn(at, "\n");
		ret = add_name(list, at, size, err);
	}
	buffer_free(&lines);
	free(path);
	return ret;
}

int name_list_add(name_list *list, const char *text, struct error *err)
{
	size_t scheme = strlen(FILE_SCHEME), before = list->nr, size;
	int ret = 0;

	for (const char *at = text; !ret && *at; at += size + !!at[size]) {
		size = strcspn(at, ",");
		if (!strncmp(at, FILE_SCHEME, scheme))
			ret = add_file(list, at + scheme, size - scheme, err);
		else
			ret = add_name(list, at, size, err);
	}
	if (!ret && list->nr == before)
		return failure(err, EINVAL, "'%s' holds no name", text);
	return ret;
}

bool name_list_has(const name_list *list, const char *name)
{
	for (size_t i = 0; name && i < list->nr; i++) {
		if (!strcmp(list->at[i], name))
			return true;
	}
	return false;
}

void name_list_free(name_list *list)
{
	for (size_t i = 0; i < list->nr; i++)
		free(list->at[i]);
	free((void *)list->at);
}

int selection_add_symbols(struct selection *selection, const char *text, struct error *err)
{
	size_t first = selection->symbols.nr;
	int ret = name_list_add(&selection->symbols, text, err);

	for (size_t i = first; !ret && i < selection->symbols.nr; i++) {
		char *end;
		u64 address = strtoull(selection->symbols.at[i], &end, 16);

		if (!*end && !array_push(&selection->addresses, address))
			ret = no_memory(err);
	}
	return ret;
}

bool selects_task(const struct selection *selection, const struct task *task, u64 tsc, u64 *until)
{
	*until = TSC_NEVER;
	return (!selection->pids.nr || id_list_has(&selection->pids, task->pid)) &&
	       (!selection->tids.nr || id_list_has(&selection->tids, task->tid)) &&
	       (!selection->comms.nr ||
		name_list_has(&selection->comms, task_comm(task, tsc, until)));
}

/* The answer holds up to both @tsc_until and @time_until. */
static bool selects_moment(const struct selection *selection, const struct recording *recording,
			   const struct slice *slice, u64 *tsc_until, u64 *time_until)
{
	const struct sideband *record = slice->record;
	u64 tsc = record ? record->tsc : slice->mark->tsc;
	u64 time = record ? record->time : recording_time(recording, tsc);
	bool in_time = time_spans_have(&selection->times, time, time_until);

	return selects_task(selection, slice->task, tsc, tsc_until) && in_time &&
	       selects_cpu(selection, record ? record->cpu : slice->stream->cpu);
}

bool selects_slice(const struct selection *selection, const struct recording *recording,
		   const struct slice *slice)
{
	u64 tsc_until, time_until;

	return selects_moment(selection, recording, slice, &tsc_until, &time_until);
}

bool selection_next(const struct selection *selection, const struct recording *recording,
		    struct slice *rest, struct slice *part)
{
	while (rest->begin < rest->end) {
		u64 tsc_until, time_until;
		bool selected = selects_moment(selection, recording, rest, &tsc_until, &time_until);
		const struct pt_mark *mark = rest->mark + 1;

		*part = *rest;
		if (tsc_until != TSC_NEVER || time_until != UINT64_MAX) {
			while (mark->edge < rest->end && mark->tsc < tsc_until &&
			       recording_time(recording, mark->tsc) < time_until)
				mark++;
			part->end = MIN(MAX(mark->edge, rest->begin), rest->end);
			rest->mark = mark;
		}
		rest->begin = part->end;
		if (selected && part->begin < part->end)
			return true;
	}
	return false;
}

bool selects_code(const struct selection *selection, struct location at, u64 address)
{
	struct place place;

	if (selection->dsos.nr) {
		place = place_image_of(at);
		if (!name_list_has(&selection->dsos, place.dso_short) &&
		    !name_list_has(&selection->dsos, place.dso_long))
			return false;
	}
	if (!selection->symbols.nr)
		return true;
	for (size_t i = 0; i < selection->addresses.nr; i++) {
		if (address - selection->addresses.at[i] < MAX(selection->address_range, 1))
			return true;
	}
	place = place_of(at);
	return name_list_has(&selection->symbols, place_name(&place));
}

void selection_free(struct selection *selection)
{
	free(selection->times.at);
	free(selection->cpus.at);
	free(selection->pids.at);
	free(selection->tids.at);
	name_list_free(&selection->comms);
	name_list_free(&selection->dsos);
	name_list_free(&selection->symbols);
	free(selection->addresses.at);
}
