// SPDX-License-Identifier: MIT
#include "output/stack_sink.h"

#include <inttypes.h>

#include "image/stubs.h"

#define SPILL_SIZE (128 << 10)

enum verdict {
	UNJUDGED,
	SELECTED,
	LEFT_OUT,
};

int stack_sink_observe(struct stack_sink *sink, const struct call_observer *observer,
		       bool every_edge, struct error *err)
{
	return calls_init(&sink->calls, observer, sink->recording,
			  every_edge || sink->options.selection->times.nr, &sink->sink.wants) ?
		       0 :
		       no_memory(err);
}

u32 selected_comm(struct calls *calls, const struct slice *slice, u64 time, u64 *until)
{
	struct stack_sink *sink = container_of(calls, struct stack_sink, calls);
	const struct selection *selection = sink->options.selection;
	const struct task *task = slice->task;
	u64 tsc = slice->record ? slice->record->tsc : slice->mark->tsc, renamed;
	bool selected = time_spans_have(&selection->times, time, until);
	const char *comm;

	if (!sink->recording->timeless && !slice->record)
		tsc = MAX(tsc, recording_tsc(sink->recording, time) + 1);
	selected &= selects_task(selection, task, tsc, &renamed) &&
		    selects_cpu(selection, slice->record ? slice->record->cpu : slice->stream->cpu);
	comm = task_comm(task, tsc, &renamed);
	if (renamed != TSC_NEVER && !sink->recording->timeless)
		*until = MIN(*until, recording_time(sink->recording, renamed));
	if (!array_cover(&sink->comms, task->index)) {
		calls->failed = true;
		return 0;
	}
	sink->comms.at[task->index] = functions_name(&calls->functions, comm);
	return selected ? sink->comms.at[task->index] : 0;
}

u32 selected_at_all(struct calls *calls, const struct slice *slice, u64 time, u64 *until)
{
	return !!selected_comm(calls, slice, time, until);
}

/* A selection of addresses pins the recording, so that offsets are addresses. */
static bool has_address(const struct selection *selection, struct location at,
			const struct place *place)
{
	u64 first = at.offset - place->offset;
	u64 size = place->symbol ? place->symbol->end - place->symbol->start : 1;

	for (size_t i = 0; i < selection->addresses.nr; i++) {
		u64 address = selection->addresses.at[i];

		if (address - first < size || first - address < selection->address_range)
			return true;
	}
	return false;
}

static bool is_selected(const struct stack_sink *sink, u32 function)
{
	const struct selection *selection = sink->options.selection;
	const struct functions *functions = &sink->calls.functions;
	struct location at = functions->at[function].at;
	struct place place = place_true_of(at);

	if (selection->dsos.nr && !name_list_has(&selection->dsos, place.dso_short) &&
	    !name_list_has(&selection->dsos, place.dso_long))
		return false;
	return !selection->symbols.nr || name_list_has(&selection->symbols, place_name(&place)) ||
	       name_list_has(&selection->symbols, function_name(functions, function)) ||
	       has_address(selection, at, &place);
}

bool judge_function(struct stack_sink *sink, u32 function)
{
	if (!array_cover(&sink->verdicts, function)) {
		sink->calls.failed = true;
		return false;
	}
	if (sink->verdicts.at[function] == UNJUDGED)
		sink->verdicts.at[function] = is_selected(sink, function) ? SELECTED : LEFT_OUT;
	return sink->verdicts.at[function] == SELECTED;
}

int stack_sink_spill(struct stack_sink *sink, struct error *err)
{
	return sink->text.nr < SPILL_SIZE ? 0 : text_write(&sink->text, sink->fd, err);
}

void describe_gaps(struct buffer *text, const struct stack_sink *sink)
{
	u64 gaps = sink->calls.gaps;

	text_printf(text, "%" PRIu64 " %s in the trace", gaps,
		    gaps == 1 ? "gap or error" : "gaps or errors");
}

void describe_clock(struct buffer *text, const struct stack_sink *sink)
{
	const struct recording *recording = sink->recording;
	const struct pt_config *config = &recording->config;
	const struct calls *calls = &sink->calls;
	u64 crystal_ticks = 1 << (config->ctl & PT_CONFIG_MTC_PERIOD) /
					 (PT_CONFIG_MTC_PERIOD & -PT_CONFIG_MTC_PERIOD);

	if (recording->timeless) {
		text_string(text, "The trace has no times, so instructions are counted instead");
	} else if ((config->ctl & (PT_CONFIG_MTC | PT_CONFIG_CYC)) == PT_CONFIG_MTC &&
		   config->tsc_ctc_denominator) {
		u64 ticks = crystal_ticks * config->tsc_ctc_numerator / config->tsc_ctc_denominator;

		text_printf(text, "Time resolution: %s, the MTC period; cyc gives a finer one",
			    format_duration(recording_time(recording, ticks) -
					    recording_time(recording, 0))
				    .text);
	} else {
		text_printf(text, "Time resolution: %s, the mean step of the clock between calls",
			    format_duration(calls->ticked_time / MAX(calls->ticks, 1)).text);
	}
}

void add_preamble(struct stack_sink *sink)
{
	struct buffer *text = &sink->text;

	text_string(text, "# ");
	describe_clock(text, sink);
	text_string(text, ".\n");
	if (!sink->calls.gaps)
		return;
	text_string(text, "# ");
	describe_gaps(text, sink);
	text_string(text, ": what ran there is missing, and the calls under way were cut.\n");
}

void add_seconds(struct buffer *text, u64 time)
{
	text_printf(text, "%llu.%09llu", time / NSEC_PER_SEC, time % NSEC_PER_SEC);
}

void add_whereabouts(struct stack_sink *sink, const struct occurrence *occurrence)
{
	struct buffer *text = &sink->text;

	if (!sink->recording->timeless) {
		text_string(text, " --time ");
		add_seconds(text, occurrence->first);
		text_char(text, ',');
		add_seconds(text, occurrence->last);
	}
	if (occurrence->cpu >= 0)
		text_printf(text, " --cpu %d", occurrence->cpu);
	if (occurrence->tid >= 0)
		text_printf(text, " --tid %d", occurrence->tid);
}

void add_command(struct stack_sink *sink, const struct occurrence *occurrence)
{
	struct buffer *text = &sink->text;

	text_printf(text, "ptcap-decode%s", sink->options.input);
	add_whereabouts(sink, occurrence);
	if (sink->recording->timeless)
		text_printf(text, " --itrace=Zi1is%" PRIu64 " --max-events %" PRIu64,
			    occurrence->first, MAX(occurrence->last - occurrence->first, 1));
	else
		text_string(text, " --call-ret-trace");
}

static int finish(struct sink *plain, const struct totals *totals __maybe_unused, struct error *err)
{
	struct stack_sink *sink = container_of(plain, struct stack_sink, sink);
	int ret;

	calls_finish(&sink->calls);
	ret = calls_status(&sink->calls, err);
	if (!ret && sink->format->finish)
		ret = sink->format->finish(sink, err) ?: calls_status(&sink->calls, err);
	return ret ?: text_write(&sink->text, sink->fd, err);
}

static void release(struct sink *plain)
{
	struct stack_sink *sink = container_of(plain, struct stack_sink, sink);

	calls_free(&sink->calls);
	sink->format->free(sink);
	buffer_free(&sink->text);
	free(sink->verdicts.at);
	free(sink->comms.at);
	free((void *)sink->options.input);
	free(sink);
}

int stack_sink_new(const struct stack_format *format, const struct stack_options *options,
		   const struct recording *recording, int fd, struct sink **made, struct error *err)
{
	struct stack_sink *sink = calloc(1, format->size);
	int ret;

	if (!sink)
		return no_memory(err);
	/* Most follow the stacks in commit(), which runs beside the merging of later trace. */
	sink->sink = (struct sink){ .commit = format->commit, .finish = finish, .free = release };
	sink->format = format;
	sink->recording = recording;
	sink->options = *options;
	sink->options.input = strdup(options->input);
	sink->fd = fd;
	sink->selects_code = selection_has_code(options->selection);
	ret = sink->options.input ? format->start(sink, err) : no_memory(err);
	if (ret)
		release(&sink->sink);
	else
		*made = &sink->sink;
	return ret;
}
