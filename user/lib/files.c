// SPDX-License-Identifier: MIT
/* Decodes a file: bare packets as a buffer, and a recording as ptcap-decode does. */
#include "base/mapped.h"
#include "decode/decode.h"
#include "lib/decoder.h"
#include "lib/outcome.h"

struct results_sink {
	struct sink sink;
	struct results *results;
};

static int commit(struct sink *sink, struct batch *batch, struct error *err __maybe_unused)
{
	struct results *results = container_of(sink, struct results_sink, sink)->results;

	for (size_t i = 0; i < batch->slices.nr; i++) {
		const struct slice *slice = &batch->slices.at[i];

		if (slice->type == SLICE_EVENT)
			results_error(results, slice->event);
		else
			results_list(results, batch->edges, slice->flow->edges.at + slice->begin,
				     slice->end - slice->begin);
	}
	return 0;
}

static int finish(struct sink *sink, const struct totals *totals, struct error *err __maybe_unused)
{
	struct results *results = container_of(sink, struct results_sink, sink)->results;

	for (u32 i = 0; i < totals->nr_edges; i++) {
		if (totals->counts[i])
			results_count(results, &totals->edges[i], totals->counts[i]);
	}
	results->result.instructions = totals->instructions;
	if (totals->trace_bytes && totals->skipped_bytes >= totals->trace_bytes)
		results->status |= PTCAP_DAMAGED;
	return 0;
}

static int decode_recording(struct ptcap_decoder *decoder, const char *path,
			    struct ptcap_result *result, struct error *err)
{
	struct results_sink own = {
		.sink = { .wants = { .edges = decoder->rules.edges,
				     .events = decoder->rules.events,
				     .counts = results_are_counts(&decoder->results) },
			  .commit = commit,
			  .finish = finish },
		.results = &decoder->results,
	};
	struct recording *recording;
	struct totals totals;
	int ret, status;

	ret = recording_open(&(struct recording_options){ .path = path, .pinned = true },
			     &recording, err);
	if (ret)
		return ret;
	results_begin(own.results);
	ret = decode_run(recording, &(struct decode_options){ .threads = 1 }, &own.sink, &totals,
			 err);
	if (recording->notices->damaged)
		own.results->status |= PTCAP_DAMAGED;
	status = results_end(own.results, result);
	totals_free(&totals);
	recording_close(recording);
	return ret ?: status < 0 ? no_memory(err) : status;
}

int ptcap_decode_file(struct ptcap_decoder *decoder, const char *path, struct ptcap_result *result,
		      struct ptcap_error *error)
{
	struct bytes bytes = {};
	struct error err;
	int ret = map_path(path, &bytes, NULL);

	if (ret == -EISDIR || (bytes.size >= sizeof(u64) && load64(bytes.data) == PERFDATA_MAGIC))
		ret = outcome(decode_recording(decoder, path, result, &err), &err, error);
	else if (ret)
		outcome(failure(&err, -ret, "cannot read %s: %s", path, strerror(-ret)), &err,
			error);
	else
		ret = ptcap_decode(decoder, bytes.data, bytes.size, result, error);
	unmap(&bytes);
	return ret;
}
