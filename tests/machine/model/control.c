// SPDX-License-Identifier: GPL-2.0-only
/* The model's settings, from the environment and from the guest, and its life cycle. */
#include "model.h"

#include "exec/address-spaces.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-dump.h"
#include "sysemu/reset.h"
#include "sysemu/runstate.h"
#include "sysemu/sysemu.h"

/* The guest writes a line of switches to these I/O ports. */
#define CONTROL_PORT 0x5000
#define CONTROL_SIZE 256

struct pt trace_units[MAX_CPUS];
bool switches[SWITCHES];
FILE *branch_log;

static uint64_t seed = 1;

static const struct {
	const char *name;
	bool unkind; /* legal at any time, and loses nothing */
} switch_table[SWITCHES] = {
	[HOLD_OUTPUT] = { "hold-output", true },
	[STALE_POINTERS] = { "stale-pointers", true },
	[CACHE_TOPA] = { "cache-topa", true },
	[LATE_PMI] = { "late-pmi", true },
	[DROP_PMI] = { "drop-pmi" },
	[OVERFLOW] = { "overflow" },
	[LONG_TNT] = { "long-tnt", true },
	[DEFER_TIP] = { "defer-tip", true },
	[PADDING] = { "pad", true },
	[WIDE_IP] = { "wide-ip", true },
	[BDM70] = { "bdm70", true },
	[BROADWELL] = { "broadwell" },
	[HYBRID] = { "hybrid" },
	[VMXON] = { "vmxon" },
	[POISON] = { "poison" },
	[COUNT] = { "count" },
	[LOG] = { "log" },
	[NO_PT] = { "no-pt" },
};

/* Knuth's MMIX generator: each CPU has its own sequence, fixed by the seed. */
uint32_t random_below(struct pt *pt, uint32_t limit)
{
	pt->random = pt->random * 6364136223846793005u + 1442695040888963407u;
	return (pt->random >> 32) * limit >> 32;
}

void report(const struct pt *pt, const char *kind, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	fprintf(stderr, "%s: cpu %td: %s\n", kind, pt - trace_units, text);
}

static bool set_switch(const char *word)
{
	bool on = *word != '-', known = false;
	const char *name = word + !on;

	if (sscanf(word, "seed=%" SCNu64, &seed) == 1)
		return true;
	if (g_str_has_prefix(word, "mark=")) {
		if (branch_log)
			fprintf(branch_log, "%s\n", word);
		return true;
	}
	for (int i = 0; i < SWITCHES; i++) {
		if (!strcmp(name, switch_table[i].name) ||
		    (switch_table[i].unkind && !strcmp(name, "unkind"))) {
			switches[i] = on;
			known = true;
		}
	}
	return known;
}

static void set_switches(const char *list)
{
	g_auto(GStrv) words = g_strsplit(list, ",", 0);

	for (char **word = words; *word; word++) {
		if (**word && !set_switch(*word)) {
			fprintf(stderr, "violation: the model has no switch '%s'\n", *word);
			exit(1);
		}
	}
}

static void enter_vmx(CPUState *cpu, run_on_cpu_data unused)
{
	trace_abort(trace_unit(cpu->env_ptr));
}

static void control_write(void *opaque, hwaddr offset, uint64_t byte, unsigned int size)
{
	static char line[CONTROL_SIZE];
	CPUState *cpu;

	line[offset] = byte == '\n' ? 0 : byte;
	if (byte != '\n')
		return;
	set_switches(line);
	if (!switches[VMXON])
		return;
	for (cpu = first_cpu; cpu; cpu = CPU_NEXT(cpu))
		async_run_on_cpu(cpu, enter_vmx, RUN_ON_CPU_NULL);
}

static uint64_t control_read(void *opaque, hwaddr offset, unsigned int size)
{
	return 0;
}

static void reset_trace_units(void *unused)
{
	for (CPUState *cpu = first_cpu; cpu; cpu = CPU_NEXT(cpu)) {
		struct pt *pt = &trace_units[cpu->cpu_index];

		g_assert(cpu->cpu_index < MAX_CPUS);
		memset(pt, 0, sizeof(*pt));
		pt->env = cpu->env_ptr;
		pt->random = seed * MAX_CPUS + cpu->cpu_index;
	}
}

static void check_nobody_traces(Notifier *notifier, void *unused)
{
	for (struct pt *pt = trace_units; pt < trace_units + MAX_CPUS; pt++) {
		if (triggered(pt))
			report(pt, "violation", "still tracing as the machine goes down");
	}
}

/* A guest that panics resets the machine, which then shuts down. */
static void shut_down(Notifier *notifier, void *cause)
{
	const char *dump = getenv("PT_MODEL_DUMP");

	if (*(ShutdownCause *)cause == SHUTDOWN_CAUSE_GUEST_RESET && dump && *dump) {
		g_autofree char *target = g_strconcat("file:", dump, NULL);

		qmp_dump_guest_memory(false, target, false, false, false, 0, false, 0, false, 0,
				      &error_fatal);
	} else if (*(ShutdownCause *)cause != SHUTDOWN_CAUSE_HOST_SIGNAL) {
		check_nobody_traces(notifier, NULL);
	}
}

static void attach(Notifier *notifier, void *unused)
{
	static const MemoryRegionOps operations = {
		.read = control_read,
		.write = control_write,
		.impl.max_access_size = 1,
	};
	static Notifier shutdown = { .notify = shut_down };
	static Notifier suspend = { .notify = check_nobody_traces };
	static MemoryRegion ports;
	const char *log = getenv("PT_MODEL_BRANCH_LOG");

	set_switches(getenv("PT_MODEL") ?: "");
	if (log && *log) {
		branch_log = fopen(log, "w");
		if (!branch_log)
			error_setg_file_open(&error_fatal, errno, log);
		switches[COUNT] = switches[LOG] = true;
	}
	memory_region_init_io(&ports, NULL, &operations, NULL, "pt-model", CONTROL_SIZE);
	memory_region_add_subregion(get_system_io(), CONTROL_PORT, &ports);
	qemu_register_reset(reset_trace_units, NULL);
	qemu_register_shutdown_notifier(&shutdown);
	qemu_register_suspend_notifier(&suspend);
}

static void register_model(void)
{
	static Notifier machine_ready = { .notify = attach };

	qemu_add_machine_init_done_notifier(&machine_ready);
}

type_init(register_model);
