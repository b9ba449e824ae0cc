// SPDX-License-Identifier: MIT
/* Refuses options that do not go together. */
#include "cmd/decode_command.h"

int command_check(const struct command *command, struct error *err)
{
	const struct script_options *script = &command->script;
	const char *running = script_running_option(script);

	for (enum scope scope = SCOPE_TEXT; scope < SCOPE_RAW; scope++) {
		if (command->used[scope] && !(command->format->scopes & 1 << scope))
			return failure(err, EINVAL, "--%s does not apply to --format=%s",
				       command->used[scope], command->format->name);
	}
	if (command->used[SCOPE_EVENTS] && !(command->format->scopes & 1 << SCOPE_EVENTS))
		return failure(err, EINVAL, "--format=%s lists no events; of --itrace it takes %s",
			       command->format->name, command->format->run ? "e" : "d, e, q and Z");
	if (command->format->run &&
	    (script->itrace.log || script->itrace.quick || script->itrace.timeless))
		return failure(err, EINVAL, "--format=%s does not decode; of --itrace it takes e",
			       command->format->name);
	if (command->used[SCOPE_RAW] && !command->input.raw)
		return failure(err, EINVAL, "--%s needs --raw", command->used[SCOPE_RAW]);
	if (command->vmcore && command->input.raw)
		return failure(err, EINVAL, "--vmcore and --raw exclude each other");
	if (command->input.raw && (command->header || command->header_only))
		return failure(err, EINVAL, "--header: a raw trace has none");
	if (script->reltime && script->deltatime)
		return failure(err, EINVAL, "--reltime and --deltatime exclude each other");
	if (script->selection.address_range && !script->selection.addresses.nr)
		return failure(err, EINVAL, "--addr-range needs -S with an address");
	if (script->itrace.log_to_stdout && command->format != formats)
		return failure(err, EINVAL,
			       "--itrace=d+o would mix the log into --format=%s; leave out +o",
			       command->format->name);
	if (command->decode.nr_shards > 1 && running)
		return failure(err, EINVAL,
			       "--shard: %s cannot be sliced, since it depends on earlier trace",
			       running);
	if (command->decode.nr_shards > 1 && script->itrace.log && !script->itrace.log_to_stdout)
		return failure(err, EINVAL,
			       "--shard: the slices would overwrite each other's " LOG_NAME
			       "; add +o after --itrace's d");
	return 0;
}
