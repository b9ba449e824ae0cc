// SPDX-License-Identifier: MIT
#include "decode/log.h"

#include <inttypes.h>

#include "decode/error_text.h"
#include "decode/replay.h"

#define FLUSH_SIZE (1 << 16)
#define SHORTEST_LINE 40

struct log {
	const struct recording *recording;
	const struct decode_options *options;
	const struct pt_rules *rules;
	FILE *file;
	struct replay *replay;
	struct buffer text, earlier;
	ARRAY(u64) written; /* by stream: the offset up to which it is in the log */
};

int log_new(const struct recording *recording, const struct decode_options *options,
	    const struct pt_rules *rules, struct log **log)
{
	*log = calloc(1, sizeof(**log));
	if (!*log)
		return -ENOMEM;
	**log = (struct log){ .recording = recording, .options = options, .rules = rules };
	return 0;
}

void log_free(struct log *log)
{
	if (!log)
		return;
	replay_free(log->replay);
	buffer_free(&log->text);
	buffer_free(&log->earlier);
	free(log->written.at);
	free(log);
}

/* Writes the text from @start on, and empties it. */
static int put(struct log *log, struct buffer *text, size_t start, struct error *err)
{
	const struct log_options *options = &log->options->log;
	size_t size = text->nr - start;

	text->nr = 0;
	if (text->failed)
		return no_memory(err);
	if (!log->file && !(log->file = options->open(options->context, err)))
		return -EIO;
	if (size && (fwrite(text->chars + start, size, 1, log->file) != 1 || fflush(log->file)))
		return failure(err, errno, "cannot write the debug log: %m");
	return 0;
}

static bool replay(struct log *log, const struct chunk *chunk, bool history)
{
	if (!log->replay)
		log->replay = replay_new(log->rules);
	return log->replay && replay_run(log->replay, chunk, history);
}

static void name_stream(struct buffer *text, const struct stream *stream)
{
	if (stream && stream->cpu >= 0)
		text_printf(text, " on CPU %d", stream->cpu);
	else if (stream && stream->tid >= 0)
		text_printf(text, " in thread %d", stream->tid);
	text_char(text, '\n');
}

int log_chunk(struct log *log, const struct chunk *chunk, struct error *err)
{
	int ret = 0;

	if (log->options->log.errors_only)
		return 0;
	if (!replay(log, chunk, false))
		return no_memory(err);
	text_printf(&log->text, "Trace from offset %#" PRIx64, chunk->pt.offset);
	name_stream(&log->text, chunk->stream);
	for (size_t i = 0; i < log->replay->packets.nr && !ret; i++) {
		replay_text(log->replay, i, &log->text);
		if (log->text.nr >= FLUSH_SIZE)
			ret = put(log, &log->text, 0, err);
	}
	return ret ?: put(log, &log->text, 0, err);
}

static bool logs_record(const struct decode_options *options, u64 tsc)
{
	if (options->log.errors_only || (options->log.no_records && !options->log.all_records))
		return false;
	return options->log.all_records || decode_reaches(options, tsc, tsc);
}

int log_record(struct log *log, const struct sideband *record, struct error *err)
{
	if (!logs_record(log->options, record->tsc))
		return 0;
	text_printf(&log->text,
		    "Record of type %u: cpu %d pid %d tid %d time %" PRIu64 " tsc %#" PRIx64 "\n",
		    record->record->type, record->cpu, record->pid, record->tid, record->time,
		    record->tsc);
	return put(log, &log->text, 0, err);
}

static size_t errors_up_to(const struct pt_flow *flow, size_t nr_events)
{
	size_t errors = 0;

	for (size_t i = 0; i < nr_events; i++)
		errors += flow->events.at[i].type == PT_EVENT_ERROR;
	return errors;
}

/* How many of the replayed packets lead up to the error, its own included. */
static size_t packets_before(const struct replay *replay, const struct slice *error)
{
	const struct pt_flow *flow = &replay->chunk.pt.flow;
	size_t wanted, event = 0, nr = 0;

	if (error->record) {
		while (nr < replay->packets.nr &&
		       !(replay->packets.at[nr].has_time &&
			 replay->packets.at[nr].tsc > error->record->tsc))
			nr++;
		return nr;
	}
	wanted = errors_up_to(error->flow, error->event - error->flow->events.at + 1);
	for (; nr < replay->packets.nr && wanted; nr++) {
		for (; event < replay->packets.at[nr].events && wanted; event++)
			wanted -= flow->events.at[event].type == PT_EVENT_ERROR;
	}
	return nr;
}

/* Renders the last of the first @end packets, none from before offset @from, to fill the log. */
static size_t render_tail(const struct log *log, size_t end, u64 from, struct buffer *text)
{
	const struct replay *replay = log->replay;
	const struct replayed *packets = replay->packets.at;
	size_t lines = log->options->log.size / SHORTEST_LINE + 1, first = end;

	while (first && replay->chunk.pt.offset + packets[first - 1].offset >= from &&
	       (first == end ||
		end - first + packets[end - 1].edges - packets[first - 1].edges < lines))
		first--;
	for (size_t i = first; i < end; i++)
		replay_text(replay, i, text);
	return first;
}

/* Leaves in log->earlier what led up to the error, and was not logged for an earlier one. */
static bool render_lead(struct log *log, const struct slice *error, const struct chunk *chunk)
{
	u32 stream = chunk->stream->index;
	size_t end, first;
	u64 from;

	if (!array_cover(&log->written, stream) || !replay(log, chunk, false))
		return false;
	end = packets_before(log->replay, error);
	from = log->written.at[stream];
	first = render_tail(log, end, from, &log->text);
	if (end) {
		const struct replayed *last = &log->replay->packets.at[end - 1];

		log->written.at[stream] = chunk->pt.offset + last->offset + last->size;
	}

	if (!first && chunk->pt.history && from < chunk->pt.offset) {
		if (!replay(log, chunk, true))
			return false;
		render_tail(log, log->replay->packets.nr, from, &log->earlier);
	}
	if (log->text.nr)
		buffer_add(&log->earlier, log->text.chars, log->text.nr);
	log->text.nr = 0;
	return true;
}

/* Where the whole lines start that fit in the last @size bytes. */
static size_t tail_start(const struct buffer *text, size_t size)
{
	const char *line_end;

	if (text->nr <= size)
		return 0;
	line_end = memchr(text->chars + text->nr - size - 1, '\n', size + 1);
	return line_end ? (size_t)(line_end + 1 - text->chars) : text->nr;
}

int log_error(struct log *log, const struct slice *error, const struct chunk *chunk,
	      const struct chunk *earlier, struct error *err)
{
	const struct log_options *options = &log->options->log;
	int ret = 0;

	/* By the time of a loss, its stream may have gone on to the data after it. */
	if (error->record && earlier && (!chunk || chunk->pt.tsc > error->record->tsc))
		chunk = earlier;
	if (options->errors_only) {
		if (chunk && !render_lead(log, error, chunk))
			return no_memory(err);
		text_string(&log->text, "Dumping debug log buffer");
		name_stream(&log->text, error->stream);
		ret = put(log, &log->text, 0, err) ?:
			      put(log, &log->earlier, tail_start(&log->earlier, options->size),
				  err);
		text_string(&log->text, "End of debug log buffer dump\n");
	}
	error_line(&log->text, log->recording, error);
	return ret ?: put(log, &log->text, 0, err);
}
