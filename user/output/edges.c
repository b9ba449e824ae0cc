// SPDX-License-Identifier: MIT
/* --format=edges: how often each branch went to each target, in the order of their addresses. */
#include "base/text.h"
#include "output/counts.h"

#define FLUSH_SIZE (1 << 16)

struct edges_sink {
	struct sink sink;
	FILE *out;
};

struct row {
	u64 from, to, count;
};

static int by_addresses(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->from != b->from)
		return a->from < b->from ? -1 : 1;
	return (a->to > b->to) - (a->to < b->to);
}

/* Several edges can have the same addresses: those that enter a block at different places. */
static int print(struct row *rows, size_t nr, int fd, struct error *err)
{
	struct text text = { 0 };
	int ret = 0;

	qsort(rows, nr, sizeof(*rows), by_addresses);
	for (size_t i = 0; i < nr && !ret; i++) {
		if (i + 1 < nr && !by_addresses(&rows[i], &rows[i + 1])) {
			rows[i + 1].count += rows[i].count;
			continue;
		}
		text_hex(&text, rows[i].from, 0);
		text_char(&text, ' ');
		text_hex(&text, rows[i].to, 0);
		text_char(&text, ' ');
		text_decimal(&text, rows[i].count, 0);
		text_char(&text, '\n');
		if (text.nr >= FLUSH_SIZE || i + 1 == nr)
			ret = text_write(&text, fd, err);
	}
	text_free(&text);
	return ret;
}

static int finish(struct sink *sink, const struct totals *totals, struct error *err)
{
	struct row *rows = calloc(totals->nr_edges + 1, sizeof(*rows));
	size_t nr = 0;
	int ret;

	if (!rows)
		return no_memory(err);
	for (u32 i = 0; i < totals->nr_edges; i++) {
		const struct pt_edge *edge = &totals->edges[i];

		if (edge->flags & PT_BRANCH && totals->counts[i])
			rows[nr++] = (struct row){ edge->from.offset, edge->to.offset,
						   totals->counts[i] };
	}
	ret = print(rows, nr, fileno(container_of(sink, struct edges_sink, sink)->out), err);
	free(rows);
	return ret;
}

static void release(struct sink *sink)
{
	free(sink);
}

int edges_sink_new(FILE *out, struct sink **sink, struct error *err)
{
	struct edges_sink *edges = malloc(sizeof(*edges));

	if (!edges)
		return no_memory(err);
	*edges = (struct edges_sink){
		.sink = { .wants = { .edges = PT_BRANCH, .counts = true },
			  .finish = finish,
			  .free = release },
		.out = out,
	};
	*sink = &edges->sink;
	return 0;
}
