// SPDX-License-Identifier: MIT
/* Rings from ptcap.ko. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/source.h"
#include "uapi/ptcap.h"

const char *module_cause(u32 reason)
{
	static const char *const causes[] = {
		[PTCAP_REASON_TRACESTOP] = "a stop filter was reached",
		[PTCAP_REASON_TRIGGER] = "a trigger fired",
		[PTCAP_REASON_OOPS] = "the kernel had an oops",
		[PTCAP_REASON_OFFLINE] = "the CPU went offline",
		[PTCAP_REASON_SUSPEND] = "the machine was suspended",
		[PTCAP_REASON_REBOOT] = "the machine is going down",
		[PTCAP_REASON_REFUSED] =
			"the CPU refuses to trace while virtualization is on; stop the virtual machines or unload kvm_intel",
		[PTCAP_REASON_HW_ERROR] = "the CPU reported an error in its trace output",
	};

	return reason < ARRAY_SIZE(causes) ? causes[reason] : "the module stopped it";
}

static struct ptcap_caps capabilities(const struct source *source)
{
	struct ptcap_caps caps = {};

	ioctl(source->fd, PTCAP_IOC_CAPS, &caps);
	return caps;
}

static void *map(const struct source *source, u32 cpu, int kind, u64 size, int prot)
{
	void *at =
		mmap(NULL, size, prot, MAP_SHARED, source->fd, (off_t)PTCAP_MAP_OFFSET(cpu, kind));

	return at == MAP_FAILED ? NULL : at;
}

static int add_failure(const struct source *source, u32 cpu, struct error *err)
{
	switch (errno) {
	case EBUSY:
		return failure(
			err, EBUSY,
			"Intel PT on CPU %u is in use by perf or another driver; end that recording first",
			cpu);
	case EADDRINUSE:
		return failure(
			err, EBUSY,
			"another ptcap session has CPU %u; end it (see ptcap --status), or choose other CPUs with -C",
			cpu);
	case ECONNREFUSED:
		return failure(err, EBUSY, "cannot trace CPU %u: %s", cpu,
			       module_cause(PTCAP_REASON_REFUSED));
	case EOPNOTSUPP:
		return failure(
			err, EOPNOTSUPP,
			"CPU %u came online late and can trace less than the others; reload the module",
			cpu);
	case EDQUOT:
	case ENOMEM:
		return sideband_map_failure(source->ring_size, err);
	default:
		return failure(err, errno, "the ptcap module refused CPU %u: %m", cpu);
	}
}

static int add_ring(struct source *source, struct ring *ring, struct error *err)
{
	if (ioctl(source->fd, PTCAP_IOC_ADD_CPU, &(struct ptcap_cpu){ .cpu = ring->cpu }))
		return add_failure(source, ring->cpu, err);
	ring->size = source->ring_size;
	ring->status = map(source, ring->cpu, PTCAP_MAP_STATUS, CAPTURE_PAGE, PROT_READ);
	ring->control =
		map(source, ring->cpu, PTCAP_MAP_TAIL, CAPTURE_PAGE, PROT_READ | PROT_WRITE);
	ring->data = map(source, ring->cpu, PTCAP_MAP_DATA, ring->size, PROT_READ);
	if (!ring->status || !ring->control || !ring->data)
		return failure(err, errno, "cannot map the ring of CPU %u: %m", ring->cpu);
	return 0;
}

static int setup(struct source *source, notice_fn *notice __maybe_unused, struct error *err)
{
	struct ptcap_caps caps = capabilities(source);
	struct ptcap_setup request = {
		.mode = source->overwrite ? PTCAP_MODE_RING : PTCAP_MODE_STREAM,
		.config = source->config,
		.ring_size = MAX(source->ring_size, caps.min_ring_size),
	};
	int ret = 0;

	if (source->linear)
		request.mode = PTCAP_MODE_LINEAR;
	source->ring_size = request.ring_size;
	if (request.ring_size > caps.max_ring_size)
		return failure(err, ERANGE, "-m: a ring can hold at most %s on this CPU",
			       format_size(caps.max_ring_size).text);
	if (ioctl(source->fd, PTCAP_IOC_SETUP, &request)) {
		if (errno == EOPNOTSUPP && caps.flags & PTCAP_CAP_SINGLE_REGION)
			return failure(
				err, errno,
				"this CPU writes to one region only: use -S with a power of two for -m, or --driver=perf");
		return failure(err, errno, "the ptcap module refused the configuration: %m");
	}
	for (size_t i = 0; !ret && i < source->rings.nr; i++)
		ret = add_ring(source, &source->rings.at[i], err);
	return ret;
}

static void describe(const struct source *source, struct perf_event_attr *attr)
{
	attr->type = capabilities(source).gate_pmu_type;
	attr->config = 0;
	attr->config1 = source->fd;
}

static int attach(struct source *source __maybe_unused, struct ring *ring __maybe_unused,
		  const struct sideband_ring *sideband __maybe_unused,
		  struct error *err __maybe_unused)
{
	return 0;
}

static bool poll_ring(struct source *source __maybe_unused, struct ring *ring)
{
	const struct ptcap_ring_status *status = ring->status;
	u64 gap_count;

	ring->head = __atomic_load_n(&status->head, __ATOMIC_ACQUIRE);
	gap_count = __atomic_load_n(&status->gap_count, __ATOMIC_ACQUIRE);
	for (; ring->gaps_taken < gap_count; ring->gaps_taken++) {
		const struct ptcap_gap *from = &status->gaps[ring->gaps_taken % PTCAP_GAP_SLOTS];
		struct ring_gap gap = { .position = from->pos,
					.tsc = from->tsc,
					.cause = module_cause(from->reason),
					.intended = from->reason == PTCAP_REASON_TRACESTOP };

		if (!array_push(&ring->gaps, gap))
			return false;
	}
	return true;
}

static void release(struct ring *ring)
{
	struct ptcap_ring_tail *control = ring->control;

	__atomic_store_n(&control->tail, ring->tail, __ATOMIC_RELEASE);
}

static void unmap(struct ring *ring)
{
	if (ring->data)
		munmap((void *)ring->data, ring->size);
	if (ring->status)
		munmap(ring->status, CAPTURE_PAGE);
	if (ring->control)
		munmap(ring->control, CAPTURE_PAGE);
}

int module_source_open(struct source *source, struct error *err)
{
	static const struct source_ops ops = { setup, describe, attach, poll_ring, release, unmap };
	struct ptcap_caps caps;

	source->fd = open(PTCAP_DEVICE, O_RDWR | O_CLOEXEC);
	if (source->fd < 0) {
		if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
			return failure(
				err, ENOENT,
				"the ptcap module is not loaded; run modprobe ptcap or insmod ptcap.ko");
		return failure(err, errno,
			       "cannot open " PTCAP_DEVICE
			       ": %m; run as root, or join the group that owns it");
	}
	caps = capabilities(source);
	if (caps.abi_version != PTCAP_ABI_VERSION)
		return failure(
			err, EPROTO,
			"the loaded module is from another version of ptcap; rmmod ptcap and load this one's");
	memcpy(source->leaf.regs, caps.cpuid_14, sizeof(source->leaf.regs));
	source->ops = &ops;
	return 0;
}

int module_start(struct source *source, struct error *err)
{
	if (!source_is_module(source) || !ioctl(source->fd, PTCAP_IOC_START, 0))
		return 0;
	return failure(err, errno, "cannot trace: %s",
		       errno == ESHUTDOWN ? module_state(source).cause : strerror(errno));
}

void module_stop(struct source *source)
{
	if (source_is_module(source))
		ioctl(source->fd, PTCAP_IOC_STOP, 0);
}

void module_flush(struct source *source)
{
	if (source_is_module(source))
		ioctl(source->fd, PTCAP_IOC_FLUSH, 0);
}

struct source_state module_state(const struct source *source)
{
	struct ptcap_state state = {};

	if (source_is_module(source))
		ioctl(source->fd, PTCAP_IOC_STATE, &state);
	return (struct source_state){ .frozen = state.state == PTCAP_STATE_FROZEN,
				      .ended = state.state == PTCAP_STATE_ENDED,
				      .triggered = state.reason == PTCAP_REASON_TRIGGER,
				      .at_stop_filter = state.reason == PTCAP_REASON_TRACESTOP,
				      .cause = module_cause(state.reason),
				      .tid = state.tid,
				      .tsc = state.tsc,
				      .duration = state.duration_ns,
				      .missed_triggers = state.missed_hits };
}

int module_add_trigger(struct source *source, int event, enum trigger_role role)
{
	static const u32 roles[] = { [TRIGGER_HIT] = PTCAP_TRIGGER_HIT,
				     [TRIGGER_ENTRY] = PTCAP_TRIGGER_ENTRY,
				     [TRIGGER_RETURN] = PTCAP_TRIGGER_RETURN };
	struct ptcap_trigger trigger = { .perf_fd = event, .role = roles[role] };

	return ioctl(source->fd, PTCAP_IOC_ADD_TRIGGER, &trigger) ? -errno : 0;
}

int module_trigger_policy(struct source *source, u64 delay, u64 skip, u64 min_duration,
			  struct error *err)
{
	struct ptcap_trigger_policy policy = { delay, skip, min_duration, 0 };

	if (ioctl(source->fd, PTCAP_IOC_TRIGGER_POLICY, &policy))
		return failure(err, errno, "the ptcap module refused the trigger's conditions: %m");
	return 0;
}
