// SPDX-License-Identifier: MIT
/* The values of --format. */
#include "cmd/decode_command.h"

#define TEXT (1 << SCOPE_TEXT)
#define SELECTION (1 << SCOPE_SELECTION)
#define SHARD (1 << SCOPE_SHARD)

static int create_script(const struct command *command, const struct recording *recording,
			 FILE *out, struct sink **sink, struct error *err)
{
	return script_sink_new(&command->script, recording, command->decode.threads, out, sink,
			       err);
}

const struct format formats[] = {
	{ "script", "the text of perf script", TEXT | SELECTION | SHARD, .create = create_script },
	{},
};
