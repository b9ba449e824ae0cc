/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The contract between ptcap.ko and user space.
 *
 * A session is an open file of /dev/ptcap. It owns one ring on each of its
 * CPUs. A CPU writes to its ring while the session is running and a gate, a
 * perf event that names the session, is scheduled on that CPU:
 *
 *	CAPS, SETUP, ADD_CPU..., mmap..., perf_event_open..., START, STOP, close
 *
 * Reserved fields must be zero. An ioctl's number holds the size of its
 * argument, so one of another size is ENOTTY.
 */
#ifndef _UAPI_PTCAP_H
#define _UAPI_PTCAP_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define PTCAP_DEVICE "/dev/ptcap"
#define PTCAP_ABI_VERSION 1

/* ---- Capabilities ---- */

/* One region per table (Broadwell): no stream mode, power-of-two rings only. */
#define PTCAP_CAP_SINGLE_REGION (1U << 0)
/* The CPUs differ; cpuid_14 holds what all of them can do. */
#define PTCAP_CAP_HYBRID (1U << 1)
/* The opener had CAP_PERFMON: gates may be CPU-wide or trace the kernel. */
#define PTCAP_CAP_PRIVILEGED (1U << 2)

struct ptcap_caps {
	__u32 abi_version;
	__u32 flags;	     /* PTCAP_CAP_* */
	__u32 gate_pmu_type; /* perf_event_attr.type of a gate */
	__u32 family, model, stepping;
	__u32 cpuid_14[2][4]; /* [subleaf][eax, ebx, ecx, edx] */
	__u32 tsc_ctc_num;    /* CPUID 0x15 EBX, or 0 */
	__u32 tsc_ctc_den;    /* CPUID 0x15 EAX, or 0 */
	__u32 max_nonturbo_ratio;
	__u32 addr_ranges;   /* address filters that a gate can hold */
	__u64 config_mask;   /* the bits of ptcap_setup.config that may be set */
	__u64 min_ring_size; /* bytes */
	__u64 max_ring_size;
};

/* ---- Set-up ---- */

enum ptcap_mode {
	/* Unread data is never overwritten; a full ring gives a marked gap. */
	PTCAP_MODE_STREAM = 1,
	/* The newest data overwrites the oldest until STOP or a trigger. */
	PTCAP_MODE_RING = 2,
	/* The ring is filled once from its start; a gap marks that it ran out. */
	PTCAP_MODE_LINEAR = 3,
};

/*
 * Bits of ptcap_setup.config. They are those of perf's intel_pt event, so one
 * value serves here and in a perf.data attr. As in perf, branches are traced
 * unless PT is set and BRANCH is clear.
 */
#define PTCAP_CONFIG_PT (1ULL << 0)
#define PTCAP_CONFIG_CYC (1ULL << 1)
#define PTCAP_CONFIG_PWR_EVT (1ULL << 4)
#define PTCAP_CONFIG_FUP_ON_PTW (1ULL << 5)
#define PTCAP_CONFIG_MTC (1ULL << 9)
#define PTCAP_CONFIG_TSC (1ULL << 10)
#define PTCAP_CONFIG_NORETCOMP (1ULL << 11)
#define PTCAP_CONFIG_PTW (1ULL << 12)
#define PTCAP_CONFIG_BRANCH (1ULL << 13)
#define PTCAP_CONFIG_MTC_PERIOD_SHIFT 14 /* four bits each */
#define PTCAP_CONFIG_CYC_THRESH_SHIFT 19
#define PTCAP_CONFIG_PSB_PERIOD_SHIFT 24
#define PTCAP_CONFIG_EVENT (1ULL << 31)
#define PTCAP_CONFIG_NOTNT (1ULL << 55)

struct ptcap_setup {
	__u32 mode;	    /* enum ptcap_mode */
	__u32 flags;	    /* none yet */
	__u64 config;	    /* PTCAP_CONFIG_* */
	__u64 ring_size;    /* bytes for each CPU, any multiple of 4096 */
	__u64 wakeup_bytes; /* unread bytes that raise POLLIN; 0: a quarter */
	__u64 reserved[2];
};

struct ptcap_cpu {
	__u32 cpu;
	__u32 reserved;
};

/* ---- Gates ----
 *
 * Open a gate with perf_event_open(): type is ptcap_caps.gate_pmu_type, config
 * is 0 and config1 is the session's file descriptor, after SETUP. Its cpu is
 * one that was added, or -1 for all of those. exclude_user and exclude_kernel
 * choose what is traced. Everything else is perf's as usual: pid, inherit,
 * disabled, enable_on_exec, address filters (PERF_EVENT_IOC_SET_FILTER) and
 * the sideband records in the event's own buffer. A gate yields no samples and
 * has no AUX area. perf logs ITRACE_START each time it schedules one.
 */
#define PTCAP_GATE_PMU "ptcap"

/* ---- Mappings ----
 *
 * Each added CPU has three, all MAP_SHARED:
 *
 *	STATUS	one page, read-only: struct ptcap_ring_status
 *	TAIL	one page, writable: struct ptcap_ring_tail
 *	DATA	read-only, ring_size bytes or twice that. In the longer mapping
 *		the ring repeats, so that data which wraps is contiguous.
 */
#define PTCAP_MAP_STATUS 0
#define PTCAP_MAP_TAIL 1
#define PTCAP_MAP_DATA 2
#define PTCAP_MAP_CPU_SHIFT 40
#define PTCAP_MAP_KIND_SHIFT 38
#define PTCAP_MAP_OFFSET(cpu, kind) \
	((__u64)(cpu) << PTCAP_MAP_CPU_SHIFT | (__u64)(kind) << PTCAP_MAP_KIND_SHIFT)

/* Why data is missing, or why a ring or a session stopped. */
enum ptcap_reason {
	PTCAP_REASON_NONE = 0,
	PTCAP_REASON_FULL = 1,	    /* no room in the ring */
	PTCAP_REASON_TRACESTOP = 2, /* a "stop" address filter was reached */
	PTCAP_REASON_TRIGGER = 3,
	PTCAP_REASON_OOPS = 4, /* a kernel oops or panic */
	/* The rest are final: that CPU traces no more in this session. */
	PTCAP_REASON_OFFLINE = 5, /* the CPU was unplugged */
	PTCAP_REASON_SUSPEND = 6,
	PTCAP_REASON_REBOOT = 7,   /* or kexec */
	PTCAP_REASON_REFUSED = 8,  /* the CPU refused or cleared TraceEn: VMX */
	PTCAP_REASON_HW_ERROR = 9, /* the CPU reported an operational error */
};

/*
 * Trace is missing at pos. The packet before pos may be cut short, and the
 * data from pos on, if any comes, starts with a PSB.
 */
struct ptcap_gap {
	__u64 pos;
	__u64 tsc;    /* when the driver saw that tracing had stopped */
	__u32 reason; /* enum ptcap_reason */
	__u32 reserved;
};

#define PTCAP_GAP_SLOTS 64

/*
 * Positions count bytes; position P is at DATA[P % ring_size]. Load head with
 * acquire, then gap_count with acquire: every gap up to head is then visible.
 * A gap beyond that head belongs to the next read.
 *
 * Stream mode: [tail, head) is unread. head only grows, and lies between two
 * packets unless a gap is there. Take the gaps before moving the tail past
 * them, and none is ever overwritten unseen.
 *
 * Ring and linear modes: START sets head and gap_count to 0, and the trace
 * starts with a PSB. After STOP the data is [head - min(head, ring_size), head).
 * A ring that has wrapped starts in mid-packet, and does not count its laps.
 */
struct ptcap_ring_status {
	__u64 head;
	__u64 head_tsc;	 /* read after the data before head was written */
	__u64 gap_count; /* gap N is in gaps[N % PTCAP_GAP_SLOTS] */
	__u32 ended;	 /* a final enum ptcap_reason, or NONE */
	__u32 reserved;
	struct ptcap_gap gaps[PTCAP_GAP_SLOTS];
};

/* Stream mode: store with release once the data before it is done with. */
struct ptcap_ring_tail {
	__u64 tail;
};

/* ---- Triggers (ring and linear modes) ----
 *
 * A trigger freezes all the session's rings from within the kernel. Describe
 * its source by opening a perf event (a breakpoint, tracepoint, kprobe, uprobe
 * or software event) with disabled set. The driver makes an enabled twin with
 * the same attr, task and cpu, which lives as long as the session; the original
 * can be closed at once. inherit, enable_on_exec (which leaves the twin disabled
 * until then) and remove_on_exec carry over. Strings that the attr points to
 * must still be valid during the ioctl. A hit counts only while one of the
 * session's gates is scheduled on that CPU.
 */
enum ptcap_trigger_role {
	PTCAP_TRIGGER_HIT = 1,	  /* each event is a hit */
	PTCAP_TRIGGER_ENTRY = 2,  /* starts the thread's clock */
	PTCAP_TRIGGER_RETURN = 3, /* a hit if min_duration_ns have passed since */
};

/* At one time: a twin whose tasks have all gone makes room for another. */
#define PTCAP_MAX_TRIGGERS 4096

struct ptcap_trigger {
	__s32 perf_fd;
	__u32 role; /* enum ptcap_trigger_role */
	__u64 reserved;
};

/* Applies from the moment it is set; all zero until then. */
struct ptcap_trigger_policy {
	__u64 delay_ns;	       /* hits before this has passed are not counted */
	__u64 skip_hits;       /* so many counted hits pass before one freezes */
	__u64 min_duration_ns; /* from an ENTRY to its RETURN, paired by the stack */
	__u64 reserved;
};

/* ---- State ---- */

enum ptcap_run_state {
	PTCAP_STATE_STOPPED = 0,
	PTCAP_STATE_RUNNING = 1,
	PTCAP_STATE_FROZEN = 2, /* by the kernel; STOP, read, and START again */
	PTCAP_STATE_ENDED = 3,	/* for good; STOP and read what is there */
};

struct ptcap_state {
	__u32 state; /* enum ptcap_run_state */
	/* The latest freeze or end since START. These outlast STOP. */
	__u32 reason; /* enum ptcap_reason */
	__u32 cpu;
	__u32 tid; /* in the opener's pid namespace */
	__u64 tsc;
	__u64 duration_ns; /* of the call, for a RETURN trigger */
	/* Since the session was opened. */
	__u64 hits;
	__u64 missed_hits; /* would have frozen it, had it been running */
};

/* ---- ioctls ----
 *
 * poll() gives POLLIN while a stream has wakeup_bytes unread or is stalled at a
 * gap, and POLLPRI while the state is FROZEN or ENDED.
 */
#define PTCAP_IOC_MAGIC 0xB9

#define PTCAP_IOC_CAPS _IOR(PTCAP_IOC_MAGIC, 0x40, struct ptcap_caps)
/*
 * Once. EINVAL: a malformed field. EOPNOTSUPP: this CPU cannot do that config,
 * mode or size. ERANGE: ring_size is outside the limits. EALREADY: done before.
 */
#define PTCAP_IOC_SETUP _IOW(PTCAP_IOC_MAGIC, 0x41, struct ptcap_setup)
/*
 * Allocates the CPU's ring and claims its PT unit, before the first START.
 * EBUSY: perf or another driver has PT. EADDRINUSE: another session has this
 * CPU. EEXIST: this one has. ENODEV: the CPU is offline.
 * ECONNREFUSED: the CPU refuses TraceEn, as some do under VMX.
 * EOPNOTSUPP: it came online after the module, and can do less than the caps.
 * EDQUOT: over RLIMIT_MEMLOCK. ENOMEM. EBADFD: out of order. ESHUTDOWN: the
 * machine is suspending or rebooting.
 */
#define PTCAP_IOC_ADD_CPU _IOW(PTCAP_IOC_MAGIC, 0x42, struct ptcap_cpu)
/*
 * Starts, or re-arms after STOP. EBADFD: no CPU yet, or not STOPPED. ESHUTDOWN:
 * ENDED. The argument of START, STOP and FLUSH is 0.
 */
#define PTCAP_IOC_START _IO(PTCAP_IOC_MAGIC, 0x43)
/* Stops, or freezes, in any state. On return every head is final. */
#define PTCAP_IOC_STOP _IO(PTCAP_IOC_MAGIC, 0x44)
/*
 * Brings every head up to date, and resumes streams that have room again. In
 * ring mode, each CPU's next output begins with a PSB.
 */
#define PTCAP_IOC_FLUSH _IO(PTCAP_IOC_MAGIC, 0x45)
#define PTCAP_IOC_STATE _IOR(PTCAP_IOC_MAGIC, 0x46, struct ptcap_state)
/* EBADF: not a perf event. EOPNOTSUPP: stream mode, or another kind of event. */
#define PTCAP_IOC_ADD_TRIGGER _IOW(PTCAP_IOC_MAGIC, 0x47, struct ptcap_trigger)
#define PTCAP_IOC_TRIGGER_POLICY _IOW(PTCAP_IOC_MAGIC, 0x48, struct ptcap_trigger_policy)

/* ---- Generic netlink: read-only status ---- */

#define PTCAP_GENL_NAME "ptcap"
#define PTCAP_GENL_VERSION 1

enum ptcap_genl_cmd {
	PTCAP_CMD_UNSPEC,
	PTCAP_CMD_GET_CAPS, /* replies with CAPS */
	/*
	 * A dump, one message for each ring, a session's rings together. Without
	 * CAP_PERFMON it holds only the caller's own user's sessions.
	 */
	PTCAP_CMD_GET_RINGS,
};

enum ptcap_genl_attr {
	PTCAP_ATTR_UNSPEC,
	PTCAP_ATTR_PAD,
	PTCAP_ATTR_CAPS,      /* struct ptcap_caps */
	PTCAP_ATTR_SESSION,   /* u64, never reused */
	PTCAP_ATTR_PID,	      /* u32, the opener; 0 if not visible to the caller */
	PTCAP_ATTR_UID,	      /* u32 */
	PTCAP_ATTR_MODE,      /* u32, enum ptcap_mode */
	PTCAP_ATTR_STATE,     /* u32, enum ptcap_run_state */
	PTCAP_ATTR_CPU,	      /* u32 */
	PTCAP_ATTR_RING_SIZE, /* u64 */
	PTCAP_ATTR_BYTES,     /* u64, the head */
	PTCAP_ATTR_GAPS,      /* u64 */
	PTCAP_ATTR_ENDED,     /* u32, enum ptcap_reason */
	__PTCAP_ATTR_COUNT,
};

#define PTCAP_ATTR_MAX (__PTCAP_ATTR_COUNT - 1)

#endif
