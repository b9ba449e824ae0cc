// SPDX-License-Identifier: MIT
#include "decode/recording.h"

#include <unistd.h>

#include "decode/intake.h"

struct whole {
	struct recording recording;
	struct intake intake;
};

static int check_paths(const struct image_options *options, struct error *err)
{
	const char *paths[] = { options->symfs, options->kallsyms, options->vmlinux };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (paths[i] && *paths[i] && access(paths[i], R_OK))
			return failure(err, errno, "cannot read %s: %m", paths[i]);
	return 0;
}

/* A switch is recorded some way before the new task runs. With the kernel traced, that shows. */
static void find_switch(struct recording *recording)
{
	bool tracepoint = recording->switches == PT_SWITCHES_TRACEPOINT;
	struct kernel *kernel = recording->images->kernel;

	if (!recording->per_cpu || !recording->kernel_traced || recording->timeless ||
	    recording->aux_samples || !(tracepoint || recording->switches == PT_SWITCHES_CPU_WIDE))
		return;
	recording->switch_address = kernel_address(kernel, "__switch_to");
}

static int start(struct recording *recording, struct error *err)
{
	struct intake *intake = recording->intake;
	const struct recording_options *options = &intake->options;
	struct images *images;
	int ret;

	intake->input.whole = options->whole;
	ret = input_open(&intake->input, options->path, options->raw, recording->notices, err);
	ret = ret ?: check_paths(&options->images, err);
	if (ret)
		return ret;
	recording->name = intake->input.name;
	recording->images = images = images_new(&options->images, recording->notices);
	recording->timeline = images ? timeline_new(recording, options->pinned) : NULL;
	if (!recording->timeline || images->arena.failed)
		return no_memory(err);
	images->input = intake->input.directory ? options->path : NULL;
	images->recorded = intake->input.modified;
	intake->changes.timeline = recording->timeline;

	ret = options->raw ? intake_raw(intake, err) : intake_read(intake, err);
	if (ret)
		return ret;
	find_switch(recording);
	recording->timeline->spare =
		recording_task_view(recording, recording_task(recording, -1, 0), 0, NULL);
	return recording->timeline->spare && !images->arena.failed ? 0 : no_memory(err);
}

int recording_open(const struct recording_options *options, struct recording **recording,
		   struct error *err)
{
	struct whole *whole = calloc(1, sizeof(*whole));
	int ret;

	*recording = NULL;
	if (!whole)
		return no_memory(err);
	whole->recording = (struct recording){
		.file = &whole->intake.input.file,
		.config.cpu = options->cpu,
		.clock.mult = 1,
		.timeless = options->timeless,
		.kernel_start = 1ULL << 63,
		.notices = &whole->intake.notices,
		.intake = &whole->intake,
	};
	whole->intake.recording = whole->intake.streams.recording = &whole->recording;
	whole->intake.options = *options;
	ret = start(&whole->recording, err);
	if (ret)
		recording_close(&whole->recording);
	else
		*recording = &whole->recording;
	return ret;
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;
	timeline_free(recording->timeline);
	images_free(recording->images);
	intake_free(recording->intake);
	free(container_of(recording, struct whole, recording));
}

int recording_read(struct recording *recording, struct error *err)
{
	return recording->ended ? 0 : intake_read(recording->intake, err);
}
