// SPDX-License-Identifier: MIT
#include "output/script_style.h"

#include "base/text.h"

#define TYPE_SYNTH (INT32_MAX + 1U)

static const char *const made_names[NR_MADE] = {
	"branches", "instructions", "cycles", "transactions", "ptwrite", "cbr",	  "psb",
	"mwait",    "pwre",	    "exstop", "pwrx",	      "evt",	 "iflag",
};

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	"task-clock",	"page-faults",	    "context-switches", "cpu-migrations",
	"minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
};

/* A field that an event does not record is dropped, unless the user asked for it by name. */
static const struct need {
	u32 fields;
	u64 sample_type;
	bool essential; /* then asking is an error; otherwise it shows a blank value */
} needs[] = {
	{ FIELD_IP, PERF_SAMPLE_IP, true },
	{ FIELD_PID | FIELD_TID, PERF_SAMPLE_TID, true },
	{ FIELD_TIME, PERF_SAMPLE_TIME, true },
	{ FIELD_CPU, PERF_SAMPLE_CPU, false },
	{ FIELD_ADDR, PERF_SAMPLE_ADDR, false },
	{ FIELD_WEIGHT, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, false },
	{ FIELD_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, false },
};

/* As in perf, the first event of a class settles the fields for all of that class. */
struct chooser {
	struct fields fields;
	bool settled[NR_CLASSES];
	u64 sample_types; /* of the events so far */
	bool chains;
};

static enum event_class class_of(const struct style *style)
{
	if (style->attr.type == TYPE_SYNTH)
		return CLASS_SYNTH;
	return style->attr.type < PERF_TYPE_MAX ? (enum event_class)style->attr.type : CLASS_OTHER;
}

static void add_modifiers(struct buffer *name, const struct perf_event_attr *attr)
{
	bool some_rings = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	size_t start = name->nr;

	text_char(name, ':');
	if (some_rings)
		text_printf(name, "%s%s%s", attr->exclude_kernel ? "" : "k",
			    attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
	buffer_add(name, "ppp", attr->precise_ip);
	if (attr->exclude_host || attr->exclude_guest == (some_rings || attr->precise_ip))
		text_printf(name, "%s%s", attr->exclude_host ? "" : "H",
			    attr->exclude_guest ? "" : "G");
	if (name->nr == start + 1)
		name->nr = start;
}

static bool set_name(struct styles *styles, struct style *style, const char *given)
{
	const struct perf_event_attr *attr = &style->attr;
	struct buffer name = {};

	if (given) {
		text_escaped(&name, given);
	} else if (attr->type == PERF_TYPE_HARDWARE && attr->config < ARRAY_SIZE(hardware_names)) {
		text_string(&name, hardware_names[attr->config]);
		add_modifiers(&name, attr);
	} else if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(software_names)) {
		text_string(&name, software_names[attr->config]);
		add_modifiers(&name, attr);
	} else if (attr->type == PERF_TYPE_RAW) {
		text_printf(&name, "raw 0x%llx", attr->config);
		add_modifiers(&name, attr);
	} else if (attr->type == PERF_TYPE_TRACEPOINT) {
		text_string(&name, "unknown tracepoint");
	} else {
		text_printf(&name, "unknown attr type: %d", attr->type);
	}
	text_terminated(&name);
	style->name = name.chars;
	styles->name_width = MAX(styles->name_width, name.nr);
	return !name.failed;
}

static int settle(struct chooser *chooser, const struct style *style, struct error *err)
{
	struct field_choice *choice = &chooser->fields.of[class_of(style)];

	chooser->settled[class_of(style)] = true;
	for (const struct need *need = needs; need < needs + ARRAY_SIZE(needs); need++) {
		u32 asked = choice->shown & choice->added & need->fields;

		if (style->attr.sample_type & need->sample_type)
			continue;
		if (!asked)
			choice->shown &= ~need->fields;
		else if (need->essential)
			return failure(err, EINVAL, "-F %s: the event '%s' has no such field here",
				       field_name(asked & -asked), style->name);
	}
	return 0;
}

static int add_recorded(struct styles *styles, struct chooser *chooser, const struct event *event,
			struct error *err)
{
	const struct perf_event_attr *attr = &event->attr;
	bool dummy = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
	struct field_choice *tracepoints = &chooser->fields.of[CLASS_TRACEPOINT];
	struct style *style;

	if (!array_push(&styles->recorded, (struct style){ .attr = *attr }))
		return no_memory(err);
	style = &styles->recorded.at[styles->recorded.nr - 1];
	if (!set_name(styles, style, event->name))
		return no_memory(err);
	chooser->sample_types |= attr->sample_type;
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !styles->options->hide_chains) {
		chooser->chains = true;
		if (attr->type == PERF_TYPE_TRACEPOINT && !tracepoints->touched)
			tracepoints->shown |= FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO;
	}
	return dummy || chooser->settled[class_of(style)] ? 0 : settle(chooser, style, err);
}

static bool asked_for(const struct styles *styles, enum made made)
{
	const struct itrace *itrace = &styles->options->itrace;
	const struct recording *recording = styles->recording;
	u64 config = recording->file->pt ? recording->file->pt->attr.config : UINT64_MAX;

	if (itrace->off || !(recording->raw || recording->file->pt))
		return false;
	switch (made) {
	case MADE_BRANCH:
		return itrace->branches;
	case MADE_INSTRUCTION:
		return itrace->instructions;
	case MADE_CYCLES:
		return itrace->cycles;
	case MADE_TRANSACTION:
		return itrace->transactions;
	case MADE_PTWRITE:
		return itrace->ptwrites;
	case MADE_CBR:
	case MADE_PSB:
		return itrace->power;
	case MADE_EVT:
		return itrace->interrupts && config & PT_CONFIG_EVENT;
	case MADE_IFLAG:
		return itrace->interrupts && (recording->event_trace || recording->raw);
	default:
		return itrace->power && config & PT_CONFIG_PWR_EVT;
	}
}

static struct perf_event_attr made_attr(const struct styles *styles, enum made made)
{
	const struct itrace *itrace = &styles->options->itrace;
	const struct recording *recording = styles->recording;
	struct perf_event_attr attr = {};

	if (recording->file->pt)
		attr = recording->file->pt->attr;
	attr.type = made <= MADE_TRANSACTION ? PERF_TYPE_HARDWARE : TYPE_SYNTH;
	attr.config = made == MADE_CYCLES ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_HW_INSTRUCTIONS;
	attr.precise_ip = 0;
	attr.sample_period = 1;
	attr.sample_type &= recording->per_cpu ? PERF_SAMPLE_CPU : 0;
	attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	attr.sample_type |= recording->timeless ? 0 : PERF_SAMPLE_TIME;
	if (made == MADE_BRANCH) {
		attr.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
		attr.sample_type |= PERF_SAMPLE_ADDR;
	} else {
		attr.sample_type |= itrace->chains ? PERF_SAMPLE_CALLCHAIN : 0;
		attr.sample_type |= itrace->last_branches ? PERF_SAMPLE_BRANCH_STACK : 0;
	}
	return attr;
}

static int add_made(struct styles *styles, struct chooser *chooser, enum made made,
		    struct error *err)
{
	struct style *style = &styles->made[made];
	bool modifiers = made < MADE_TRANSACTION && !styles->recording->raw;
	struct field_choice *choice;
	int ret;

	style->attr = made_attr(styles, made);
	style->synth = made >= MADE_PTWRITE;
	if (!set_name(styles, style, modifiers ? NULL : made_names[made]))
		return no_memory(err);
	chooser->sample_types |= style->attr.sample_type;
	if (chooser->settled[class_of(style)])
		return 0;
	ret = settle(chooser, style, err);
	choice = &chooser->fields.of[class_of(style)];
	if (chooser->chains &&
	    chooser->sample_types & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK))
		choice->shown |= (FIELD_IP | FIELD_SYM) & ~choice->removed;
	return ret;
}

static void finish(struct style *style, const struct chooser *chooser, u64 added_types)
{
	const struct field_choice *choice = &chooser->fields.of[class_of(style)];
	const struct perf_event_attr *attr = &style->attr;
	u64 types = attr->sample_type | added_types;
	bool fault = attr->type == PERF_TYPE_SOFTWARE &&
		     (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
		      attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		      attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);

	style->branch = attr->type == PERF_TYPE_HARDWARE && attr->sample_period == 1 &&
			attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
	style->addr_is_code = style->branch || fault;
	style->fields = choice->shown;
	if (style->fields && chooser->fields.flags)
		style->fields |= FIELD_FLAGS;
	if (style->branch && !choice->touched && types & PERF_SAMPLE_ADDR)
		style->fields |= FIELD_ADDR;
	style->chain = chooser->chains && types & PERF_SAMPLE_CALLCHAIN && style->fields & FIELD_IP;
	style->last_branches = types & PERF_SAMPLE_BRANCH_STACK && style->fields & FIELDS_BRANCHES;
}

int styles_choose(struct styles *styles, struct error *err)
{
	const struct itrace *itrace = &styles->options->itrace;
	const struct perfdata *file = styles->recording->file;
	struct chooser chooser = { .fields = styles->options->fields };
	u64 added = (itrace->add_chains ? PERF_SAMPLE_CALLCHAIN : 0) |
		    (itrace->add_last_branches ? PERF_SAMPLE_BRANCH_STACK : 0);
	int ret = 0;

	for (size_t i = 0; !ret && i < file->events.nr; i++)
		ret = add_recorded(styles, &chooser, file->events.at[i], err);
	chooser.chains |= itrace->chains || itrace->add_chains;
	for (enum made made = 0; !ret && made < NR_MADE; made++) {
		if (asked_for(styles, made))
			ret = add_made(styles, &chooser, made, err);
	}
	for (size_t i = 0; i < styles->recorded.nr; i++)
		finish(&styles->recorded.at[i], &chooser, added);
	for (enum made made = 0; made < NR_MADE; made++) {
		if (styles->made[made].name)
			finish(&styles->made[made], &chooser, 0);
	}
	return ret;
}

const struct style *style_named(const struct styles *styles, const char *name)
{
	for (size_t i = 0; i < styles->recorded.nr; i++) {
		if (!strcmp(styles->recorded.at[i].name, name))
			return &styles->recorded.at[i];
	}
	for (enum made made = 0; made < NR_MADE; made++) {
		if (styles->made[made].name && !strcmp(styles->made[made].name, name))
			return &styles->made[made];
	}
	return NULL;
}

void styles_free(struct styles *styles)
{
	for (size_t i = 0; i < styles->recorded.nr; i++)
		free(styles->recorded.at[i].name);
	for (enum made made = 0; made < NR_MADE; made++)
		free(styles->made[made].name);
	free(styles->recorded.at);
}
