// SPDX-License-Identifier: MIT
#include "decode/supply.h"

#include "pt/sync.h"

/* Listed edges should still be in the cache when they are used; counts leave nothing behind. */
#define LISTING_JOB (2 * PT_LANES)
#define COUNTING_JOB (8 * PT_LANES)

#define THREAD_MEMO (64UL << 20)
#define ALL_MEMOS (128UL << 20)

struct job {
	struct work work;
	struct supply *supply;
	struct job *next;
	size_t nr;
	struct pt_chunk *chunks[COUNTING_JOB];
};

static struct chunk *chunk_of(struct pt_chunk *pt)
{
	return container_of(pt, struct chunk, pt);
}

static bool lists_edges(const struct supply *supply)
{
	return supply->code.rules->edges && !supply->code.rules->counts_only;
}

/* Time costs a third of the speed, so a walk goes without unless something depends on it. */
static bool needs_time(const struct supply *supply, const struct chunk *chunk)
{
	u32 timeless_events = PT_INTERNAL_EVENTS | 1U << PT_EVENT_ERROR | 1U << PT_EVENT_GUEST;

	if (supply->code.rules->ticks)
		return true;
	return !supply->recording->timeless &&
	       (lists_edges(supply) || supply->code.rules->events & ~timeless_events ||
		!chunk_is_steady(chunk));
}

static bool has_error(const struct pt_flow *flow)
{
	for (size_t i = 0; i < flow->events.nr; i++) {
		if (flow->events.at[i].type == PT_EVENT_ERROR)
			return true;
	}
	return false;
}

static void run_job(struct work *work, int thread)
{
	struct job *job = container_of(work, struct job, work);
	struct supply *supply = job->supply;
	struct pt_engine **engine = &supply->engines[thread];
	struct pt_chunk *again[COUNTING_JOB];
	size_t nr_again = 0;

	if (!*engine)
		*engine = pt_engine_new(&supply->code,
					MIN(THREAD_MEMO, ALL_MEMOS / supply->options->threads));
	for (size_t i = 0; i < job->nr; i++) {
		job->chunks[i]->timed = needs_time(supply, chunk_of(job->chunks[i]));
		job->chunks[i]->failed = !*engine;
	}
	if (!*engine)
		return;
	pt_engine_run(*engine, job->chunks, job->nr);

	if (!supply->exact_errors || supply->recording->timeless)
		return;
	for (size_t i = 0; i < job->nr; i++) {
		if (!job->chunks[i]->timed && has_error(&job->chunks[i]->flow)) {
			job->chunks[i]->timed = true;
			again[nr_again++] = job->chunks[i];
		}
	}
	pt_engine_run(*engine, again, nr_again);
}

int supply_init(struct supply *supply, const struct recording *recording,
		const struct decode_options *options, const struct pt_rules *rules,
		struct pool *pool)
{
	*supply = (struct supply){
		.recording = recording,
		.options = options,
		.pool = pool,
		.engines = calloc(options->threads, sizeof(struct pt_engine *)),
		.history = rules->warm_clock,
		.to = { .tsc = TSC_NEVER },
	};
	/* A line of the log is several times as long as the packets behind it. */
	if (options->log.open && options->log.errors_only)
		supply->history = MAX(options->log.size / 2, 1);
	return supply->engines ? pt_code_init(&supply->code, rules) : -ENOMEM;
}

static void free_chunks(struct chunk *chunk)
{
	while (chunk) {
		struct chunk *next = chunk->next;

		chunk_free(chunk);
		chunk = next;
	}
}

void supply_free(struct supply *supply)
{
	while (supply->jobs) {
		struct job *next = supply->jobs->next;

		free(supply->jobs);
		supply->jobs = next;
	}
	for (size_t i = 0; i < supply->sources.nr; i++) {
		free_chunks(supply->sources.at[i].ahead);
		free_chunks(supply->sources.at[i].first);
	}
	free_chunks(supply->spare);
	for (int i = 0; supply->engines && i < supply->options->threads; i++)
		pt_engine_free(supply->engines[i]);
	pt_code_free(&supply->code);
	free(supply->engines);
	free(supply->sources.at);
	free(supply->order.at);
}

void supply_return(struct supply *supply, struct chunk *chunks)
{
	while (chunks) {
		struct chunk *next = chunks->next;

		chunks->next = supply->spare;
		supply->spare = chunks;
		chunks = next;
	}
}

int chunk_place_compare(struct chunk_place a, struct chunk_place b)
{
	if (a.tsc != b.tsc)
		return a.tsc < b.tsc ? -1 : 1;
	if (a.stream != b.stream)
		return a.stream < b.stream ? -1 : 1;
	return COMPARE(a.offset, b.offset);
}

/* Streams that are merged by time are sliced by time, which other shards' chunks reach into. */
static bool in_shard(const struct supply *supply, struct chunk *chunk)
{
	struct chunk_place place = chunk_place(chunk);

	chunk->borrowed = chunk_place_compare(place, supply->from) < 0 ||
			  chunk_place_compare(place, supply->to) >= 0;
	return !chunk->borrowed || (supply->by_time && chunk->pt.tsc <= supply->to.tsc &&
				    chunk->end_tsc >= supply->warm_from);
}

/* Cuts the source's next chunk that is wanted. */
static int look_ahead(struct supply *supply, struct source *source)
{
	struct chunk *chunk = supply->spare ?: calloc(1, sizeof(*chunk));
	int found = 0;

	if (!chunk)
		return -ENOMEM;
	supply->spare = chunk->next;
	chunk->next = NULL;

	while (!source->paused && (found = cutter_next(&source->cutter, chunk)) > 0) {
		source->paused = chunk->pt.open;
		if (decode_reaches(supply->options, chunk->pt.tsc, chunk->end_tsc) &&
		    in_shard(supply, chunk) &&
		    !(chunk->pt.open && supply->code.rules->counts_only)) {
			source->ahead = chunk;
			return heap_push(&supply->order, chunk->pt.tsc, chunk->stream->index) ?
				       0 :
				       -ENOMEM;
		}
		source->cutter.stretch += !chunk->pt.open;
	}
	supply_return(supply, chunk);
	return MIN(found, 0);
}

struct cutter supply_cutter(const struct supply *supply, const struct stream *stream)
{
	/* Warming the clock reads a PSB period twice, which should be a small part of a chunk. */
	return (struct cutter){
		.recording = supply->recording,
		.stream = stream,
		.min_size = supply->code.rules->warm_clock ? 4 * PT_USUAL_CHUNK : PT_USUAL_CHUNK,
		.history = supply->history,
	};
}

/* An open chunk is always a source's last. If the merge did not get to it, it is out of date. */
static void reopen(struct supply *supply, struct source *source)
{
	struct chunk **link = source->ahead ? &source->ahead : &source->first;

	for (; *link && !(*link)->pt.open; link = &(*link)->next) {
		if (!source->ahead)
			source->last = *link;
	}
	supply->nr_waiting -= *link && !source->ahead;
	supply_return(supply, *link);
	*link = NULL;
	source->paused = false;
}

int supply_refresh(struct supply *supply)
{
	const struct recording *recording = supply->recording;
	int ret = 0;

	for (size_t i = supply->sources.nr; i < recording->streams.nr; i++) {
		if (!array_push(&supply->sources,
				(struct source){ .cutter = supply_cutter(
							 supply, recording->streams.at[i]) }))
			return -ENOMEM;
	}
	for (size_t i = 0; i < supply->sources.nr && !ret; i++) {
		struct source *source = &supply->sources.at[i];

		reopen(supply, source);
		if (!source->ahead)
			ret = look_ahead(supply, source);
	}
	return ret;
}

static int add_to_job(struct supply *supply, struct job *job, struct source *source)
{
	struct chunk *chunk = source->ahead;

	job->chunks[job->nr++] = &chunk->pt;
	chunk->job = job;
	if (source->first)
		source->last->next = chunk;
	else
		source->first = chunk;
	source->last = chunk;
	source->ahead = NULL;
	supply->nr_waiting++;
	return look_ahead(supply, source);
}

static size_t job_size(const struct supply *supply)
{
	return lists_edges(supply) ? LISTING_JOB : COUNTING_JOB;
}

/* How many chunks may be decoded ahead of the merge. This bounds memory. */
static size_t supply_window(const struct supply *supply)
{
	int threads = supply->options->threads;

	return job_size(supply) * (threads > 1 ? threads + 2 : 1);
}

/* Submits a job of the earliest chunks, after that of @urgent, which then goes first. */
static int submit(struct supply *supply, struct source *urgent)
{
	struct job *job = calloc(1, sizeof(*job));
	int ret = 0;

	if (!job)
		return -ENOMEM;
	job->work.run = run_job;
	job->supply = supply;
	if (urgent)
		ret = add_to_job(supply, job, urgent);
	while (!ret && supply->order.nr && job->nr < job_size(supply) &&
	       supply->nr_waiting < supply_window(supply)) {
		u64 tsc = supply->order.at[0].key;
		struct source *source = &supply->sources.at[heap_pop(&supply->order)];

		/* An urgent chunk leaves its item behind. */
		if (source->ahead && source->ahead->pt.tsc == tsc)
			ret = add_to_job(supply, job, source);
	}

	if (supply->jobs)
		supply->last_job->next = job;
	else
		supply->jobs = job;
	supply->last_job = job;
	pool_submit(supply->pool, &job->work, urgent);
	return ret;
}

static void retire(struct supply *supply, struct job *job)
{
	struct job **link = &supply->jobs, *before = NULL;

	pool_wait(supply->pool, &job->work);
	for (size_t i = 0; i < job->nr; i++)
		chunk_of(job->chunks[i])->job = NULL;
	for (; *link != job; link = &before->next)
		before = *link;
	*link = job->next;
	if (supply->last_job == job)
		supply->last_job = before;
	free(job);
}

int supply_take(struct supply *supply, u32 stream, struct chunk **taken)
{
	struct source *source = &supply->sources.at[stream];
	struct chunk *chunk;
	int ret = 0;

	*taken = NULL;
	if (!source->first && source->ahead)
		ret = submit(supply, source);
	while (!ret && supply->order.nr &&
	       supply->nr_waiting + job_size(supply) <= supply_window(supply))
		ret = submit(supply, NULL);
	chunk = source->first;
	if (ret || !chunk)
		return ret;

	if (chunk->job)
		retire(supply, chunk->job);
	if (chunk->pt.failed)
		return -ENOMEM;
	source->first = chunk->next;
	chunk->next = NULL;
	supply->nr_waiting--;
	*taken = chunk;
	return 0;
}

void supply_drain(struct supply *supply)
{
	while (supply->jobs)
		retire(supply, supply->jobs);
}

const u64 *supply_counts(struct supply *supply)
{
	u64 *sum = NULL;

	for (int i = 0; i < supply->options->threads; i++) {
		u64 *counts = supply->engines[i] ? pt_engine_counts(supply->engines[i]) : NULL;

		for (u32 edge = 0; sum && counts && edge < supply->code.nr_edges; edge++)
			sum[edge] += counts[edge];
		sum = sum ?: counts;
	}
	return sum;
}
