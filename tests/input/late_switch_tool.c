// SPDX-License-Identifier: MIT
/*
 * Writes a pipe in which thread 100 and then thread 102 each run one instruction. The switch to 102
 * comes after a pause, when the reader already has the trace, as it can in a real round.
 */
#include <unistd.h>

#include "support/encode.h"
#include "support/sketch.h"

#define CODE 0x400000
#define PAUSE_US 300000

static void put_run(byte_array *trace, u64 tsc)
{
	put_tsc(trace, tsc);
	put_mode_exec(trace, 64, false);
	put_ip(trace, HEADER_PGE, 3, CODE);
	put_ip(trace, HEADER_PGD, 0, 0);
}

int main(void)
{
	struct sketch *sketch =
		sketch_start((struct sketch_options){ .fd = STDOUT_FILENO, .pipe = true });
	byte_array trace = {};

	sketch_embed(sketch, (struct embed_origin){ .kind = EMBEDDED_FILE, .path = "/none" },
		     "\x0f\x05", 2);
	sketch_mmap(sketch, CODE, 2, 0, "/none", NULL);
	sketch->now.time = 1000;
	sketch_switch(sketch, 100, 100);
	sketch->now.time = 5000;
	sketch_switch(sketch, 100, 101);
	sketch->now.time = 6000;
	sketch_comm(sketch, "other", false);
	sketch_round(sketch);

	put_psb(&trace);
	put_tsc(&trace, 2000);
	put_extended(&trace, HEADER_PSBEND, 0, 0);
	put_run(&trace, 3000);
	put_run(&trace, 9000);
	sketch->now.time = 10000;
	sketch_trace(sketch, 0, trace.at, trace.nr);
	sketch_round(sketch);
	usleep(PAUSE_US);

	sketch->now.time = 8000;
	sketch_switch(sketch, 100, 102);
	sketch_free(sketch);
	free(trace.at);
	return 0;
}
