// SPDX-License-Identifier: MIT
/*
 * Shows what the decoder is given, without decoding:
 *
 *	probe_tool streams FILE		each piece of trace, and the number of records
 *	probe_tool names ELF		"OFFSET SYMBOL+OFFSET" for the offsets on standard input
 *	probe_tool lines ELF		their source lines, inlines included
 */
#include <inttypes.h>
#include <stdio.h>

#include "decode/recording.h"

#define MAX_LINES 32

static int show_streams(struct recording *recording, struct error *err)
{
	int ret = 0;

	while (!ret && !recording->ended)
		ret = recording_read(recording, err);
	for (size_t i = 0; i < recording->streams.nr; i++) {
		const struct stream *stream = recording->streams.at[i];

		for (size_t j = 0; j < stream->pieces.nr; j++)
			printf("cpu %d tid %d: %zu bytes%s\n", stream->cpu, stream->tid,
			       stream->pieces.at[j].size,
			       stream->pieces.at[j].continues ? ", continued" : "");
	}
	printf("%zu records\n", recording->sideband.nr);
	return ret;
}

static void show_places(struct recording *recording, bool names)
{
	const struct view *view =
		recording_task_view(recording, recording_task(recording, -1, 0), 0, NULL);
	struct source_line lines[MAX_LINES];
	char text[32];

	while (fgets(text, sizeof(text), stdin)) {
		struct place place = place_of(view_locate(view, strtoull(text, NULL, 16)));
		size_t nr = names ? 0 : place_source(&place, lines, MAX_LINES);

		if (names && place.symbol)
			printf("%" PRIx64 " %s+0x%" PRIx64 "\n", place.address, place_name(&place),
			       place.offset);
		else if (names)
			printf("%" PRIx64 " [unknown]\n", place.address);
		else if (!nr)
			printf("??\n??:0\n");
		for (size_t i = 0; i < nr; i++)
			printf("%s\n%s:%u\n", lines[i].function ?: "??", lines[i].path,
			       lines[i].line);
	}
}

int main(int argc, char **argv)
{
	const struct raw_source source = { RAW_IMAGE, argv[argc - 1], 0 };
	struct recording_options options = { .path = argv[argc - 1],
					     .sources = &source,
					     .nr_sources = 1 };
	struct recording *recording;
	struct error err;
	int ret;

	if (argc != 3)
		return 2;
	options.raw = strcmp(argv[1], "streams") != 0;
	ret = recording_open(&options, &recording, &err);
	if (!ret && options.raw)
		show_places(recording, !strcmp(argv[1], "names"));
	else if (!ret)
		ret = show_streams(recording, &err);
	if (ret)
		fprintf(stderr, "%s\n", err.text);
	for (size_t i = 0; recording && i < recording->notices->lines.nr; i++)
		fprintf(stderr, "%s\n", recording->notices->lines.at[i]);
	recording_close(recording);
	return !!ret;
}
