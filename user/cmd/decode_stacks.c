// SPDX-License-Identifier: MIT
/* Starts the formats that follow call stacks. */
#include <inttypes.h>
#include <unistd.h>

#include "base/quote.h"
#include "cmd/decode_command.h"

static void add_option(struct buffer *text, const char *option, const char *value)
{
	if (!value)
		return;
	text_printf(text, " %s ", option);
	text_shell_word(text, value);
}

/* The options with which a suggested command finds the same trace, code and names. */
static void add_input(struct buffer *text, const struct command *command)
{
	const struct recording_options *input = &command->input;

	add_option(text, command->vmcore ? "--vmcore" : "-i", command->vmcore ?: input->path);
	add_option(text, "--symfs", input->images.symfs);
	add_option(text, "--kallsyms", input->images.kallsyms);
	add_option(text, "--vmlinux", input->images.vmlinux);
	if (input->raw)
		text_string(text, " --raw");
	if (input->cpu.family)
		text_printf(text, " --cpu-model %u/%u/%u", input->cpu.family, input->cpu.model,
			    input->cpu.stepping);
	for (size_t i = 0; i < input->nr_sources; i++) {
		static const char *const options[] = {
			[RAW_ELF] = "--elf", [RAW_IMAGE] = "--image", [RAW_PAGES] = "--pages"
		};
		const struct raw_source *source = &input->sources[i];

		add_option(text, options[source->type], source->path);
		if (source->type != RAW_PAGES)
			text_printf(text, "@%" PRIx64, source->address);
	}
}

int create_stacks(const struct command *command, const struct recording *recording, FILE *out,
		  struct sink **sink, struct error *err)
{
	const struct stack_format *format = command->format->detail;
	struct stack_options options = command->stacks;
	struct buffer input = {};
	int ret;

	if (format->binary && isatty(fileno(out)))
		return failure(err, EINVAL, "--format=%s is binary; name a file with -o",
			       command->format->name);
	if (command->decode.quick || recording->config.ctl & PT_CONFIG_NOTNT)
		return failure(
			err, EINVAL,
			"--format=%s needs every branch, which --itrace=q and notnt leave out",
			command->format->name);
	add_input(&input, command);
	options.selection = &command->script.selection;
	options.config = &command->config;
	options.path = command->vmcore ?: command->input.path;
	options.input = text_terminated(&input);
	ret = input.failed ? no_memory(err) :
			     stack_sink_new(format, &options, recording, fileno(out), sink, err);
	buffer_free(&input);
	return ret;
}
