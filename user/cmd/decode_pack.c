// SPDX-License-Identifier: MIT
/* --pack and --extract. */
#include <inttypes.h>
#include <unistd.h>

#include "capture/output.h"
#include "cmd/decode_command.h"
#include "cmd/messages.h"
#include "decode/pack.h"
#include "image/extract.h"

static int pack_into(struct command *command, struct recording *recording, struct output *output,
		     struct error *err)
{
	struct packed packed;
	int ret;

	if (output->pipe)
		return failure(err, EINVAL, "--pack needs a regular file, and %s is not one",
			       output->path);
	ret = pack(recording, &command->decode, output->fd, output->path, &packed, err);
	ret = ret ?: output_publish(output, err);
	if (ret)
		return ret;
	output_confirm(output);
	report_notices(recording->notices);
	say("wrote %s: %s, of which %s is embedded code and symbols", output->path,
	    format_size(packed.size).text, format_size(packed.embedded).text);
	recording->notices->damaged |= packed.incomplete;
	return 0;
}

static int pack_file(struct command *command, struct recording *recording, struct error *err)
{
	struct output output;
	struct error later;
	int ret = output_open(&output, command->pack, err);

	ret = ret ?: pack_into(command, recording, &output, err);
	return output_close(&output, false, ret ? &later : err) ?: ret;
}

static int extract_files(const struct command *command, struct recording *recording,
			 struct error *err)
{
	const char *dir = command->extract;
	struct extracted done;
	int ret = extract(recording->images, dir, &done, err);

	report_notices(recording->notices);
	if (!ret)
		say("%" PRIu64 " files are in %s; give perf --symfs %s%s%s%s", done.files, dir, dir,
		    done.kernel ? " --kallsyms " : "", done.kernel ? dir : "",
		    done.kernel ? "/kallsyms" : "");
	return ret;
}

static const char *conflicting_option(const struct command *command)
{
	if (command->pack && command->extract)
		return "extract";
	if (command->input.raw)
		return "raw";
	if (command->output)
		return "output";
	if (command->used[SCOPE_EVENTS] || command->script.itrace.log)
		return "itrace";
	if (command->format != formats)
		return "format";
	return command->used[SCOPE_TEXT]	      ?:
		       command->used[SCOPE_SELECTION] ?:
							command->used[SCOPE_SHARD];
}

int repackage(struct command *command)
{
	const char *conflict = conflicting_option(command);
	struct recording *recording;
	struct error err;
	int ret, status;

	if (conflict) {
		say("--%s does not apply to --%s", conflict, command->pack ? "pack" : "extract");
		return STATUS_USAGE;
	}
	/* What is packed must serve every way of decoding. */
	command->input.whole = true;
	command->input.timeless = false;
	command->decode.quick = 0;
	ret = recording_open(&command->input, &recording, &err);
	if (!ret)
		ret = command->pack ? pack_file(command, recording, &err) :
				      extract_files(command, recording, &err);
	if (ret)
		say("%s", err.text);
	status = ret						? STATUS_FAILED :
		 command->strict && recording->notices->damaged ? STATUS_IMPERFECT :
								  0;
	recording_close(recording);
	return status;
}
