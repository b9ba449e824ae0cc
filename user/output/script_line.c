// SPDX-License-Identifier: MIT
#include "output/script_line.h"

#include "output/trace_formats.h"

#define DSO_WIDTH 50
#define STATE_FLAGS (PT_IN_TX | PT_INTR_DISABLE | PT_INTR_TOGGLE)

static const struct branch_kind {
	u16 flags;
	const char *name;
} branch_kinds[] = {
	{ 0, "jmp" },
	{ PT_CONDITIONAL, "jcc" },
	{ PT_CALL, "call" },
	{ PT_RETURN, "return" },
	{ PT_CALL | PT_SYSCALLRET, "syscall" },
	{ PT_RETURN | PT_SYSCALLRET, "sysret" },
	{ PT_CALL | PT_INTERRUPT, "int" },
	{ PT_CALL | PT_INTERRUPT | PT_ASYNC, "hw int" },
	{ PT_RETURN | PT_INTERRUPT, "iret" },
	{ PT_CALL | PT_VMENTRY, "vmentry" },
	{ PT_CALL | PT_VMEXIT, "vmexit" },
	{ PT_ASYNC, "async" },
	{ PT_TX_ABORT, "tx abrt" },
	{ PT_TRACE_BEGIN, "tr strt" },
	{ PT_TRACE_END, "tr end" },
};

struct line line_of_slice(const struct slice *slice)
{
	return (struct line){
		.slice = slice,
		.task = slice->task,
		.view = slice->view,
		.cpu = slice->stream->cpu,
		.pid = slice->task->pid,
		.tid = slice->task->tid,
		.period = 1,
		.bits = 64,
	};
}

void line_set_branch(struct line *line, const struct styles *styles, const struct pt_edge *edge)
{
	line->style = &styles->made[MADE_BRANCH];
	line->ip = spot_of(line->view, edge->from);
	line->addr = spot_of(line->view, edge->to);
	line->flags = edge->flags & ~PT_ANY_EDGE;
	line->bits = edge->bits;
}

void line_set_instruction(struct line *line, const struct styles *styles,
			  const struct pt_edge *edge, u32 nth)
{
	struct location at = pt_edge_start(edge);

	if (nth + 1 == edge->instructions && edge->size) {
		line_set_branch(line, styles, edge);
		if (!(edge->flags & PT_BRANCH))
			line->addr = (struct spot){};
		if (edge->conditional)
			line->flags |= PT_BRANCH | PT_CONDITIONAL;
	} else {
		if (nth)
			at.offset = line->ip.at.offset +
				    instruction_at(line->view, line->ip.address, edge->bits).size;
		line->ip = spot_of(line->view, at);
		line->addr = (struct spot){};
		line->flags = edge->flags & (PT_IN_TX | PT_INTR_DISABLE);
		line->bits = edge->bits;
	}
	line->style = &styles->made[MADE_INSTRUCTION];
}

static void print_misc(struct printer *printer, const struct line *line)
{
	const struct sideband *sideband = line->slice->record;
	struct perf_event_header header =
		sideband ? *sideband->record : (struct perf_event_header){};
	struct buffer *text = printer->text;
	size_t start = text->nr;

	/* perf reads the mode, which is a number, as if it were bits. */
	for (int mode = PERF_RECORD_MISC_KERNEL; mode <= PERF_RECORD_MISC_GUEST_USER; mode++) {
		if ((header.misc & mode) == mode)
			text_char(text, " KUHGg"[mode]);
	}
	/* One bit has a meaning for each type. */
	if (header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		if (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2)
			text_char(text, 'M');
		if (header.type == PERF_RECORD_COMM)
			text_char(text, 'E');
		if (header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE)
			text_string(text,
				    header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S");
	}
	text_char(text, ' ');
	text_left(text, start, 6);
}

static void print_comm(struct printer *printer, const struct line *line)
{
	const char *comm = task_comm(line->task, line->tsc, NULL);
	struct buffer *text = printer->text;
	size_t start = text->nr;

	text_escaped(text, comm);
	if (printer->styles->options->latency) {
		text->nr = MIN(text->nr, start + 8);
		text_right(text, start, 8);
	} else if (!line->style->chain) {
		text_right(text, start, 16);
	}
	text_char(text, ' ');
}

static void print_ids(struct buffer *text, const struct line *line)
{
	u32 fields = line->style->fields;

	text_signed(text, fields & FIELD_PID ? line->pid : line->tid, 5);
	if (fields & FIELD_PID && fields & FIELD_TID) {
		size_t start = text->nr;

		text_char(text, '/');
		text_signed(text, line->tid, 0);
		text_left(text, start, 6);
	}
	text_char(text, ' ');
}

static void print_cpu(struct buffer *text, s32 cpu, bool latency)
{
	if (latency) {
		text_signed(text, cpu, 3);
	} else {
		text_string(text, cpu < 0 ? "[-" : "[");
		text_digits(text, llabs(cpu), cpu < 0 ? 2 : 3);
		text_char(text, ']');
	}
	text_char(text, ' ');
}

void print_head(struct printer *printer, const struct line *line)
{
	const struct script_options *options = printer->styles->options;
	struct buffer *text = printer->text;
	u32 fields = line->style->fields;

	if (fields & FIELD_COMM)
		print_comm(printer, line);
	if (fields & (FIELD_PID | FIELD_TID))
		print_ids(text, line);
	if (fields & FIELD_CPU)
		print_cpu(text, line->cpu, options->latency);
	if (fields & FIELD_MISC)
		print_misc(printer, line);
	if (fields & FIELD_TIME) {
		text_decimal(text, line->time / NSEC_PER_SEC, 5);
		text_char(text, '.');
		if (options->nanoseconds)
			text_digits(text, line->time % NSEC_PER_SEC, 9);
		else
			text_digits(text, line->time % NSEC_PER_SEC / NSEC_PER_USEC, 6);
		text_string(text, ": ");
	}
}

static const char *branch_name(u16 flags)
{
	for (size_t i = 0; i < ARRAY_SIZE(branch_kinds); i++) {
		if ((branch_kinds[i].flags | PT_BRANCH) == flags)
			return branch_kinds[i].name;
	}
	return NULL;
}

static void print_letters(struct buffer *text, u16 flags)
{
	for (const char *letter = "bcrosyiABExghDt"; *letter; letter++, flags >>= 1) {
		if (flags & 1)
			text_char(text, *letter);
	}
}

static void print_flags(struct buffer *text, u16 flags)
{
	u16 kind = flags & ~STATE_FLAGS;
	const char *name = branch_name(kind), *edge = "";
	size_t start = text->nr;

	if (!name && kind & PT_TRACE_BEGIN) {
		name = branch_name(kind & ~PT_TRACE_BEGIN);
		edge = "tr strt ";
	}
	if (!name && kind & PT_TRACE_END) {
		name = branch_name(kind & ~PT_TRACE_END);
		edge = "tr end  ";
	}
	text_spaces(text, 2);
	if (name) {
		text_string(text, edge);
		text_string(text, name);
	} else {
		print_letters(text, flags);
	}
	if (name && flags & STATE_FLAGS) {
		text_left(text, start, 21 - __builtin_popcount(flags & STATE_FLAGS));
		text_char(text, '(');
		print_letters(text, flags & STATE_FLAGS);
		text_char(text, ')');
	}
	text_left(text, start, 23);
	text_char(text, ' ');
}

void print_address(struct printer *printer, struct spot spot, size_t width)
{
	text_spot(printer->text, printer->patches, spot, width);
}

void print_symbol(struct printer *printer, const struct place *place, bool offset)
{
	text_escaped(printer->text, place->symbol ? place_name(place) : "[unknown]");
	if (place->symbol && offset) {
		text_string(printer->text, "+0x");
		text_hex(printer->text, place->offset, 0);
	}
}

void print_dso(struct printer *printer, const struct place *place)
{
	const struct script_options *options = printer->styles->options;
	struct buffer *text = printer->text;
	size_t start = text->nr + 1;

	text_char(text, '(');
	if (!place->image)
		text_string(text, "[unknown]");
	else
		text_escaped(text, options->kernel_path ? place_long_name(place) : place->dso);
	if (options->pad_dso) {
		text->nr = MIN(text->nr, start + DSO_WIDTH - 1);
		text_left(text, start, DSO_WIDTH);
	}
	text_char(text, ')');
}

/* An address, and what @fields ask to be said about it. */
static void print_spot(struct printer *printer, struct spot spot, u32 fields)
{
	struct place place;

	print_address(printer, spot, 16);
	if (!(fields & (FIELD_SYM | FIELD_DSO)))
		return;
	place = fields & FIELD_SYM ? place_of(spot.at) : place_image_of(spot.at);
	if (fields & FIELD_SYM) {
		text_char(printer->text, ' ');
		print_symbol(printer, &place, fields & FIELD_SYMOFF);
	}
	if (fields & FIELD_DSO) {
		text_char(printer->text, ' ');
		print_dso(printer, &place);
	}
}

static struct spot call_spot(const struct line *line)
{
	if (line->flags & (PT_CALL | PT_TRACE_BEGIN))
		return line->addr;
	return line->flags & (PT_RETURN | PT_TRACE_END) ? line->ip : (struct spot){};
}

const char *call_name(const struct line *line)
{
	struct place place = place_of(call_spot(line).at);

	if (line->flags & (PT_CALL | PT_TRACE_BEGIN) && !line->style->addr_is_code)
		return NULL;
	return place_name(&place);
}

void print_call_name(struct printer *printer, const struct line *line)
{
	const char *name = call_name(line);

	printer->name_start = printer->text->nr;
	if (name)
		text_escaped(printer->text, name);
	else if (call_spot(line).address)
		print_address(printer, call_spot(line), 16);
	printer->name_end = printer->text->nr;
}

static void print_call(struct printer *printer, const struct line *line)
{
	if ((line->style->fields & (FIELD_DSO | FIELD_IP | FIELD_ADDR)) == FIELD_DSO) {
		struct place place = place_image_of(line->ip.at);

		print_dso(printer, &place);
		text_char(printer->text, '\t');
	}
	text_spaces(printer->text, line->indent);
	print_call_name(printer, line);
	text_spaces(printer->text, line->pad);
}

static void print_ip(struct printer *printer, const struct line *line)
{
	text_char(printer->text, line->style->chain ? '\n' : ' ');
	if (line->style->chain)
		print_chain(printer, line);
	else
		print_spot(printer, line->ip, line->style->fields);
}

static void print_ip_source(struct printer *printer, const struct line *line)
{
	u32 both = FIELD_IP | FIELD_SRCLINE;

	if ((line->style->fields & both) == both && !line->style->chain) {
		struct place place = place_image_of(line->ip.at);

		print_source_line(printer, "\n  ", &place, NULL);
	}
}

void print_ipc(struct buffer *text, const struct line *line)
{
	u32 hundredths;

	if (!(line->style->fields & FIELD_IPC) || !line->ipc_instructions || !line->ipc_cycles)
		return;
	hundredths = line->ipc_instructions * 100 / line->ipc_cycles;
	text_string(text, " \t IPC: ");
	text_decimal(text, hundredths / 100, 0);
	text_char(text, '.');
	text_digits(text, hundredths % 100, 2);
	text_string(text, " (");
	text_decimal(text, line->ipc_instructions, 0);
	text_char(text, '/');
	text_decimal(text, line->ipc_cycles, 0);
	text_string(text, ") ");
}

static void print_code(struct printer *printer, const struct line *line)
{
	struct buffer *text = printer->text;
	u32 fields = line->style->fields;
	struct instruction instruction = {};

	if (fields & FIELD_INSN && printer->styles->options->disassemble)
		fields = (fields & ~FIELD_INSN) | FIELD_DISASM;
	if (fields & FIELDS_INSTRUCTION)
		instruction = line->ending.size ?
				      line->ending :
				      instruction_at(line->view, line->ip.address, line->bits);
	if (fields & FIELD_INSNLEN) {
		text_string(text, " ilen: ");
		text_decimal(text, instruction.size, 0);
	}
	if (fields & FIELD_INSN && instruction.size) {
		text_string(text, " insn:");
		text_bytes(text, instruction.bytes, instruction.size);
	}
	if (fields & FIELD_DISASM && instruction.size && !line->ending.size) {
		text_string(text, "\t\t");
		print_disassembly(printer, &instruction, line->ip, line->bits);
	}
	if (fields & FIELDS_BRANCH_CODE && line->nr_branches)
		print_branch_code(printer, line);
}

static void print_branch(struct printer *printer, const struct line *line)
{
	u32 fields = line->style->fields;

	if (fields & FIELD_CALLINDENT)
		print_call(printer, line);
	if (fields & FIELD_IP)
		print_ip(printer, line);
	if (fields & FIELD_ADDR) {
		text_string(printer->text, " => ");
		print_spot(printer, line->addr, fields);
	}
	print_ipc(printer->text, line);
	print_ip_source(printer, line);
	print_code(printer, line);
}

static void print_sample(struct printer *printer, const struct line *line)
{
	const struct style *style = line->style;
	struct buffer *text = printer->text;
	u32 fields = style->fields;

	if (fields & FIELD_TRACE && line->slice->record)
		tracepoint_print(printer->styles->tracepoints, text, line->slice->record);
	if (fields & FIELD_SYNTH && style->synth)
		print_synth(printer, line);
	if (fields & FIELD_ADDR)
		print_spot(printer, line->addr, style->addr_is_code ? fields : 0);
	if (fields & FIELD_WEIGHT)
		text_decimal(text, line->weight, 16);
	if (fields & FIELD_IP)
		print_ip(printer, line);
	print_ip_source(printer, line);
	if (line->nr_branches)
		print_branches(printer, line);
	print_code(printer, line);
	if (fields & FIELD_PHYS_ADDR)
		text_hex(text, line->physical_address, 16);
	print_ipc(text, line);
}

void print_body(struct printer *printer, const struct line *line)
{
	struct buffer *text = printer->text;
	u32 fields = line->style->fields;

	if (fields & FIELD_PERIOD) {
		text_decimal(text, line->period, 10);
		text_char(text, ' ');
	}
	if (fields & FIELD_EVENT) {
		text_spaces(text, printer->styles->name_width - strlen(line->style->name));
		text_string(text, line->style->name);
		text_string(text, ": ");
	}
	if (fields & FIELD_FLAGS)
		print_flags(text, line->flags);
	if (line->style->branch)
		print_branch(printer, line);
	else
		print_sample(printer, line);
	text_char(text, '\n');
	if (fields & FIELD_SRCCODE)
		print_source_code(printer, line->task, line->ip.at);
}
