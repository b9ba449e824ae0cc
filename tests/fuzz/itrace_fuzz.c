// SPDX-License-Identifier: MIT
/* The option values that have a grammar: --itrace, -F and --time. */
#include <assert.h>

#include "decode/itrace.h"
#include "decode/time_spans.h"
#include "output/script_fields.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void try_itrace(const char *text)
{
	struct itrace itrace = {};
	struct error err = {};

	if (itrace_parse(&itrace, text, &err)) {
		assert(*err.text);
		return;
	}
	assert(itrace.chain_size <= ITRACE_MAX_SIZE &&
	       itrace.last_branches_size <= ITRACE_MAX_SIZE);
	assert(!itrace.chain_size == !(itrace.chains || itrace.add_chains));
	assert(!itrace_branch_mask(&itrace) == !itrace.branches);
	assert(strlen(itrace.foreign) < sizeof(itrace.foreign));
	assert(!itrace_parse(&itrace, text, &err));
}

static void try_fields(const char *text)
{
	struct error err = {};
	struct fields fields;

	fields_defaults(&fields);
	if (fields_parse(&fields, text, &err))
		assert(*err.text);
	assert(!(fields.of[CLASS_HARDWARE].shown & FIELD_TRACE));
}

static void try_times(const char *text, bool relative)
{
	struct time_span whole = { 1500000000, 987654321012 };
	time_spans spans = {};
	struct error err;
	u64 until;

	if (time_spans_parse(text, whole, relative, &spans, &err))
		spans.nr = 0;
	for (size_t i = 0; i < spans.nr; i++) {
		assert(time_spans_have(&spans, spans.at[i].first, &until));
		assert(time_spans_have(&spans, spans.at[i].last, &until));
		assert(!i || !time_spans_have(&spans, spans.at[i].first - 1, &until));
	}
	free(spans.at);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	assert(text);
	try_itrace(text);
	try_fields(text);
	try_times(text, size & 1);
	free(text);
	return 0;
}
