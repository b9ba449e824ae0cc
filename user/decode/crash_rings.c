// SPDX-License-Identifier: MIT
#include "decode/crash_rings.h"

#include "perfdata/file.h"
#include "pt/sync.h"

#define TOPA_END 1
#define TOPA_ORDER(entry) ((entry) >> 6 & 0xf)

/* Memory can outlast a reboot, with an earlier kernel's labels and even its page tables. */
static bool is_current(const struct vmcore *core, const struct ptcap_dump_label *label)
{
	struct vmcore_view view = { core, label };
	u64 load_time, text, base;

	if (!vmcore_read_virtual(view, label->load_time_address, &load_time, sizeof(load_time)) ||
	    load_time != label->load_time)
		return false;
	return !vmcore_info(core, "SYMBOL(_stext)", 16, &text) ||
	       !vmcore_info(core, "NUMBER(phys_base)", 10, &base) ||
	       vmcore_translate(view, text).physical == text - VMCORE_KERNEL_MAP + base;
}

static bool consider(const struct vmcore *core, u64 address, crash_labels *labels)
{
	struct ptcap_dump_label label;

	if (!vmcore_read(core, address, &label, sizeof(label)) || label.magic != PTCAP_DUMP_MAGIC ||
	    label.self != address || label.cpu >= PERFDATA_MAX_CPUS || !label.tsc_khz ||
	    !is_current(core, &label))
		return true;
	if (labels->nr && labels->at[0].load_time > label.load_time)
		return true;
	if (labels->nr && labels->at[0].load_time < label.load_time)
		labels->nr = 0;
	return labels->nr == PERFDATA_MAX_CPUS || array_push(labels, label);
}

static int by_cpu(const void *a, const void *b)
{
	return (int)((const struct ptcap_dump_label *)a)->cpu -
	       (int)((const struct ptcap_dump_label *)b)->cpu;
}

bool crash_find_labels(const struct vmcore *core, crash_labels *labels)
{
	for (size_t i = 0; i < core->segments.nr; i++) {
		const struct vmcore_segment *segment = &core->segments.at[i];

		for (u64 at = -segment->address % VMCORE_PAGE; at < segment->size;
		     at += VMCORE_PAGE)
			if (!consider(core, segment->address + at, labels))
				return false;
	}
	if (labels->nr)
		qsort(labels->at, labels->nr, sizeof(*labels->at), by_cpu);
	return true;
}

/* Follows the ToPA tables as the CPU did. */
static bool gather(const struct vmcore *core, const struct ptcap_dump_label *label, u8 *to)
{
	u64 next = label->first_table, entry;
	bool linked = true;

	for (u64 done = 0, size; done < label->ring_size; done += size) {
		if (!vmcore_read(core, next, &entry, sizeof(entry)) || (linked && entry & TOPA_END))
			return false;
		linked = entry & TOPA_END;
		next = linked ? entry & label->frame_mask : next + sizeof(entry);
		size = linked ? 0 : (u64)VMCORE_PAGE << TOPA_ORDER(entry);
		if (size > label->ring_size - done)
			return false;
		vmcore_read(core, entry & label->frame_mask, to + done, size);
	}
	return true;
}

/*
 * Somewhere after the PSB at @start, the newest packets run into the oldest, which may well parse.
 * Each MTC counts on from the last, so all before one that does is new.
 */
static size_t end_of_new(struct bytes data, size_t start)
{
	struct pt_psb psb = pt_read_psb(data.data, data.size, start);
	size_t end = psb.end;
	struct pt_packet packet;
	u8 item_size = 0;
	int last_mtc = -1;

	for (size_t at = end; pt_packet_parse(data.data + at, data.size - at, &item_size, &packet);
	     at += packet.size) {
		if (packet.type == PT_PACKET_BAD || packet.type == PT_PACKET_PSB ||
		    (packet.type == PT_PACKET_TSC && packet.payload < psb.tsc))
			break;
		if (packet.type == PT_PACKET_TSC)
			last_mtc = -1;
		if (packet.type != PT_PACKET_MTC)
			continue;
		if (last_mtc >= 0 && packet.payload != (u8)(last_mtc + 1))
			break;
		if (last_mtc >= 0)
			end = at + packet.size;
		last_mtc = (int)packet.payload;
	}
	return end;
}

/* The first PSB from @from on whose status packets are whole and give the time, or the size. */
static size_t next_timed_psb(struct bytes data, size_t from, u64 *tsc)
{
	for (; (from = pt_next_psb(data.data, data.size, from)) < data.size; from += PT_PSB_SIZE) {
		struct pt_psb psb = pt_read_psb(data.data, data.size, from);

		*tsc = psb.tsc;
		if (psb.complete && psb.has_tsc)
			break;
	}
	return from;
}

struct bytes crash_recover_trace(struct bytes doubled, bool lapped)
{
	size_t size = doubled.size / 2, newest = size, start, end;
	u64 latest = 0, tsc = 0;

	for (size_t at = 0; (at = next_timed_psb(doubled, at, &tsc)) < size; at += PT_PSB_SIZE) {
		if (tsc >= latest) {
			newest = at;
			latest = tsc;
		}
	}
	if (newest == size)
		return (struct bytes){};

	end = end_of_new((struct bytes){ doubled.data, newest + size }, newest);
	if (!lapped)
		return (struct bytes){ doubled.data, end };
	/* The next PSB is the oldest. The trace runs from there round the ring to the end. */
	start = MIN(next_timed_psb(doubled, end, &tsc), newest + size);
	return (struct bytes){ doubled.data + start % size, end + size - start };
}

static struct bytes published_trace(struct bytes doubled, const struct ptcap_ring_status *status)
{
	u64 size = doubled.size / 2, from = status->head - MIN(status->head, size);
	struct bytes trace;

	for (u64 i = 0; i < MIN(status->gap_count, PTCAP_GAP_SLOTS); i++)
		if (status->gaps[i].pos < status->head)
			from = MAX(from, status->gaps[i].pos);
	trace = (struct bytes){ doubled.data + from % size, status->head - from };
	return bytes_from(trace, pt_next_psb(trace.data, trace.size, 0));
}

int crash_read_trace(const struct vmcore *core, const struct ptcap_dump_label *label,
		     struct crash_trace *trace)
{
	u64 size = label->ring_size;
	struct ptcap_ring_status status;
	struct bytes doubled;
	u8 tracing;

	*trace = (struct crash_trace){};
	if (size < VMCORE_PAGE || size > MAX(core->file_size, 1ULL << 30))
		return -EINVAL;
	trace->memory = calloc(2 * size + PT_PACKET_MAX, 1);
	if (!trace->memory)
		return -ENOMEM;
	if (!gather(core, label, trace->memory))
		return -EINVAL;
	memcpy(trace->memory + size, trace->memory, size);
	doubled = (struct bytes){ trace->memory, 2 * size };

	vmcore_read(core, label->status, &status, sizeof(status));
	vmcore_read(core, label->tracing, &tracing, sizeof(tracing));
	trace->unpublished = tracing;
	if (tracing)
		trace->bytes =
			crash_recover_trace(doubled, label->mode != PTCAP_MODE_LINEAR &&
							     load64(doubled.data + size -
								    sizeof(u64)) != PTCAP_LAP_MARK);
	else
		trace->bytes = published_trace(doubled, &status);
	return 0;
}
