// SPDX-License-Identifier: MIT
/* ptcap-decode's command line. */
#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <sched.h>

#include "cmd/decode_command.h"
#include "cmd/messages.h"

#define FIRST_LONG_ONLY 256
#define MAX_SHARDS 1000000

struct choice;
typedef int take_fn(struct command *command, const struct choice *choice, char *value,
		    struct error *err);

struct choice {
	const char *name;
	char letter;
	int argument;
	enum scope scope;
	take_fn *take;
	size_t detail; /* for take(); most often the offset of a member of struct command */
};

static void *member(struct command *command, const struct choice *choice)
{
	return (char *)command + choice->detail;
}

#define TAKE(name)                                                                              \
	static int name(struct command *command __maybe_unused,                                 \
			const struct choice *choice __maybe_unused, char *value __maybe_unused, \
			struct error *err __maybe_unused)

TAKE(ignore)
{
	return 0;
}

TAKE(refuse)
{
	return failure(err, EINVAL, "only perf script has this option");
}

TAKE(turn_on)
{
	*(bool *)member(command, choice) = true;
	return 0;
}

TAKE(turn_off)
{
	*(bool *)member(command, choice) = false;
	return 0;
}

TAKE(take_string)
{
	*(const char **)member(command, choice) = value;
	return *value ? 0 : failure(err, EINVAL, "the value is empty");
}

TAKE(take_ids)
{
	return parse_id_list(value, member(command, choice), err);
}

TAKE(take_names)
{
	return name_list_add(member(command, choice), value, err);
}

TAKE(take_symbols)
{
	return selection_add_symbols(&command->script.selection, value, err);
}

TAKE(take_count)
{
	return parse_count(value, UINT64_MAX, member(command, choice), err);
}

TAKE(take_max_events)
{
	int ret = take_count(command, choice, value, err);

	return ret || command->script.max_events ? ret : failure(err, EINVAL, "give 1 or more");
}

TAKE(take_threads)
{
	u64 threads;
	int ret = parse_count(value, MAX_THREADS, &threads, err);

	if (!ret)
		command->decode.threads = (int)threads;
	return ret;
}

TAKE(take_sort)
{
	return sort_order_parse(value, member(command, choice), NULL, err);
}

TAKE(take_duration)
{
	return parse_duration(value, 1, member(command, choice), err);
}

TAKE(take_quantum)
{
	int ret = take_duration(command, choice, value, err);

	return ret || command->stacks.time_quantum ? ret : failure(err, EINVAL, "give 1ns or more");
}

TAKE(take_samples)
{
	return parse_count(value, REPORT_MAX_SAMPLES, member(command, choice), err);
}

TAKE(take_weight)
{
	command->stacks.by_instructions = !strcmp(value, "instructions");
	if (command->stacks.by_instructions || !strcmp(value, "time"))
		return 0;
	return failure(err, EINVAL, "'%s' is neither time nor instructions", value);
}

TAKE(take_action)
{
	command->action = choice->detail;
	return 0;
}

TAKE(take_records)
{
	command->script.records |= choice->detail;
	return 0;
}

TAKE(take_setting)
{
	struct config trial;
	int ret;

	config_defaults(&trial);
	ret = config_set(&trial, value, err);
	return ret || array_push(&command->settings, value) ? ret : no_memory(err);
}

TAKE(take_format)
{
	const char *name = value ? value : "dump";

	for (command->format = formats; command->format->name; command->format++) {
		if (!strcmp(command->format->name, name))
			return 0;
	}
	return failure(err, EINVAL, "there is no format '%s'; --help lists them", name);
}

TAKE(take_itrace)
{
	return itrace_parse(&command->script.itrace, value, err);
}

TAKE(take_fields)
{
	return fields_parse(&command->script.fields, value, err);
}

static int take_preset(struct command *command, const char *itrace, const char *fields,
		       struct error *err)
{
	int ret = itrace_parse(&command->script.itrace, itrace, err);

	command->script.nanoseconds = true;
	return ret ? ret : fields_parse(&command->script.fields, fields, err);
}

TAKE(take_call_trace)
{
	command->script.pad_dso = true;
	return take_preset(command, "cewp", "-ip,-addr,-event,-period,+callindent", err);
}

TAKE(take_call_ret_trace)
{
	return take_preset(command, "crewp", "-ip,-addr,-event,-period,+callindent,+flags", err);
}

TAKE(take_insn_trace)
{
	if (value && !strcmp(value, "disasm"))
		return take_preset(command, "i0nse", "+disasm,-event,-period", err);
	if (value && *value && strcmp(value, "raw") != 0)
		return failure(err, EINVAL, "'%s' is neither raw nor disasm", value);
	return take_preset(command, "i0nse", "+insn,-event,-period", err);
}

/* Reads @count numbers with slashes between them. */
static bool read_fraction(const char *text, u64 *numbers, int count)
{
	for (int i = 0; i < count; i++) {
		char *end;

		if (!isdigit((u8)*text))
			return false;
		numbers[i] = strtoull(text, &end, !strncasecmp(text, "0x", 2) ? 16 : 10);
		if (*end != (i + 1 < count ? '/' : '\0'))
			return false;
		text = end + 1;
	}
	return true;
}

TAKE(take_shard)
{
	u64 shard[2];

	if (!read_fraction(value, shard, 2) || !shard[0] || shard[0] > shard[1] ||
	    shard[1] > MAX_SHARDS)
		return failure(err, EINVAL, "'%s' is not I/N, with I from 1 to N and N up to %d",
			       value, MAX_SHARDS);
	command->decode.shard = shard[0] - 1;
	command->decode.nr_shards = shard[1];
	return 0;
}

TAKE(take_cpu_model)
{
	u64 cpu[3] = {};

	if ((!read_fraction(value, cpu, 3) && !read_fraction(value, cpu, 2)) || !cpu[0] ||
	    cpu[0] > UINT16_MAX || cpu[1] > UINT8_MAX || cpu[2] > UINT8_MAX)
		return failure(err, EINVAL, "'%s' is not FAMILY/MODEL/STEPPING, such as 6/151/2",
			       value);
	command->input.cpu = (struct pt_cpu){ cpu[0], cpu[1], cpu[2] };
	return 0;
}

/* A name may have an @ of its own, so only a last one that a number follows counts. */
TAKE(take_source)
{
	struct raw_source source = { .type = choice->detail, .path = value };
	char *sign = source.type == RAW_PAGES ? NULL : strrchr(value, '@'), *end = NULL;

	errno = 0;
	if (sign && isxdigit((u8)sign[1]))
		source.address = strtoull(sign + 1, &end, 16);
	if (end && !*end && !errno)
		*sign = '\0';
	else if (source.type == RAW_IMAGE)
		return failure(err, EINVAL, "'%s' is not FILE@ADDRESS, with the address in hex",
			       value);
	else
		source.address = 0;
	return array_push(&command->sources, source) ? 0 : no_memory(err);
}

#define AT(name) offsetof(struct command, name)
#define SHOW(type) (1ULL << PERF_RECORD_##type)
#define NONE no_argument
#define NEEDED required_argument
#define OPTIONAL optional_argument

static const struct choice choices[] = {
	{ "input", 'i', NEEDED, SCOPE_ANY, take_string, AT(input.path) },
	{ "output", 'o', NEEDED, SCOPE_ANY, take_string, AT(output) },
	{ "format", 0, NEEDED, SCOPE_ANY, take_format, 0 },
	{ "dump-raw-trace", 'D', NONE, SCOPE_ANY, take_format, 0 },
	{ "itrace", 0, OPTIONAL, SCOPE_ANY, take_itrace, 0 },
	{ "jobs", 'j', NEEDED, SCOPE_ANY, take_threads, 0 },
	{ "shard", 0, NEEDED, SCOPE_SHARD, take_shard, 0 },
	{ "strict", 0, NONE, SCOPE_ANY, turn_on, AT(strict) },
	{ "config", 0, NEEDED, SCOPE_ANY, take_setting, 0 },
	{ "help", 'h', NONE, SCOPE_ANY, take_action, ACTION_HELP },
	{ "version", 'V', NONE, SCOPE_ANY, take_action, ACTION_VERSION },

	{ "vmcore", 0, NEEDED, SCOPE_ANY, take_string, AT(vmcore) },
	{ "raw", 0, NONE, SCOPE_ANY, turn_on, AT(input.raw) },
	{ "cpu-model", 0, NEEDED, SCOPE_ANY, take_cpu_model, 0 },
	{ "elf", 0, NEEDED, SCOPE_RAW, take_source, RAW_ELF },
	{ "image", 0, NEEDED, SCOPE_RAW, take_source, RAW_IMAGE },
	{ "pages", 0, NEEDED, SCOPE_RAW, take_source, RAW_PAGES },

	{ "symfs", 0, NEEDED, SCOPE_ANY, take_string, AT(input.images.symfs) },
	{ "kallsyms", 0, NEEDED, SCOPE_ANY, take_string, AT(input.images.kallsyms) },
	{ "vmlinux", 'k', NEEDED, SCOPE_ANY, take_string, AT(input.images.vmlinux) },
	{ "pack", 0, NEEDED, SCOPE_ANY, take_string, AT(pack) },
	{ "extract", 0, NEEDED, SCOPE_ANY, take_string, AT(extract) },
	{ "demangle", 0, NONE, SCOPE_ANY, turn_off, AT(input.images.no_demangle) },
	{ "no-demangle", 0, NONE, SCOPE_ANY, turn_on, AT(input.images.no_demangle) },

	{ "time", 0, NEEDED, SCOPE_SELECTION, take_string, AT(time) },
	{ "cpu", 'C', NEEDED, SCOPE_SELECTION, take_ids, AT(script.selection.cpus) },
	{ "pid", 0, NEEDED, SCOPE_SELECTION, take_ids, AT(script.selection.pids) },
	{ "tid", 0, NEEDED, SCOPE_SELECTION, take_ids, AT(script.selection.tids) },
	{ "comms", 'c', NEEDED, SCOPE_SELECTION, take_names, AT(script.selection.comms) },
	{ "dsos", 0, NEEDED, SCOPE_SELECTION, take_names, AT(script.selection.dsos) },
	{ "symbols", 'S', NEEDED, SCOPE_SELECTION, take_symbols, 0 },
	{ "addr-range", 0, NEEDED, SCOPE_SELECTION, take_count,
	  AT(script.selection.address_range) },

	{ "sort", 0, NEEDED, SCOPE_REPORT, take_sort, AT(stacks.sort) },
	{ "time-quantum", 0, NEEDED, SCOPE_REPORT, take_quantum, AT(stacks.time_quantum) },
	{ "samples", 0, NEEDED, SCOPE_REPORT, take_samples, AT(stacks.samples) },
	{ "min-duration", 0, NEEDED, SCOPE_TIMELINE, take_duration, AT(stacks.min_duration) },
	{ "weight", 0, NEEDED, SCOPE_FLAMES, take_weight, 0 },

	{ "fields", 'F', NEEDED, SCOPE_TEXT, take_fields, 0 },
	{ "no-itrace", 0, NONE, SCOPE_TEXT, turn_on, AT(script.itrace.off) },
	{ "call-trace", 0, NONE, SCOPE_TEXT, take_call_trace, 0 },
	{ "call-ret-trace", 0, NONE, SCOPE_TEXT, take_call_ret_trace, 0 },
	{ "insn-trace", 0, OPTIONAL, SCOPE_TEXT, take_insn_trace, 0 },
	{ "xed", 0, NONE, SCOPE_TEXT, turn_on, AT(script.disassemble) },
	{ "graph-function", 0, NEEDED, SCOPE_TEXT, take_names, AT(script.graph_functions) },
	{ "max-events", 0, NEEDED, SCOPE_TEXT, take_max_events, AT(script.max_events) },
	{ "max-stack", 0, NEEDED, SCOPE_TEXT, take_count, AT(script.max_stack) },
	{ "max-blocks", 0, NEEDED, SCOPE_TEXT, take_count, AT(script.max_blocks) },
	{ "stop-bt", 0, NEEDED, SCOPE_TEXT, take_names, AT(script.chain_stops) },
	{ "hide-call-graph", 'G', NONE, SCOPE_TEXT, turn_on, AT(script.hide_chains) },
	{ "switch-on", 0, NEEDED, SCOPE_TEXT, take_string, AT(script.switch_on) },
	{ "switch-off", 0, NEEDED, SCOPE_TEXT, take_string, AT(script.switch_off) },
	{ "show-on-off-events", 0, NONE, SCOPE_TEXT, turn_on, AT(script.show_switching) },
	{ "ns", 0, NONE, SCOPE_TEXT, turn_on, AT(script.nanoseconds) },
	{ "reltime", 0, NONE, SCOPE_TEXT, turn_on, AT(script.reltime) },
	{ "deltatime", 0, NONE, SCOPE_TEXT, turn_on, AT(script.deltatime) },
	{ "Latency", 'L', NONE, SCOPE_TEXT, turn_on, AT(script.latency) },
	{ "inline", 0, NONE, SCOPE_TEXT, turn_on, AT(script.inlines) },
	{ "no-inline", 0, NONE, SCOPE_TEXT, turn_off, AT(script.inlines) },
	{ "full-source-path", 0, NONE, SCOPE_TEXT, turn_on, AT(script.full_source_path) },
	{ "show-kernel-path", 0, NONE, SCOPE_TEXT, turn_on, AT(script.kernel_path) },
	{ "header", 0, NONE, SCOPE_TEXT, turn_on, AT(header) },
	{ "header-only", 0, NONE, SCOPE_TEXT, turn_on, AT(header_only) },
	{ "show-info", 'I', NONE, SCOPE_TEXT, turn_on, AT(more_header) },
	{ "show-task-events", 0, NONE, SCOPE_TEXT, take_records,
	  SHOW(COMM) | SHOW(FORK) | SHOW(EXIT) },
	{ "show-mmap-events", 0, NONE, SCOPE_TEXT, take_records, SHOW(MMAP) | SHOW(MMAP2) },
	{ "show-switch-events", 0, NONE, SCOPE_TEXT, take_records,
	  SHOW(SWITCH) | SHOW(SWITCH_CPU_WIDE) },
	{ "show-namespace-events", 0, NONE, SCOPE_TEXT, take_records, SHOW(NAMESPACES) },
	{ "show-cgroup-events", 0, NONE, SCOPE_TEXT, take_records, SHOW(CGROUP) },
	{ "show-lost-events", 0, NONE, SCOPE_TEXT, take_records, SHOW(LOST) },
	{ "show-bpf-events", 0, NONE, SCOPE_TEXT, take_records, SHOW(KSYMBOL) | SHOW(BPF_EVENT) },
	{ "show-text-poke-events", 0, NONE, SCOPE_TEXT, take_records,
	  SHOW(KSYMBOL) | SHOW(TEXT_POKE) },

	/* These change nothing in what perf script prints for a trace. */
	{ "force", 'f', NONE, SCOPE_ANY, ignore, 0 },
	{ "all-cpus", 'a', NONE, SCOPE_ANY, ignore, 0 },
	{ "verbose", 'v', NONE, SCOPE_ANY, ignore, 0 },

	{ "script", 's', NEEDED, SCOPE_ANY, refuse, 0 },
	{ "dlfilter", 0, NEEDED, SCOPE_ANY, refuse, 0 },
	{ "per-event-dump", 0, NONE, SCOPE_ANY, refuse, 0 },
	{ "show-round-events", 0, NONE, SCOPE_ANY, refuse, 0 },
	{ "guest-code", 0, NONE, SCOPE_ANY, refuse, 0 },
	{ "guestkallsyms", 0, NEEDED, SCOPE_ANY, refuse, 0 },
};

struct getopt_tables {
	struct option names[ARRAY_SIZE(choices) + 1];
	char letters[2 * ARRAY_SIZE(choices) + 2];
};

static int key_of(const struct choice *choice)
{
	return choice->letter ? choice->letter : FIRST_LONG_ONLY + (int)(choice - choices);
}

static void fill_tables(struct getopt_tables *tables)
{
	char *letter = tables->letters;

	*letter++ = ':';
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		const struct choice *choice = &choices[i];

		tables->names[i] =
			(struct option){ choice->name, choice->argument, NULL, key_of(choice) };
		if (choice->letter)
			*letter++ = choice->letter;
		if (choice->letter && choice->argument)
			*letter++ = ':';
	}
}

static const struct choice *find_choice(int key)
{
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		if (key_of(&choices[i]) == key)
			return &choices[i];
	}
	return NULL;
}

static int take_option(struct command *command, int key, const char *word, struct error *err)
{
	const struct choice *choice = find_choice(key == ':' || key == '?' ? optopt : key);
	struct error cause;

	if (!choice && optopt)
		return failure(err, EINVAL, "unknown option '-%c'; try --help", optopt);
	if (!choice)
		return failure(err, EINVAL, "unknown or ambiguous option '%s'; try --help", word);
	if (key == ':' || key == '?')
		return failure(err, EINVAL, "--%s %s value", choice->name,
			       key == ':' ? "needs a" : "takes no");
	command->used[choice->scope] = choice->name;
	if (choice->take(command, choice, optarg, &cause))
		return failure(err, EINVAL, "--%s: %s", choice->name, cause.text);
	return 0;
}

static int available_cpus(void)
{
	cpu_set_t cpus[PERFDATA_MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(0, sizeof(cpus), cpus))
		return 1;
	return MIN(CPU_COUNT_S(sizeof(cpus), cpus), MAX_THREADS);
}

int command_parse(struct command *command, int argc, char **argv, struct error *err)
{
	struct itrace *itrace = &command->script.itrace;
	struct getopt_tables tables = {};
	int key, ret = 0;

	*command = (struct command){ .format = formats, .input.path = "trace.bin" };
	script_defaults(&command->script);
	fill_tables(&tables);
	while (!ret && (key = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1)
		ret = take_option(command, key, argv[optind - 1], err);
	if (ret || command->action != ACTION_DECODE)
		return ret;
	if (optind < argc)
		return failure(
			err, EINVAL,
			"unexpected '%s'; the input follows -i, and --itrace takes its letters after =",
			argv[optind]);
	if (itrace_shapes_events(itrace))
		command->used[SCOPE_EVENTS] = "itrace";
	if (!itrace->given && !itrace->off)
		itrace_parse(itrace, NULL, err);
	if (!command->decode.threads)
		command->decode.threads = available_cpus();
	command->decode.quick = itrace->quick;
	command->input.timeless = itrace->timeless;
	command->input.pinned = command->format->pinned || command->script.selection.addresses.nr;
	command->input.sources = command->sources.at;
	command->input.nr_sources = command->sources.nr;
	return command_check(command, err);
}

void command_free(struct command *command)
{
	script_options_free(&command->script);
	free(command->sources.at);
	free((void *)command->settings.at);
	free((void *)command->decode.ranges);
}
