// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * QEMU gives a device in another process the guest's memory as it is, even if
 * there is an IOMMU. So the model walks the tables that the guest has given to
 * QEMU's amd-iommu, with no cache, as that would.
 */
#include <inttypes.h>

#include "model.h"

#define DEVICE_TABLE_REGISTER 0xfed80000
#define DEVICE_ENTRY_WORDS 4
#define IO_PAGE BIT_ULL(12)
#define LEVEL_BITS 9
#define ADDRESS_BITS (BIT_ULL(52) - IO_PAGE)
#define READ_OR_WRITE (BIT_ULL(61) | BIT_ULL(62))

enum {
	PRESENT = 1,
	TRANSLATION_VALID = 2,
};

/* An entry names the level of the table that it points to, or one of these. */
enum {
	PLAIN_PAGE = 0,
	SIZED_PAGE = 7,
};

static bool translates;
static uint64_t device_table;

void iommu_init(char **argv)
{
	for (; *argv; argv++)
		translates |= !strncmp(*argv, "amd-iommu", strlen("amd-iommu"));
}

uint64_t iommu_contiguous(uint64_t page_size)
{
	return translates ? IO_PAGE : page_size;
}

static uint64_t entry_of(uint64_t table, uint64_t index)
{
	return *(uint64_t *)physical_memory((table & ADDRESS_BITS) + index * sizeof(uint64_t),
					    sizeof(uint64_t));
}

static unsigned int next_level(uint64_t entry)
{
	return (entry >> 9) & 7;
}

static uint64_t walk(uint64_t address)
{
	uint64_t entry, size;

	device_table = device_table ?: guest_register(DEVICE_TABLE_REGISTER);
	entry = entry_of(device_table, DEVICE_ENTRY_WORDS * (PCI_SLOT_NUMBER << 3));
	if (!device_table || !(entry & PRESENT) || !(entry & TRANSLATION_VALID) ||
	    !next_level(entry))
		fatal("the guest does not translate the device's addresses");

	do {
		size = IO_PAGE << (LEVEL_BITS * (next_level(entry) - 1));
		entry = entry_of(entry, address / size % BIT(LEVEL_BITS));
		if (!(entry & PRESENT) || !(entry & READ_OR_WRITE))
			fatal("DMA at %#" PRIx64 " is not mapped in the IOMMU", address);
	} while (next_level(entry) != PLAIN_PAGE && next_level(entry) != SIZED_PAGE);

	/* The lowest address bit that is clear is the highest bit of an offset in the page. */
	if (next_level(entry) == SIZED_PAGE)
		size = 2 * BIT_ULL(__builtin_ctzll(~entry & ADDRESS_BITS));
	return (entry & ADDRESS_BITS & -size) + address % size;
}

void *guest_memory(uint64_t address, uint64_t length)
{
	uint64_t start;

	if (!translates)
		return physical_memory(address, length);

	start = walk(address);
	for (uint64_t at = IO_PAGE - address % IO_PAGE; at < length; at += IO_PAGE)
		if (walk(address + at) != start + at)
			fatal("DMA of %" PRIu64 " bytes at %#" PRIx64 " is in pieces", length,
			      address);
	return physical_memory(start, length);
}
