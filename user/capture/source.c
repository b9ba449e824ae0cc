// SPDX-License-Identifier: MIT
#include "capture/source.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/status.h"
#include "capture/system.h"

#define DEFAULT_RING (4 * MIB)
#define SMALL_RING (128 * KIB)

static int choose_driver(struct source *source, const struct record_options *options,
			 struct error *err)
{
	int ret = options->driver == DRIVER_PERF ? -ENOENT : module_source_open(source, err);

	if (ret != -ENOENT || options->driver == DRIVER_PTCAP)
		return ret;
	if (options->triggers.nr)
		return failure(
			err, EOPNOTSUPP,
			"triggers need the ptcap module; load it with modprobe ptcap or insmod ptcap.ko");
	perf_source_open(source);
	return 0;
}

/* Smaller for those who may lock little memory, leaving half of that to the sideband. */
static u64 default_ring_size(u64 cpus)
{
	struct rlimit locked;
	u64 size = DEFAULT_RING;

	if (geteuid() && !getrlimit(RLIMIT_MEMLOCK, &locked))
		while (size > SMALL_RING && size * cpus > locked.rlim_cur / 2)
			size /= 2;
	return size;
}

int source_open(struct source *source, const struct record_options *options, const id_list *cpus,
		notice_fn *notice, struct error *err)
{
	u64 pmu_type;
	int ret;

	*source = (struct source){ .fd = -1,
				   .overwrite = options->ring_mode,
				   .linear = options->linear };
	if (read_number(AT_FDCWD, PT_PMU_DIR "/type", &pmu_type))
		return status_no_pt(err);
	source->pmu_type = pmu_type;
	ret = choose_driver(source, options, err);
	if (!ret)
		ret = terms_resolve(&options->event, &source->leaf, &source->config, err);
	if (ret)
		return ret;

	for (const struct id_range *range = cpus->at; range < cpus->at + cpus->nr; range++)
		for (u32 cpu = range->first; cpu <= range->last; cpu++)
			if (!array_push(&source->rings, (struct ring){ .cpu = cpu }))
				return no_memory(err);
	source->ring_size = options->ring_size ?: options->snapshot_size;
	source->ring_size =
		roundup(source->ring_size, CAPTURE_PAGE) ?: default_ring_size(source->rings.nr);
	return source->ops->setup(source, notice, err);
}

struct ring *source_ring(const struct source *source, u32 cpu)
{
	/* Usually all CPUs are traced, and the first guess is right. */
	for (size_t i = MIN((size_t)cpu + 1, source->rings.nr); i--;)
		if (source->rings.at[i].cpu == cpu)
			return &source->rings.at[i];
	return NULL;
}

void source_close(struct source *source)
{
	for (size_t i = 0; i < source->rings.nr; i++) {
		source->ops->unmap(&source->rings.at[i]);
		free(source->rings.at[i].gaps.at);
		buffer_free(&source->rings.at[i].lead_in);
	}
	free(source->rings.at);
	if (source_is_module(source))
		close(source->fd);
	*source = (struct source){ .fd = -1 };
}
