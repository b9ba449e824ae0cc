// SPDX-License-Identifier: MIT
/* Rings from the kernel's intel_pt driver: the AUX area of each CPU's event. */
#include <cpuid.h>
#include <sys/mman.h>
#include <x86intrin.h>

#include "capture/source.h"

#define MIN_RING (8 * KIB)

static int setup(struct source *source, notice_fn *notice, struct error *err __maybe_unused)
{
	u64 size = MIN_RING;

	while (size < source->ring_size)
		size *= 2;
	if (size != source->ring_size)
		notice("rings are %s: without the ptcap module their size is a power of two",
		       format_size(size).text);
	source->ring_size = size;
	return 0;
}

static void describe(const struct source *source, struct perf_event_attr *attr)
{
	if (!source->overwrite)
		attr->aux_watermark = MIN(source->ring_size / 4, GIB);
}

static int attach(struct source *source, struct ring *ring, const struct sideband_ring *sideband,
		  struct error *err)
{
	struct perf_event_mmap_page *page = sideband->page;
	void *data;

	page->aux_offset = page->data_offset + page->data_size;
	page->aux_size = source->ring_size;
	/* A read-only mapping is what asks the driver to overwrite. */
	data = mmap(NULL, source->ring_size, PROT_READ | (source->overwrite ? 0 : PROT_WRITE),
		    MAP_SHARED | MAP_POPULATE, sideband->fd, (off_t)page->aux_offset);
	if (data == MAP_FAILED)
		return sideband_map_failure(source->ring_size, err);
	ring->data = data;
	ring->size = source->ring_size;
	ring->control = page;
	return 0;
}

/* The kernel's records of earlier gaps are read after the head. */
static bool add_gap(struct ring *ring, struct ring_gap gap)
{
	size_t at = ring->gaps.nr;

	if (!array_push(&ring->gaps, gap))
		return false;
	for (; at && ring->gaps.at[at - 1].position > gap.position; at--)
		ring->gaps.at[at] = ring->gaps.at[at - 1];
	ring->gaps.at[at] = gap;
	return true;
}

static bool poll_ring(struct source *source, struct ring *ring)
{
	struct perf_event_mmap_page *page = ring->control;
	u64 full_at = ring->full_at;

	ring->head = __atomic_load_n(&page->aux_head, __ATOMIC_ACQUIRE);
	/* Laps are not counted. Assume one: what was never written is zero, and holds no PSB. */
	if (source->overwrite) {
		ring->head = ring->head % ring->size + ring->size;
		return true;
	}
	/* With no room at all it stops tracing, and logs nothing. */
	if (!full_at && ring->head - page->aux_tail >= ring->size - 1)
		full_at = ring->head;
	ring->full_at = 0;
	return !full_at ||
	       add_gap(ring, (struct ring_gap){ .position = full_at, .tsc = __rdtsc() });
}

/*
 * The driver finds the tail's page by adding the whole pages of free space to the head's. For a
 * tail inside a page that can be one short, and STOP then lands behind the CPU, which laps unread
 * data.
 */
static void release(struct ring *ring)
{
	struct perf_event_mmap_page *page = ring->control;
	u64 old_tail = page->aux_tail, head;

	__atomic_store_n(&page->aux_tail, ring->tail - ring->tail % CAPTURE_PAGE, __ATOMIC_SEQ_CST);
	/* It may have filled since the poll. Any further on, and it has seen the new tail. */
	head = __atomic_load_n(&page->aux_head, __ATOMIC_SEQ_CST);
	if (head != ring->head && head - old_tail == ring->size - 1)
		ring->full_at = head;
}

static void unmap(struct ring *ring)
{
	if (ring->data)
		munmap((void *)ring->data, ring->size);
}

bool perf_source_note(struct source *source, const struct record_aux *record)
{
	const struct record_trailer *trailer = record_trailer(&record->header);
	struct ring_gap gap = { .position = record->offset + record->size, .time = trailer->time };
	struct ring *ring = source_ring(source, trailer->cpu);

	if (!ring || source->overwrite || !(record->flags & PERF_AUX_FLAG_TRUNCATED))
		return true;
	return add_gap(ring, gap);
}

void perf_source_open(struct source *source)
{
	static const struct source_ops ops = { setup, describe, attach, poll_ring, release, unmap };

	source->ops = &ops;
	for (int subleaf = 0; subleaf < 2; subleaf++) {
		u32 *regs = source->leaf.regs[subleaf];

		__get_cpuid_count(0x14, subleaf, &regs[0], &regs[1], &regs[2], &regs[3]);
	}
}
