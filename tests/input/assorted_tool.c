// SPDX-License-Identifier: MIT
/* Usage: assorted_tool DIRECTORY. Writes small recordings with every kind of record, to fuzz from.
 */
#include <fcntl.h>
#include <zstd.h>

#include "image/search.h"
#include "support/encode.h"
#include "support/sketch.h"

#define MODULE 0xffffffffc0000000
#define USER 0x400000

static void add_code(struct sketch *sketch)
{
	static const char names[] = "ffffffff81000000 T _text\nffffffff81000002 T __switch_to\n";
	const u64 dump[] = {
		1ULL << 32 | 0x4a695444, 40, 0, 0, 0, 64ULL << 32, 5, 0, USER, USER, 4, 1, 'f'
	};
	const u64 clock[] = { 1, 2 };

	sketch_embed(sketch, (struct embed_origin){ .kind = EMBEDDED_FILE, .path = "/a" }, "code",
		     4);
	sketch_embed(sketch, (struct embed_origin){ .kind = EMBEDDED_FILE, .path = "/jit-1.dump" },
		     dump, sizeof(dump));
	sketch_embed(sketch, (struct embed_origin){ .kind = EMBEDDED_CLOCK }, clock, sizeof(clock));
	sketch_embed(sketch, (struct embed_origin){ .kind = EMBEDDED_KALLSYMS }, names,
		     strlen(names));
	sketch_embed(
		sketch,
		(struct embed_origin){ .kind = EMBEDDED_KERNEL_TEXT, .address = SKETCH_KERNEL },
		"kernel", 6);
	sketch_embed(sketch,
		     (struct embed_origin){
			     .kind = EMBEDDED_KERNEL_TEXT, .address = MODULE, .time = 15 },
		     "module", 6);
}

static void add_compressed(struct sketch *sketch)
{
	struct {
		struct perf_event_header header;
		u8 packed[256];
	} record = { .header.type = RECORD_COMPRESSED };
	struct buffer *held = &sketch->writer.held;

	sketch->writer.holding = true;
	sketch_sample(sketch, USER);
	sketch->writer.holding = false;
	record.header.size =
		sizeof(record.header) +
		ZSTD_compress(record.packed, sizeof(record.packed), held->at, held->nr, 1);
	buffer_free(held);
	sketch_bytes(sketch, &record, record.header.size);
}

static void add_round(struct sketch *sketch, u64 round)
{
	const struct record_aux loss = {
		{ PERF_RECORD_AUX, 0, 0 }, 0, 32, PERF_AUX_FLAG_TRUNCATED
	};
	const struct bytes bytes = { (const u8 *)"ab", 2 };
	byte_array trace = {};

	sketch->now.time = 10 * round;
	sketch_task(sketch, PERF_RECORD_FORK, 100 + round, 100 + round);
	sketch_switch(sketch, 100 + round, 100 + round);
	sketch_comm(sketch, "name", true);
	sketch_mmap(sketch, USER + round, 16, 0, round & 1 ? "/a" : "//anon", NULL);
	sketch_ksymbol(sketch, MODULE, 4, "bpf_prog_a", round & 1);
	sketch_poke(sketch, SKETCH_KERNEL + round, bytes, bytes);
	sketch_record(sketch, &loss, sizeof(loss), NULL);
	put_psb(&trace);
	put_tsc(&trace, round);
	put_extended(&trace, HEADER_PSBEND, 0, 0);
	sketch_trace(sketch, round * trace.nr, trace.at, trace.nr);
	free(trace.at);
	sketch_round(sketch);
}

int main(int argc, char **argv)
{
	for (int kind = 0; argc == 2 && kind < 8; kind++) {
		int fd = open(path_printf("%s/assorted-%d", argv[1], kind).text,
			      O_WRONLY | O_CREAT | O_TRUNC, 0600);
		struct sketch *sketch = sketch_start((struct sketch_options){
			.fd = fd, .pipe = kind & 1, .kernel = true, .timeless = kind > 5 });

		add_code(sketch);
		sketch_kernel_mmap(sketch, MODULE, 16, "/m.ko");
		for (u64 round = 1; round <= 3; round++)
			add_round(sketch, round);
		if (kind & 4) {
			sketch_mmap(sketch, 0x1000, 16, 0, "/jit-1.dump", NULL);
			add_compressed(sketch);
		}
		if (kind & 2)
			sketch_round(sketch);
		sketch_task(sketch, PERF_RECORD_EXIT, 101, 101);
		sketch_finish(sketch);
		sketch_free(sketch);
	}
	return argc != 2;
}
