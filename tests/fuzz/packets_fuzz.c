// SPDX-License-Identifier: MIT
/*
 * Any bytes as the trace of a made-up run's programs. The first byte picks the job, and the second
 * the CPU and the settings. Beyond not crashing, each fast path must agree with its plain one.
 */
#include <assert.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "output/dump_packets.h"
#include "output/script.h"
#include "support/flows.h"
#include "support/scans.h"
#include "support/wrap.h"

#define PROGRAM_SEED 12 /* as in packets_seeds.sh */
#define PATH_SIZE 32

static const struct {
	const char *itrace, *fields;
} jobs[] = {
	{ "e", NULL },
	{ "bxwpoIe", "+flags,+synth,+ipc" },
	{ "cre", "+callindent" },
	{ "i1ie", "+insn,+flags" },
	{ "i100nsgle", "+ipc" },
	{ "ed+e", NULL },
	{ "bd", NULL },
	{ "qibxe", "+flags" },
	{ "qqi", NULL },
	{ "Zi7ibe", NULL },
	{ "Abe", "+ipc" },
};

static const u8 models[] = { 255, 61, 94, 92, 85 };

static struct run run;
static struct wrap_code code[RUN_PROGRAMS];
static char paths[RUN_PROGRAMS + 1][PATH_SIZE];
static int recording_fd;
static FILE *nowhere;

static int scratch_file(char *path)
{
	int fd = memfd_create("packets", 0);

	assert(fd >= 0);
	snprintf(path, PATH_SIZE, "/proc/self/fd/%d", fd);
	return fd;
}

static void write_elf(int fd, const byte_array *text)
{
	const struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
	} head = {
		{ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			       EV_CURRENT },
		  .e_type = ET_DYN,
		  .e_machine = EM_X86_64,
		  .e_version = EV_CURRENT,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_ehsize = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1 },
		{ PT_LOAD, PF_R | PF_X, WRAP_PAGE, WRAP_PAGE, 0, text->nr, text->nr, WRAP_PAGE },
	};

	if (write(fd, &head, sizeof(head)) < 0 || pwrite(fd, text->at, text->nr, WRAP_PAGE) < 0)
		abort();
}

int LLVMFuzzerInitialize(int *argc __maybe_unused, char ***argv __maybe_unused)
{
	run = run_make((struct run_options){ .seed = PROGRAM_SEED, .length = 1 });
	for (int i = 0; i < RUN_PROGRAMS; i++) {
		write_elf(scratch_file(paths[i]), &run.programs[i].code);
		code[i] = (struct wrap_code){ paths[i], run.programs[i].address };
	}
	recording_fd = scratch_file(paths[RUN_PROGRAMS]);
	nowhere = fopen("/dev/null", "w");
	return 0;
}

static void compare_paths(struct pt_cpu cpu, u8 choice, struct bytes trace)
{
	struct pt_config config = { cpu, run_settings(&run), 101, TRACER_DENOMINATOR,
				    TRACER_BASE_RATIO };
	struct flow_options options = { .periods = 1 + choice % 2,
					.timed = choice & 2,
					.edges = choice & 4 ? UINT16_MAX : PT_CALL,
					.cpu = cpu };
	struct flow plain = flow_decode(&run, trace.data, trace.size, options), fast;

	options.memo = 64 << 10;
	fast = flow_decode(&run, trace.data, trace.size, options);
	assert(!flows_differ(&plain, &fast));
	assert(scan_paths_agree(&config, trace.data, trace.size));
	assert(hops_check(&run, trace.data, trace.size, options).agree);
	flow_free(&plain);
	flow_free(&fast);
}

static FILE *open_log(void *context __maybe_unused, struct error *err __maybe_unused)
{
	return nowhere;
}

static void decode_recording(const char *itrace, const char *fields)
{
	struct recording_options input = { .path = paths[RUN_PROGRAMS] };
	struct decode_options decode = { .threads = 1, .max_loops = PT_DEFAULT_MAX_LOOPS };
	struct script_options script = {};
	struct recording *recording;
	struct totals totals = {};
	struct sink *sink;
	struct error err;

	script_defaults(&script);
	if (itrace_parse(&script.itrace, itrace, &err) ||
	    (fields && fields_parse(&script.fields, fields, &err)))
		abort();
	input.timeless = script.itrace.timeless;
	decode.quick = script.itrace.quick;
	decode.log = (struct log_options){ .open = script.itrace.log ? open_log : NULL,
					   .errors_only = script.itrace.log_errors_only,
					   .size = 1024 };
	if (recording_open(&input, &recording, &err) ||
	    script_sink_new(&script, recording, decode.threads, nowhere, &sink, &err) ||
	    decode_run(recording, &decode, sink, &totals, &err)) {
		fprintf(stderr, "%s\n", err.text);
		abort();
	}
	sink->free(sink);
	totals_free(&totals);
	recording_close(recording);
	script_options_free(&script);
}

static void list_packets(struct bytes trace)
{
	struct packet_dump dump = { .fd = fileno(nowhere) };
	struct error err;

	if (dump_packets(&dump, trace.data, trace.size, &err))
		abort();
	packet_dump_free(&dump);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char cpu[16];
	struct wrap_options options = { .numerator = run.tracer.numerator,
					.cpu = cpu,
					.filter = "",
					.pebs = true,
					.code = code,
					.nr_code = RUN_PROGRAMS };
	struct bytes trace = bytes_from((struct bytes){ data, size }, 2);
	size_t job;
	u8 model;

	if (!trace.size)
		return 0;
	job = data[0] % 16;
	model = models[data[1] % 8 % ARRAY_SIZE(models)];
	if (job == ARRAY_SIZE(jobs)) {
		list_packets(trace);
	} else if (job > ARRAY_SIZE(jobs)) {
		compare_paths((struct pt_cpu){ 6, model, 0 }, data[0] / 16, trace);
	} else {
		snprintf(cpu, sizeof(cpu), "6,%u,0", model);
		options.config = PT_CONFIG_PT | PT_CONFIG_PTW | PT_CONFIG_PWR_EVT | PT_CONFIG_MTC |
				 (data[1] & 0x08 ? 0 : PT_CONFIG_TSC) |
				 (data[1] & 0x10 ? PT_CONFIG_CYC : 0) |
				 (data[1] & 0x20 ? PT_CONFIG_EVENT : 0) |
				 (data[1] >= 0xc0 ? 0 : PT_CONFIG_BRANCH);
		if (ftruncate(recording_fd, 0) || lseek(recording_fd, 0, SEEK_SET))
			abort();
		wrap_trace(recording_fd, &options, trace);
		decode_recording(jobs[job].itrace, jobs[job].fields);
	}
	return 0;
}
