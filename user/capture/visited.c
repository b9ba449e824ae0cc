// SPDX-License-Identifier: MIT
#include "capture/visited.h"

#include "pt/scan.h"
#include "pt/sync.h"

#define PAGE_BITS 12

static int by_value(const void *a, const void *b)
{
	return (load64(a) > load64(b)) - (load64(a) < load64(b));
}

static void settle(struct visited *visited)
{
	u64 *pages = visited->pages.at;
	size_t kept = 0;

	if (visited->settled == visited->pages.nr)
		return;
	qsort(pages, visited->pages.nr, sizeof(*pages), by_value);
	for (size_t i = 0; i < visited->pages.nr; i++)
		if (!kept || pages[kept - 1] != pages[i])
			pages[kept++] = pages[i];
	visited->pages.nr = visited->settled = kept;
}

static void visit(struct visited *visited, u64 ip)
{
	u64 page = ip >> PAGE_BITS, *recent = &visited->recent[page % VISITED_RECENT];

	if (likely(*recent == page))
		return;
	*recent = page;
	visited->failed |= !array_push(&visited->pages, page);
	if (visited->pages.nr > 2 * visited->settled + VISITED_RECENT)
		settle(visited);
}

static void scan_packets(struct visited *visited, u64 *last_ip, const u8 *data, size_t size)
{
	struct pt_packet packet;
	u8 item_size = 0;

	for (size_t at = 0; at < size && pt_packet_parse(data + at, size - at, &item_size, &packet);
	     at += packet.size) {
		if (packet.type == PT_PACKET_PSB)
			*last_ip = 0;
		if (packet.type >= PT_PACKET_TIP && packet.type <= PT_PACKET_FUP) {
			*last_ip = pt_packet_ip(&packet, *last_ip);
			visit(visited, *last_ip);
		}
	}
}

/* The few offsets among the scanner's addresses can only add a file, never hide one. */
static void scan_fast(struct visited *visited, const u8 *data, size_t size)
{
	struct pt_scanner scanner;
	struct pt_window window;

	pt_scan_start(&scanner, &(struct pt_config){}, data, size, 0, false);
	while (pt_scan_window(&scanner, &window))
		for (u32 i = 0; i < window.nr_ips; i++)
			visit(visited, window.ips[i]);
}

void visited_scan(struct visited *visited, u32 stream, const u8 *data, size_t size)
{
	size_t first = pt_next_psb(data, size, 0), last = pt_previous_psb(data, size, size);

	while (!visited->failed && visited->last_ips.nr <= stream)
		visited->failed = !array_push(&visited->last_ips, 0);
	if (visited->failed)
		return;
	/* The fast scanner needs a PSB to start from, and does not hand its last IP on. */
	scan_packets(visited, &visited->last_ips.at[stream], data, first);
	if (first < last)
		scan_fast(visited, data + first, last - first);
	scan_packets(visited, &visited->last_ips.at[stream], data + last, size - last);
}

bool visited_any(struct visited *visited, u64 start, u64 length)
{
	size_t low = 0, high;

	settle(visited);
	for (high = visited->pages.nr; low < high;) {
		size_t middle = (low + high) / 2;

		if (visited->pages.at[middle] < start >> PAGE_BITS)
			low = middle + 1;
		else
			high = middle;
	}
	return visited->failed ||
	       (low < visited->pages.nr && visited->pages.at[low] << PAGE_BITS < start + length);
}

void visited_free(struct visited *visited)
{
	free(visited->pages.at);
	free(visited->last_ips.at);
}
