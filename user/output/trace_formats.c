// SPDX-License-Identifier: MIT
#include "output/trace_formats.h"

#include <traceevent/event-parse.h>

#include "image/kernel.h"

#define TRACING_MAGIC "\027\010\104tracing"

struct trace_formats {
	const struct recording *recording;
	pthread_mutex_t lock; /* for all below: the library is not thread-safe */
	struct tep_handle *formats;
	struct tep_plugin_list *plugins;
	const struct view *view; /* of the sample being printed */
};

struct trace_formats *trace_formats_new(const struct recording *recording)
{
	struct trace_formats *tracepoints = calloc(1, sizeof(*tracepoints));

	if (tracepoints) {
		tracepoints->recording = recording;
		pthread_mutex_init(&tracepoints->lock, NULL);
	}
	return tracepoints;
}

void trace_formats_free(struct trace_formats *tracepoints)
{
	if (tracepoints && tracepoints->formats) {
		tep_unload_plugins(tracepoints->plugins, tracepoints->formats);
		tep_free(tracepoints->formats);
	}
	free(tracepoints);
}

static char *name_function(void *context, unsigned long long *address, char **module)
{
	const struct trace_formats *tracepoints = context;
	struct place place = place_of(view_locate(tracepoints->view, *address));

	if (!place.symbol || !place.kernel)
		return NULL;
	*address -= place.offset;
	*module = strcmp(place.dso, KERNEL_NAME) ? (char *)place.dso_short : NULL;
	return (char *)place_name(&place);
}

static void read_system(struct tep_handle *formats, struct reader *reader, const char *system)
{
	for (u32 count = read_u32(reader); count && !reader->overrun; count--) {
		struct bytes format = read_bytes(reader, read_u64(reader));

		if (format.data)
			tep_parse_event(formats, (const char *)format.data, format.size, system);
	}
}

/* The layout is that of trace.dat, version 6. */
static void read_formats(struct tep_handle *formats, struct bytes data)
{
	struct reader reader = reader_of(data);
	struct bytes magic = read_bytes(&reader, strlen(TRACING_MAGIC)), strings;
	u8 machine[2]; /* big-endian; the size of a long */
	char *copy;

	if (!magic.data || memcmp(magic.data, TRACING_MAGIC, magic.size) != 0)
		return;
	read_string(&reader);
	read_into(&reader, machine, sizeof(machine));
	tep_set_long_size(formats, machine[1] == 4 ? 4 : 8);
	tep_set_page_size(formats, (int)read_u32(&reader));
	/* The headers of the kernel's ring and of its entries, which samples do not have. */
	for (int i = 0; i < 2; i++) {
		read_string(&reader);
		read_bytes(&reader, read_u64(&reader));
	}
	read_system(formats, &reader, "ftrace");
	for (u32 count = read_u32(&reader); count && !reader.overrun; count--)
		read_system(formats, &reader, read_string(&reader));
	read_bytes(&reader, read_u32(&reader)); /* kallsyms */
	strings = read_bytes(&reader, read_u32(&reader));
	copy = strings.data ? strndup((const char *)strings.data, strings.size) : NULL;
	if (copy)
		tep_parse_printk_formats(formats, copy);
	free(copy);
}

static bool load(struct trace_formats *tracepoints)
{
	if (tracepoints->formats)
		return true;
	tracepoints->formats = tep_alloc();
	if (!tracepoints->formats)
		return false;
	tep_set_loglevel(TEP_LOG_NONE);
	tracepoints->plugins = tep_load_plugins(tracepoints->formats);
	tep_set_flag(tracepoints->formats, TEP_NSEC_OUTPUT);
	tep_set_function_resolver(tracepoints->formats, name_function, tracepoints);
	read_formats(tracepoints->formats,
		     tracepoints->recording->file->features[FEATURE_TRACING_DATA]);
	return true;
}

/* The library trusts a sample to hold all that its format describes. */
static bool fits(const struct tep_format_field *field, struct bytes raw)
{
	for (; field; field = field->next) {
		struct bytes value = bytes_part(raw, field->offset, field->size);

		if (!value.data)
			return false;
		if (field->flags & TEP_FIELD_IS_DYNAMIC) {
			u32 where = value.size == sizeof(u32) ? load32(value.data) : UINT32_MAX;
			u64 base = field->flags & TEP_FIELD_IS_RELATIVE ? field->offset + 4 : 0;

			if (!bytes_part(raw, base + (u16)where, where >> 16).data)
				return false;
		}
	}
	return true;
}

static void print_locked(struct trace_formats *tracepoints, struct buffer *text, u64 id,
			 const struct sample *sample)
{
	struct tep_event *format = tep_find_event(tracepoints->formats, (int)id);
	struct tep_record record = { .cpu = sample->cpu, .size = (int)sample->raw.size };
	struct trace_seq shown;

	if (!format || !fits(format->format.common_fields, sample->raw) ||
	    !fits(format->format.fields, sample->raw) || sample->raw.size < sizeof(u16) ||
	    load16(sample->raw.data) != id) {
		notice(tracepoints->recording->notices,
		       "samples of tracepoint %u match no format in the file; their data is left out",
		       (u32)id);
		return;
	}
	/* The copy ends any string that lacks its own end. */
	record.data = calloc(1, sample->raw.size + sizeof(u64));
	if (!record.data) {
		text->failed = true;
		return;
	}
	memcpy(record.data, sample->raw.data, sample->raw.size);
	trace_seq_init(&shown);
	tep_print_event(tracepoints->formats, &shown, &record, "%s", TEP_PRINT_INFO);
	if (shown.buffer)
		text_escaped_line(text, shown.buffer, shown.len);
	trace_seq_destroy(&shown);
	free(record.data);
}

void tracepoint_print(struct trace_formats *tracepoints, struct buffer *text,
		      const struct sideband *sideband)
{
	const struct recording *recording = tracepoints->recording;
	struct sample sample;

	if (!sample_parse(sideband->event, sideband->record, &sample) || !sample.raw.data)
		return;
	pthread_mutex_lock(&tracepoints->lock);
	tracepoints->view =
		recording_task_view(recording, recording_task(recording, sample.tid, sideband->tsc),
				    sideband->tsc, NULL);
	if (load(tracepoints))
		print_locked(tracepoints, text, sideband->event->attr.config, &sample);
	else
		text->failed = true;
	pthread_mutex_unlock(&tracepoints->lock);
}
