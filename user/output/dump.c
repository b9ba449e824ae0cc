// SPDX-License-Identifier: MIT
#include "output/dump.h"

#include "base/buffer.h"
#include "output/dump_packets.h"
#include "output/dump_record.h"

/* A record that waits for its turn. A copy of it starts at @start in the queue's bytes. */
struct waiting {
	u64 time, offset;
	size_t start;
};

struct queue {
	ARRAY(struct waiting) records;
	struct buffer bytes;
};

/*
 * Rings are read in rounds, so a record can be older than those of the round before, but no older.
 * Like perf, this prints the kernel's records in time order as soon as that is certain.
 */
struct dump {
	struct packet_dump out;
	struct queue queue;
	u64 newest, settled;
	struct input *input;
};

static struct sample sample_of(const struct dump *dump, const struct perf_event_header *header)
{
	const struct event *event =
		header->type < RECORD_USER_FIRST ? sample_event(&dump->input->file, header) : NULL;
	struct sample sample;

	return event && sample_parse(event, header, &sample) ? sample : (struct sample){};
}

static int print(struct dump *dump, const struct input_record *record, struct error *err)
{
	struct sample sample = sample_of(dump, record->header);
	struct bytes trace = record->header->type == RECORD_AUXTRACE ? record->payload : sample.aux;
	struct buffer *text = &dump->out.text;

	dump_record(text, dump->input, record, &sample);
	if (!trace.size)
		return text->nr < DUMP_WRITE_SIZE ? 0 : text_write(text, dump->out.fd, err);
	text_string(text, sample.aux.size ? "\n" : ".\n");
	return dump_packets(&dump->out, trace.data, trace.size, err);
}

static int enqueue(struct queue *queue, const struct input_record *record, u64 time,
		   struct error *err)
{
	struct waiting waiting = { time, record->offset, queue->bytes.nr };

	buffer_add(&queue->bytes, record->bytes.data, record->bytes.size);
	buffer_zeros(&queue->bytes, -queue->bytes.nr % sizeof(u64));
	return !queue->bytes.failed && array_push(&queue->records, waiting) ? 0 : no_memory(err);
}

static void queue_free(struct queue *queue)
{
	free(queue->records.at);
	buffer_free(&queue->bytes);
}

static int by_time(const void *left, const void *right)
{
	const struct waiting *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->start, b->start);
}

static int print_until(struct dump *dump, u64 time, struct error *err)
{
	struct queue old = dump->queue;
	int ret = 0;

	dump->queue = (struct queue){};
	if (old.records.nr)
		qsort(old.records.at, old.records.nr, sizeof(*old.records.at), by_time);
	for (size_t i = 0; !ret && i < old.records.nr; i++) {
		const struct waiting *waiting = &old.records.at[i];
		const struct perf_event_header *header = (void *)(old.bytes.at + waiting->start);
		struct input_record record = { .header = header,
					       .bytes = { (const u8 *)header, header->size },
					       .offset = waiting->offset };

		ret = waiting->time <= time ? print(dump, &record, err) :
					      enqueue(&dump->queue, &record, waiting->time, err);
	}
	queue_free(&old);
	return ret;
}

static int take(struct dump *dump, const struct input_record *record, struct error *err)
{
	u64 time = sample_of(dump, record->header).time;
	int ret;

	if (time && time != UINT64_MAX) {
		dump->newest = MAX(dump->newest, time);
		return enqueue(&dump->queue, record, time, err);
	}
	ret = print(dump, record, err);
	if (!ret && record->header->type == RECORD_FINISHED_ROUND) {
		ret = print_until(dump, dump->settled, err);
		dump->settled = dump->newest;
	}
	return ret;
}

static int dump_records(struct dump *dump, struct error *err)
{
	struct input_record record;
	int ret;

	while ((ret = input_next(dump->input, &record, err)) > 0) {
		ret = take(dump, &record, err);
		if (ret)
			return ret;
	}
	return ret ?: print_until(dump, UINT64_MAX, err);
}

int dump_run(struct input *input, bool raw, int fd, struct error *err)
{
	struct dump *dump = calloc(1, sizeof(*dump));
	int ret;

	if (!dump)
		return no_memory(err);
	dump->out.fd = fd;
	dump->input = input;
	if (raw)
		ret = dump_packets(&dump->out, input->map.data, input->map.size, err);
	else
		ret = dump_records(dump, err);
	if (!ret)
		ret = text_write(&dump->out.text, fd, err);
	queue_free(&dump->queue);
	packet_dump_free(&dump->out);
	free(dump);
	return ret;
}
