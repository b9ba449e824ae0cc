// SPDX-License-Identifier: GPL-2.0-only
/* Where the bytes go: tables of physical addresses (ToPA), or a single range. */
#include "model.h"

#include "exec/address-spaces.h"
#include "qemu/rcu.h"

#define PAGE_BYTES 4096
#define INDEX_SHIFT 7

#define ENTRY_END BIT_ULL(0)
#define ENTRY_INT BIT_ULL(2)
#define ENTRY_STOP BIT_ULL(4)
#define ENTRY_RESERVED (BIT_ULL(1) | BIT_ULL(3) | BIT_ULL(5) | BIT_ULL(10) | BIT_ULL(11))

/* With a single region, the interrupt comes this many bytes before its end. */
#define EARLY_INTERRUPT 384

/* With page_poison=1, Linux fills free pages with this. */
#define FREE_PAGE_BYTE 0xaa

uint64_t output_pointers(const struct output *output)
{
	return output->offset << 32 | output->index | 0x7f;
}

static void operational_error(struct pt *pt, const char *reason)
{
	report(pt, "violation", "operational error: %s (base %#" PRIx64 ", pointers %#" PRIx64 ")",
	       reason, pt->output.base, output_pointers(&pt->output));
	pt->error = true;
}

/* NULL unless all of it is RAM. */
static void *find_ram(uint64_t address, uint64_t size)
{
	hwaddr offset, length = size;
	MemoryRegion *region;

	RCU_READ_LOCK_GUARD();
	region = address_space_translate(&address_space_memory, address, &offset, &length, true,
					 MEMTXATTRS_UNSPECIFIED);
	if (!memory_access_is_direct(region, true) || length < size)
		return NULL;
	return qemu_map_ram_ptr(region->ram_block, offset);
}

static bool is_free_page(const uint8_t *place)
{
	const uint8_t *page = QEMU_ALIGN_PTR_DOWN(place, PAGE_BYTES);

	return *place == FREE_PAGE_BYTE && !memcmp(page, page + 1, PAGE_BYTES - 1);
}

static const char *enter_region(struct output *output, uint64_t address, uint64_t size)
{
	if (address & (size - 1))
		return "the region is not aligned to its size";
	if (output->offset >= size)
		return "the offset is outside the region";
	output->region = find_ram(address, size);
	output->size = size;
	output->interrupt_at = 0;
	output->stop_when_full = false;
	return output->region ? NULL : "the region is not in RAM";
}

static const char *enter_table(struct output *output)
{
	const void *table = find_ram(output->base, PAGE_BYTES);

	if (output->base % PAGE_BYTES)
		return "the table is not aligned";
	if (!table)
		return "the table is not in RAM";
	if (switches[POISON] && is_free_page(table))
		return "the table is in a free page";
	memcpy(output->cached_table, table, PAGE_BYTES);
	return NULL;
}

static uint64_t read_entry(const struct output *output, uint32_t index)
{
	if (switches[CACHE_TOPA] && index < ARRAY_SIZE(output->cached_table))
		return output->cached_table[index];
	return ldq_le_phys(&address_space_memory, output->base + 8 * index);
}

static const char *load_entry(struct pt *pt)
{
	struct output *output = &pt->output;
	uint32_t index = output->index >> INDEX_SHIFT;
	uint64_t entry = read_entry(output, index), address = entry & -PAGE_BYTES;
	bool many_regions = capabilities(pt)->many_regions;
	const char *error;

	if (entry & ENTRY_RESERVED || entry >> env_archcpu(pt->env)->phys_bits)
		return "the entry has reserved bits";
	if (!many_regions && index && (!(entry & ENTRY_END) || address != output->base))
		return "the second entry must link to its own table";
	if (entry & ENTRY_END) {
		if (!index)
			return "the table starts with END";
		if (entry & (ENTRY_INT | ENTRY_STOP))
			return "END comes with INT or STOP";
		output->base = address;
		output->index = 0;
		return enter_table(output) ?: load_entry(pt);
	}

	error = enter_region(output, address, (uint64_t)PAGE_BYTES << extract64(entry, 6, 4));
	output->stop_when_full = entry & ENTRY_STOP;
	if (entry & ENTRY_INT)
		output->interrupt_at = output->size - (many_regions ? 0 : EARLY_INTERRUPT);
	return error;
}

static const char *load_range(struct output *output)
{
	uint64_t size = (output->index | 0x7f) + 1ull;

	if (!is_power_of_2(size))
		return "the mask has holes";
	return enter_region(output, output->base, size);
}

void output_start(struct pt *pt)
{
	struct output *output = &pt->output;
	const char *error;

	output->base_at_start = output->base;
	output->pointers_at_start = output_pointers(output);
	if (!triggered(pt))
		return;
	error = pt->ctl & CTL_TOPA ? enter_table(output) ?: load_entry(pt) : load_range(output);
	if (error)
		operational_error(pt, error);
}

static void leave_full_region(struct pt *pt)
{
	struct output *output = &pt->output;
	const char *error;

	if (output->stop_when_full) {
		pt->stopped = true;
		return;
	}
	output->offset = 0;
	if (!(pt->ctl & CTL_TOPA))
		return;
	output->index += 1 << INDEX_SHIFT;
	error = load_entry(pt);
	if (error)
		operational_error(pt, error);
}

static void store(struct pt *pt, uint8_t *place, uint8_t value)
{
	if (switches[POISON] && is_free_page(place))
		report(pt, "violation", "trace written to a free page");
	*place = value;
}

static void release_oldest(struct pt *pt)
{
	const struct held_byte *byte = &pt->output.held[pt->output.held_out++ % HELD_BYTES];

	store(pt, byte->place, byte->value);
}

static void hold(struct pt *pt, uint8_t *place, uint8_t value)
{
	struct output *output = &pt->output;

	if (output->held_in - output->held_out == HELD_BYTES)
		release_oldest(pt);
	output->held[output->held_in++ % HELD_BYTES] = (struct held_byte){ place, value };
}

void output_flush(struct pt *pt)
{
	while (pt->output.held_out != pt->output.held_in)
		release_oldest(pt);
}

/* Byte by byte, so that STOP tears the packet that it falls in. */
void output_write(struct pt *pt, const uint8_t *bytes, unsigned int size)
{
	struct output *output = &pt->output;

	for (unsigned int i = 0; i < size && triggered(pt); i++) {
		uint8_t *place = output->region + output->offset++;

		if (switches[HOLD_OUTPUT])
			hold(pt, place, bytes[i]);
		else
			store(pt, place, bytes[i]);
		pt->bytes_since_psb++;
		if (output->offset == output->interrupt_at)
			pmu_request_pmi(pt);
		if (output->offset == output->size)
			leave_full_region(pt);
	}
}
