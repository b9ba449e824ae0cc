// SPDX-License-Identifier: MIT
#include "output/record_text.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/reader.h"

#define POKE_BYTES_PER_LINE 16

static const char *const namespaces[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };

/* The string at @name, which may not run past the record. */
static void print_name(struct buffer *text, const struct perf_event_header *record,
		       const char *name)
{
	struct bytes whole = { (const u8 *)record, record->size };
	const char *string = bytes_string(bytes_from(whole, name - (const char *)record));

	text_escaped(text, string ? string : "");
}

static void print_range(struct buffer *text, const struct record_mmap *map)
{
	text_printf(text, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, map->pid, map->tid,
		    map->start, map->length, map->offset);
}

static void print_mmap(struct buffer *text, const struct record_mmap *map)
{
	text_string(text, "MMAP");
	print_range(text, map);
	text_printf(text, "]: %c ", map->header.misc & PERF_RECORD_MISC_MMAP_DATA ? 'r' : 'x');
	print_name(text, &map->header, map->path);
}

static void print_mmap2(struct buffer *text, const struct record_mmap2 *map)
{
	text_string(text, "MMAP2");
	print_range(text, (const void *)map);
	if (map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		text_string(text, " <");
		for (int i = 0; i < MIN(map->build_id_size, PERFDATA_BUILD_ID_MAX); i++)
			text_printf(text, "%02x", map->build_id[i]);
		text_char(text, '>');
	} else {
		text_printf(text, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor,
			    map->inode, map->generation);
	}
	text_printf(text, "]: %c%c%c%c ", map->prot & PROT_READ ? 'r' : '-',
		    map->prot & PROT_WRITE ? 'w' : '-', map->prot & PROT_EXEC ? 'x' : '-',
		    map->flags & MAP_SHARED ? 's' : 'p');
	print_name(text, &map->header, map->path);
}

static void print_comm(struct buffer *text, const struct record_comm *comm)
{
	text_string(text,
		    comm->header.misc & PERF_RECORD_MISC_COMM_EXEC ? "COMM exec: " : "COMM: ");
	print_name(text, &comm->header, comm->comm);
	text_printf(text, ":%d/%d", comm->pid, comm->tid);
}

static void print_task(struct buffer *text, const struct record_task *task)
{
	text_printf(text, "%s(%d:%d):(%d:%d)",
		    task->header.type == PERF_RECORD_FORK ? "FORK" : "EXIT", task->pid, task->tid,
		    task->ppid, task->ptid);
}

static void print_switch(struct buffer *text, const struct record_thread *other)
{
	bool wide = other->header.type == PERF_RECORD_SWITCH_CPU_WIDE;
	bool out = other->header.misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool preempted = out && other->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	text_printf(text, "SWITCH%s %-3s %-7s", wide ? "_CPU_WIDE" : "", out ? "OUT" : "IN",
		    preempted ? "preempt" : "");
	if (wide)
		text_printf(text, "  %s pid/tid: %5d/%-5d", out ? "next" : "prev", other->pid,
			    other->tid);
}

static void print_ksymbol(struct buffer *text, const struct record_ksymbol *symbol)
{
	text_printf(text, "KSYMBOL addr %" PRIx64 " len %u type %u flags 0x%x name ", symbol->start,
		    symbol->length, symbol->type, symbol->flags);
	print_name(text, &symbol->header, symbol->name);
}

static void print_poked_bytes(struct buffer *text, const char *age, struct bytes bytes)
{
	for (size_t at = 0; at < bytes.size; at += POKE_BYTES_PER_LINE) {
		text_printf(text, "\n            %s bytes:", age);
		text_bytes(text, bytes.data + at, MIN(bytes.size - at, POKE_BYTES_PER_LINE));
	}
}

static void print_poke(struct buffer *text, const struct view *view, struct reader body)
{
	u64 address = read_u64(&body);
	u32 lengths = read_u32(&body);
	struct place place = view ? place_of(view_locate(view, address)) : (struct place){};

	text_printf(text, "TEXT_POKE %" PRIx64 " ", address);
	if (place.symbol) {
		text_escaped(text, place_name(&place));
		text_printf(text, "+0x%" PRIx64, place.offset);
	}
	text_printf(text, " old len %u new len %u", (u16)lengths, lengths >> 16);
	print_poked_bytes(text, "Old", read_bytes(&body, (u16)lengths));
	print_poked_bytes(text, "New", read_bytes(&body, lengths >> 16));
}

static void print_namespaces(struct buffer *text, struct reader body)
{
	u32 pid = read_u32(&body), tid = read_u32(&body), count = read_u64(&body);

	text_printf(text, "NAMESPACES %d/%d - nr_namespaces: %u\n\t\t[", pid, tid, count);
	for (u32 i = 0; i < count && body.left; i++) {
		u64 device = read_u64(&body), inode = read_u64(&body);

		text_printf(text, "%s%u/%s: %" PRIu64 "/%#" PRIx64 "%s",
			    i && i % 4 == 0 ? "\n\t\t " : "", i,
			    i < ARRAY_SIZE(namespaces) ? namespaces[i] : "UNKNOWN", device, inode,
			    i + 1 < count ? ", " : "]");
	}
}

static void print_bpf(struct buffer *text, struct reader body)
{
	u32 kind = read_u32(&body), id = read_u32(&body);

	text_printf(text, "BPF_EVENT type %u, flags %u, id %u", (u16)kind, kind >> 16, id);
}

void record_text(struct buffer *text, const struct perf_event_header *header,
		 const struct view *view)
{
	struct reader body = { (const u8 *)(header + 1), header->size - sizeof(*header), false };
	const void *record = header;

	text_string(text, "PERF_RECORD_");
	switch (header->type) {
	case PERF_RECORD_MMAP:
		print_mmap(text, record);
		break;
	case PERF_RECORD_MMAP2:
		print_mmap2(text, record);
		break;
	case PERF_RECORD_COMM:
		print_comm(text, record);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		print_task(text, record);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		print_switch(text, record);
		break;
	case PERF_RECORD_LOST:
		read_u64(&body);
		text_printf(text, "LOST lost %" PRIu64, read_u64(&body));
		break;
	case PERF_RECORD_KSYMBOL:
		print_ksymbol(text, record);
		break;
	case PERF_RECORD_BPF_EVENT:
		print_bpf(text, body);
		break;
	case PERF_RECORD_TEXT_POKE:
		print_poke(text, view, body);
		break;
	case PERF_RECORD_NAMESPACES:
		print_namespaces(text, body);
		break;
	case PERF_RECORD_CGROUP:
		text_printf(text, "CGROUP cgroup: %" PRIu64 " ", read_u64(&body));
		if (body.at)
			print_name(text, header, (const char *)body.at);
		break;
	default:
		break;
	}
	text_char(text, '\n');
}
