// SPDX-License-Identifier: MIT
/*
 * run_tool SEED LENGTH
 *
 * Makes up a run. Writes its packets to trace.pt and its programs to code0 and so on. Prints the
 * PT settings and the crystal's numerator, then a line for each program: its bits and its address.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "support/run.h"

static void save(const char *path, const byte_array *bytes)
{
	FILE *file = fopen(path, "w");

	if (!file || fwrite(bytes->at, 1, bytes->nr, file) != bytes->nr || fclose(file))
		err(1, "%s", path);
}

int main(int argc, char **argv)
{
	struct run run;

	if (argc != 3)
		errx(2, "usage: run_tool SEED LENGTH");
	run = run_make((struct run_options){ .for_perf = true,
					     .seed = strtoul(argv[1], NULL, 0),
					     .length = strtoul(argv[2], NULL, 0) });
	save("trace.pt", &run.tracer.bytes);
	printf("%#" PRIx64 " %u\n", run_settings(&run), run.tracer.numerator);
	for (int i = 0; i < RUN_PROGRAMS; i++) {
		char path[] = { 'c', 'o', 'd', 'e', '0' + i, 0 };

		save(path, &run.programs[i].code);
		printf("%d %" PRIx64 "\n", run.programs[i].bits, run.programs[i].address);
	}
	run_free(&run);
	return 0;
}
