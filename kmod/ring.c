// SPDX-License-Identifier: GPL-2.0
#include <linux/io.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "compat.h"
#include "ring.h"

/* A ring that does not fit is an error for its owner, not a reason to kill others. */
#define GFP_RING (GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)
#define GFP_RING_IF_EASY ((GFP_RING & ~__GFP_RETRY_MAYFAIL) | __GFP_NORETRY)

static_assert(PAGE_SIZE == PTCAP_PAGE_SIZE);
static_assert(sizeof(struct ptcap_ring_status) <= PAGE_SIZE);

static unsigned long page_count_of(const struct ptcap_ring *ring)
{
	return ring->size >> PAGE_SHIFT;
}

static void *alloc_one_page(const struct ptcap_ring *ring)
{
	struct page *page = alloc_pages_node(cpu_to_node(ring->cpu), GFP_RING, 0);

	return page ? page_address(page) : NULL;
}

static void *alloc_array(const struct ptcap_ring *ring, size_t count, size_t size)
{
	return kvzalloc_node(array_size(count, size), GFP_KERNEL_ACCOUNT, cpu_to_node(ring->cpu));
}

/* Takes the largest block to be had, from 2^@order pages down to 2^@min_order. */
static struct page *alloc_region(int node, unsigned int *order, unsigned int min_order)
{
	for (; *order > min_order; --*order) {
		struct page *page = alloc_pages_node(node, GFP_RING_IF_EASY, *order);

		if (page)
			return page;
	}
	return alloc_pages_node(node, GFP_RING, *order);
}

static int alloc_regions(struct ptcap_ring *ring)
{
	bool single = ptcap_caps.flags & PTCAP_CAP_SINGLE_REGION;
	unsigned long pages = page_count_of(ring), done = 0;
	unsigned int order = ilog2(pages);

	while (done < pages) {
		struct page *page;

		if (fatal_signal_pending(current))
			return -EINTR;
		if (ptcap_topa_needs_table(&ring->topa)) {
			u64 *table = alloc_one_page(ring);

			if (!table)
				return -ENOMEM;
			ptcap_topa_add_table(&ring->topa, table, virt_to_phys(table));
		}

		/* Blocks come aligned to their size, as regions must be. */
		if (!single)
			order = min(order, ptcap_topa_region_order(pages, pages - done));
		page = alloc_region(cpu_to_node(ring->cpu), &order, single ? order : 0);
		if (!page)
			return -ENOMEM;
		ptcap_topa_add_region(&ring->topa, page_to_phys(page), order);

		/* Each page gets a count of its own, for the mappings to hold. */
		split_page(page, order);
		for (unsigned long i = 0; i < 1UL << order; i++)
			ring->pages[done++] = page + i;
		cond_resched();
	}
	return 0;
}

static int populate(struct ptcap_ring *ring)
{
	unsigned long pages = page_count_of(ring);
	struct ptcap_topa *topa = &ring->topa;

	if (account_locked_vm(current->mm, pages, true))
		return -EDQUOT;
	/* The refund goes to this address space, whoever closes the session. */
	ring->charged_mm = current->mm;
	mmgrab(ring->charged_mm);

	ring->status = alloc_one_page(ring);
	ring->user_tail = alloc_one_page(ring);
	ring->label = alloc_one_page(ring);
	ring->pages = alloc_array(ring, pages, sizeof(struct page *));
	topa->first_page = alloc_array(ring, pages + 1, sizeof(*topa->first_page));
	topa->tables =
		alloc_array(ring, DIV_ROUND_UP(pages, PTCAP_TABLE_REGIONS), sizeof(*topa->tables));
	if (!ring->status || !ring->user_tail || !ring->label || !ring->pages ||
	    !topa->first_page || !topa->tables)
		return -ENOMEM;
	return alloc_regions(ring);
}

struct ptcap_ring *ptcap_ring_alloc(struct ptcap_session *session, unsigned int cpu, u64 size)
{
	struct ptcap_ring *ring = kzalloc_node(sizeof(*ring), GFP_KERNEL_ACCOUNT, cpu_to_node(cpu));
	int err;

	if (!ring)
		return ERR_PTR(-ENOMEM);
	ring->session = session;
	ring->cpu = cpu;
	ring->size = size;
	err = populate(ring);
	if (err) {
		ptcap_ring_free(ring);
		return ERR_PTR(err);
	}
	return ring;
}

void ptcap_ring_free(struct ptcap_ring *ring)
{
	if (ring->charged_mm) {
		account_locked_vm(ring->charged_mm, page_count_of(ring), false);
		mmdrop(ring->charged_mm);
	}
	if (ring->runaway) {
		pr_crit("CPU %u does not stop tracing; its ring stays allocated\n", ring->cpu);
		return;
	}

	if (ring->label)
		WRITE_ONCE(ring->label->magic, 0);
	free_page((unsigned long)ring->label);
	for (unsigned long i = 0; ring->pages && i < page_count_of(ring) && ring->pages[i]; i++) {
		__free_page(ring->pages[i]);
		cond_resched();
	}
	for (u32 i = 0; i < ring->topa.nr_tables; i++)
		free_page((unsigned long)ring->topa.tables[i].entries);
	kvfree(ring->topa.tables);
	kvfree(ring->topa.first_page);
	kvfree(ring->pages);
	free_page((unsigned long)ring->user_tail);
	free_page((unsigned long)ring->status);
	kfree(ring);
}

static int map_page(struct vm_area_struct *vma, void *address)
{
	if (vma_pages(vma) != 1)
		return -EINVAL;
	return vm_insert_page(vma, vma->vm_start, virt_to_page(address));
}

static int map_data(struct ptcap_ring *ring, struct vm_area_struct *vma)
{
	unsigned long length = vma->vm_end - vma->vm_start;
	int err = 0;

	if (length != ring->size && length != 2 * ring->size)
		return -EINVAL;
	for (unsigned long done = 0; !err && done < length; done += ring->size) {
		unsigned long count = page_count_of(ring);

		err = vm_insert_pages(vma, vma->vm_start + done, ring->pages, &count);
	}
	return err;
}

int ptcap_ring_mmap(struct ptcap_ring *ring, unsigned int kind, struct vm_area_struct *vma)
{
	bool writable = kind == PTCAP_MAP_TAIL;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (!writable && (vma->vm_flags & VM_WRITE))
		return -EACCES;
	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP, VM_MAYEXEC | (writable ? 0 : VM_MAYWRITE));

	switch (kind) {
	case PTCAP_MAP_STATUS:
		return map_page(vma, ring->status);
	case PTCAP_MAP_TAIL:
		return map_page(vma, ring->user_tail);
	case PTCAP_MAP_DATA:
		return map_data(ring, vma);
	default:
		return -EINVAL;
	}
}
