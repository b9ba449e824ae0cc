// SPDX-License-Identifier: MIT
/* Plans the lines of the recording's own events: samples, PEBS and sideband. */
#include "output/script_planner.h"
#include "pt/pebs.h"

#define PEBS_COUNTERS_MAX 64

static size_t counter_slot(const struct planner *planner, s32 cpu, u64 counter)
{
	bool known = planner->recording->per_cpu && (u32)cpu < PERFDATA_MAX_CPUS;

	return (known ? (size_t)cpu * PEBS_COUNTERS_MAX : 0) + counter;
}

static void copy_chain(struct planner *planner, struct line *line, struct bytes chain)
{
	struct plan *plan = planner->plan;

	line->chain = plan->chains.nr;
	line->chain_size = chain.size / sizeof(u64);
	for (u32 i = 0; i < line->chain_size; i++)
		planner->failed |= !array_push(&plan->chains, load64(chain.data + i * sizeof(u64)));
}

static void copy_branches(struct planner *planner, struct line *line, struct bytes branches)
{
	struct reader reader = reader_of(branches);
	struct plan *plan = planner->plan;
	struct perf_branch_entry entry;

	line->branches = plan->branches.nr;
	for (; read_into(&reader, &entry, sizeof(entry)); line->nr_branches++) {
		struct last_branch branch = {
			.from = entry.from,
			.to = entry.to,
			.flags = (entry.in_tx ? PT_IN_TX : 0) | (entry.abort ? PT_TX_ABORT : 0),
			.cycles = entry.cycles,
			.predicted = entry.predicted,
			.mispredicted = entry.mispred,
		};

		planner->failed |= !array_push(&plan->branches, branch);
	}
}

static void plan_sample(struct planner *planner, struct line *line)
{
	const struct sideband *sideband = line->slice->record;
	const struct style *style = line->style;
	const struct trail *trail = planner_trail(planner, line);
	struct sample sample;

	if (!planner_in_time(planner, line->time) ||
	    !sample_parse(sideband->event, sideband->record, &sample))
		return;
	line->ip = spot_at(line->view, sample.ip);
	line->addr = spot_at(line->view, sample.addr);
	line->period = sample.period;
	line->weight = sample.weight;
	line->physical_address = sample.physical_address;
	if (!planner_shows(planner, line, trail))
		return;
	planner_visit(planner, line->ip.at, true);
	if (style->chain && style->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		copy_chain(planner, line, sample.callchain);
	else if (style->chain)
		plan_chain(planner, line, trail, true);
	if (style->last_branches && style->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
		copy_branches(planner, line, sample.branches);
	else if (style->last_branches)
		plan_branches(planner, line, trail, true);
	plan_line(planner, ITEM_SAMPLE, line);
}

/* Says which event a PEBS counter is counting. */
static void note_counter(struct planner *planner, const struct sideband *sideband)
{
	const struct perf_event_header *record = sideband->record;
	u64 counter =
		record->size >= sizeof(*record) + sizeof(u64) ? load64(record + 1) : UINT64_MAX;
	size_t slot = counter_slot(planner, sideband->cpu, counter);

	if (counter >= PEBS_COUNTERS_MAX)
		return;
	if (array_cover(&planner->counters, slot))
		planner->counters.at[slot] = style_of(planner->styles, sideband->event);
	else
		planner->failed = true;
}

/* Some records are about another thread than the one that wrote them. */
static s32 subject_of(const struct sideband *sideband)
{
	const void *record = sideband->record;

	switch (sideband->record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
		return (s32)((const struct record_thread *)record)->tid;
	case PERF_RECORD_FORK:
		/* A thread from before the recording never lacks its name. */
		if (!sideband->time)
			return (s32)((const struct record_task *)record)->ptid;
		__attribute__((fallthrough));
	case PERF_RECORD_EXIT:
		return (s32)((const struct record_task *)record)->tid;
	default:
		return sideband->tid;
	}
}

void plan_record(struct planner *planner, const struct slice *slice)
{
	const struct sideband *sideband = slice->record;
	u32 type = sideband->record->type;
	struct line line = {
		.style = style_of(planner->styles, sideband->event),
		.slice = slice,
		.tsc = sideband->tsc,
		.time = sideband->time,
		.cpu = sideband->cpu,
		.pid = sideband->pid,
		.tid = sideband->tid,
		.bits = 64,
	};
	bool asked = type < 64 && planner->options->records >> type & 1;

	if (type == PERF_RECORD_AUX_OUTPUT_HW_ID)
		note_counter(planner, sideband);
	if (!line.style || (type != PERF_RECORD_SAMPLE && !asked))
		return;
	line.task = recording_task(planner->recording, subject_of(sideband), line.tsc);
	line.view = recording_task_view(planner->recording, line.task, line.tsc, NULL);
	if (!(line.style->attr.sample_type & PERF_SAMPLE_TIME) && type != PERF_RECORD_SAMPLE)
		line.time = UINT64_MAX;
	if (type == PERF_RECORD_SAMPLE)
		plan_sample(planner, &line);
	else if (selects_cpu(&planner->options->selection, line.cpu) && planner_count(planner))
		plan_line(planner, ITEM_RECORD, &line);
}

static void copy_pebs_branches(struct planner *planner, struct line *line, const struct pebs *pebs)
{
	line->branches = planner->plan->branches.nr;
	for (int nth = 0; nth < PEBS_BRANCHES; nth++) {
		const bool *present = &pebs->present[PEBS_BRANCH(nth)];
		const u64 *item = &pebs->items[PEBS_BRANCH(nth)];
		struct last_branch branch = {
			.from = item[0],
			.to = item[1],
			.flags = (item[2] & PEBS_BRANCH_IN_TX ? PT_IN_TX : 0) |
				 (item[2] & PEBS_BRANCH_ABORT ? PT_TX_ABORT : 0),
			.cycles = item[2],
			.predicted = !(item[2] & PEBS_BRANCH_MISPREDICTED),
			.mispredicted = item[2] & PEBS_BRANCH_MISPREDICTED,
		};

		if (!present[0] || !present[1] || !present[2])
			continue;
		planner->failed |= !array_push(&planner->plan->branches, branch);
		line->nr_branches++;
	}
}

/* Newer CPUs put the cache's latency above the instruction's. */
static u64 pebs_weight(const struct pebs *pebs)
{
	u64 latency = pebs->items[PEBS_LATENCY];

	if (latency >> 32)
		latency = (u16)(latency >> 32);
	return latency ? latency : (u32)pebs->items[PEBS_TRANSACTION];
}

static void plan_pebs_sample(struct planner *planner, const struct slice *slice,
			     const struct pebs *pebs, const struct style *style)
{
	const struct itrace *itrace = &planner->options->itrace;
	u64 types = style->attr.sample_type, ip = slice->event->ip;
	struct line line = line_of_slice(slice);
	const struct trail *trail = planner_trail(planner, &line);

	if (pebs->present[PEBS_IP] || pebs->present[PEBS_RIP])
		ip = pebs->items[pebs->present[PEBS_IP] ? PEBS_IP : PEBS_RIP];
	line.style = style;
	line.tsc = slice->mark->tsc;
	line.time = pebs->items[PEBS_TSC] ?
			    recording_time(planner->recording, pebs->items[PEBS_TSC]) :
			    trace_time(planner->recording, line.tsc);
	line.period = style->attr.freq ? 0 : style->attr.sample_period;
	line.ip = spot_at(line.view, ip);
	if (types & PERF_SAMPLE_ADDR)
		line.addr = spot_at(line.view, pebs->items[PEBS_ADDRESS]);
	if (types & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
		line.weight = pebs_weight(pebs);
	if (!planner_in_time(planner, line.time) || planner_skips(planner) ||
	    !planner_shows(planner, &line, trail))
		return;
	if (style->chain)
		plan_chain(planner, &line, itrace->chains ? trail : NULL, false);
	if (style->last_branches)
		copy_pebs_branches(planner, &line, pebs);
	if (style->last_branches && !line.nr_branches && itrace->last_branches)
		plan_branches(planner, &line, trail, false);
	plan_line(planner, ITEM_SAMPLE, &line);
}

/* One record stands for every counter that overflowed at that point. */
void plan_pebs(struct planner *planner, const struct slice *slice)
{
	struct bytes data = { slice->flow->data, slice->flow->size };
	bool planned = false;
	struct pebs pebs;

	if (!planner->pebs)
		return;
	data = bytes_from(data, slice->event->payload);
	pebs_parse(data.data, data.size, &pebs);
	for (u64 counters = pebs.items[PEBS_COUNTERS]; counters; counters &= counters - 1) {
		size_t slot = counter_slot(planner, slice->stream->cpu, __builtin_ctzll(counters));

		if (slot < planner->counters.nr && planner->counters.at[slot]) {
			plan_pebs_sample(planner, slice, &pebs, planner->counters.at[slot]);
			planned = true;
		}
	}
	if (!planned)
		plan_pebs_sample(planner, slice, &pebs, planner->pebs);
}
