// SPDX-License-Identifier: MIT
#include "capture/status.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/source.h"
#include "capture/status_netlink.h"
#include "capture/system.h"

#define ELSEWHERE "traces recorded elsewhere still decode here"
#define FIELD_VALUES 16

static bool file_holds(const char *path, const char *words)
{
	struct buffer content = {};
	bool found = !buffer_read(&content, AT_FDCWD, path) && strstr((char *)content.at, words);

	buffer_free(&content);
	return found;
}

static const char *why_no_pt(void)
{
	static const char cpuinfo[] = "/proc/cpuinfo";

	if (!file_holds(cpuinfo, "GenuineIntel"))
		return "its CPU is not Intel's; record on one that is (" ELSEWHERE ")";
	if (file_holds(cpuinfo, " intel_pt"))
		return "the kernel does not offer the CPU's; see dmesg for a debugger that had it at boot, and mount /sys";
	if (file_holds(cpuinfo, " hypervisor"))
		return "the hypervisor hides it; record on the host or on a bare-metal instance (" ELSEWHERE
		       ")";
	return "its CPU is older than Broadwell, or the firmware hides PT; look for Processor Trace in the firmware's settings";
}

int status_no_pt(struct error *err)
{
	return failure(err, ENODEV, "this machine has no Intel PT: %s", why_no_pt());
}

static int no_module(struct error *err)
{
	static const char lockdown[] = "/sys/kernel/security/lockdown";
	bool signed_only = file_holds("/sys/module/module/parameters/sig_enforce", "Y") ||
			   file_holds(lockdown, "[integrity]") ||
			   file_holds(lockdown, "[confidentiality]");

	return failure(
		err, ENOENT,
		"the ptcap module is not loaded%s run modprobe ptcap; until then ptcap records through the kernel's intel_pt driver",
		signed_only ?
			", and this kernel takes only signed modules (Secure Boot); enrol DKMS's key with mokutil --import /var/lib/dkms/mok.pub, reboot and" :
			";");
}

/* Asks the recorder's own parser, so that the report cannot differ from what -e takes. */
static bool term_works(const struct pt_leaf *leaf, const char *term, int value)
{
	struct record_options options = {};
	struct error err;
	u64 config;
	bool works =
		!terms_parse(path_printf("intel_pt/%s=%d/u", term, value).text, &options, &err) &&
		!terms_resolve(&options.event, leaf, &config, &err);

	free(options.event.name);
	return works;
}

static void add_terms(struct buffer *out, const struct pt_leaf *leaf)
{
	static const char *const flags[] = { "tsc", "noretcomp", "mtc",	  "cyc",
					     "ptw", "pwr_evt",	 "event", "notnt" };
	static const struct {
		const char *name, *needs;
	} fields[] = { { "mtc_period", "mtc" }, { "cyc_thresh", "cyc" }, { "psb_period", "cyc" } };

	text_string(out, "terms:");
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (term_works(leaf, flags[i], 1))
			text_printf(out, " %s", flags[i]);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!term_works(leaf, fields[i].needs, 1))
			continue;
		text_printf(out, "\n%s:", fields[i].name);
		for (int value = 0; value < FIELD_VALUES; value++)
			if (term_works(leaf, fields[i].name, value))
				text_printf(out, " %d", value);
	}
	text_printf(out, "\naddress filters: %u\n", pt_leaf_address_ranges(leaf));
}

static void add_caps(struct buffer *out, const struct ptcap_caps *caps)
{
	struct pt_leaf leaf;

	memcpy(leaf.regs, caps->cpuid_14, sizeof(leaf.regs));
	text_printf(out, "cpu: family %u, model %u, stepping %u%s\n", caps->family, caps->model,
		    caps->stepping,
		    caps->flags & PTCAP_CAP_HYBRID ? "; hybrid, so this is what all cores can do" :
						     "");
	add_terms(out, &leaf);
	text_printf(out, "ring sizes: %s to %s%s\n", format_size(caps->min_ring_size).text,
		    format_size(caps->max_ring_size).text,
		    caps->flags & PTCAP_CAP_SINGLE_REGION ? ", powers of two, for snapshots only" :
							    "");
}

static void add_session(struct buffer *out, const u64 *ring)
{
	static const char *const modes[] = { "unset", "stream", "ring", "linear" };
	static const char *const states[] = { "stopped", "running", "frozen", "ended" };

	text_printf(out, "session %" PRIu64 ": pid %" PRIu64 ", uid %" PRIu64 ", %s mode, %s\n",
		    ring[PTCAP_ATTR_SESSION], ring[PTCAP_ATTR_PID], ring[PTCAP_ATTR_UID],
		    modes[ring[PTCAP_ATTR_MODE] % ARRAY_SIZE(modes)],
		    states[ring[PTCAP_ATTR_STATE] % ARRAY_SIZE(states)]);
}

static void add_sessions(struct buffer *out, const struct module_report *report)
{
	if (!report->rings.nr)
		text_printf(out, "sessions: none%s\n", geteuid() ? " of this user's" : "");
	for (size_t i = 0; i < report->rings.nr; i++) {
		const u64 *ring = report->rings.at[i].value;

		if (!i ||
		    ring[PTCAP_ATTR_SESSION] != report->rings.at[i - 1].value[PTCAP_ATTR_SESSION])
			add_session(out, ring);
		text_printf(out, "  cpu %" PRIu64 ": ring %s, %" PRIu64 " bytes, %" PRIu64 " gaps",
			    ring[PTCAP_ATTR_CPU], format_size(ring[PTCAP_ATTR_RING_SIZE]).text,
			    ring[PTCAP_ATTR_BYTES], ring[PTCAP_ATTR_GAPS]);
		if (ring[PTCAP_ATTR_ENDED])
			text_printf(out, "; ended: %s", module_cause(ring[PTCAP_ATTR_ENDED]));
		text_char(out, '\n');
	}
}

static bool in_session(const struct module_report *report, u32 cpu)
{
	for (size_t i = 0; i < report->rings.nr; i++)
		if (report->rings.at[i].value[PTCAP_ATTR_CPU] == cpu)
			return true;
	return false;
}

/* Takes a recording's first steps on @cpu, since nothing else tells whether perf has it. */
static int try_cpu(u32 cpu, struct error *err)
{
	struct record_options options = { .driver = DRIVER_PTCAP,
					  .ring_mode = true,
					  .ring_size = 1 };
	id_list cpus = { .at = &(struct id_range){ cpu, cpu }, .nr = 1 };
	struct source source;
	int ret = source_open(&source, &options, &cpus, NULL, err);

	if (!ret) {
		struct perf_event_attr attr = sideband_attr(0, 0);

		source.ops->describe(&source, &attr);
		ret = sideband_open(&attr, DEFAULT_EVENT, getpid(), (int)cpu, err);
		if (ret >= 0)
			close(ret);
	}
	source_close(&source);
	return MIN(ret, 0);
}

static int try_free_cpus(struct buffer *out, const struct module_report *report, struct error *err)
{
	id_list cpus = {};
	int ret = online_cpus(&cpus, err);
	u64 ready = 0;

	for (size_t i = 0; !ret && i < cpus.nr; i++) {
		for (u32 cpu = cpus.at[i].first; !ret && cpu <= cpus.at[i].last; cpu++) {
			if (in_session(report, cpu))
				continue;
			ret = try_cpu(cpu, err);
			ready++;
		}
	}
	if (!ret)
		text_printf(out, "ready to trace on %" PRIu64 " of %" PRIu64 " CPUs\n", ready,
			    id_list_count(&cpus));
	free(cpus.at);
	return ret;
}

int status_report(struct buffer *out, struct error *err)
{
	struct module_report report = {};
	int ret;

	if (access(PT_PMU_DIR, F_OK))
		return status_no_pt(err);

	ret = module_query(&report, err);
	if (ret == -ENOENT) {
		struct source kernels = {};

		perf_source_open(&kernels);
		add_terms(out, &kernels.leaf);
		ret = no_module(err);
	} else if (!ret) {
		add_caps(out, &report.caps);
		add_sessions(out, &report);
		ret = try_free_cpus(out, &report, err);
	}
	free(report.rings.at);
	return ret;
}
