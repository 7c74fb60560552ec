// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * QEMU gives a device in another process the guest's memory as it is, even if
 * there is an IOMMU. So the model walks the tables that the guest has given to
 * QEMU's intel-iommu, in legacy mode and with no cache, as that would.
 */
#include <inttypes.h>

#include "model.h"

#define ROOT_TABLE_REGISTER 0xfed90020
#define IO_PAGE BIT_ULL(12)
#define LEVEL_BITS 9
#define ADDRESS_BITS (BIT_ULL(52) - IO_PAGE)

enum {
	PRESENT = 1,
	TRANSLATION_TYPE = 3 << 2,
	ADDRESS_WIDTH = 7,
	READ_OR_WRITE = 3,
	LARGE_PAGE = 1 << 7,
};

static bool translates;
static uint64_t root_table;

void iommu_init(char **argv)
{
	for (; *argv; argv++)
		translates |= !strncmp(*argv, "intel-iommu", strlen("intel-iommu"));
}

uint64_t iommu_contiguous(uint64_t page_size)
{
	return translates ? IO_PAGE : page_size;
}

static uint64_t entry_of(uint64_t table, uint64_t index)
{
	return ((uint64_t *)physical_memory(table & ADDRESS_BITS, IO_PAGE))[index];
}

static uint64_t walk(uint64_t address)
{
	uint64_t contexts, entry;
	int shift;

	root_table = root_table ?: guest_register(ROOT_TABLE_REGISTER);
	contexts = entry_of(root_table, 0);
	entry = entry_of(contexts, 2 * (PCI_SLOT_NUMBER << 3));
	if (!root_table || !(contexts & entry & PRESENT) || (entry & TRANSLATION_TYPE))
		fatal("the guest does not translate the device's addresses");

	shift = 12 + LEVEL_BITS * (2 + (entry_of(contexts, 2 * (PCI_SLOT_NUMBER << 3) + 1) &
					ADDRESS_WIDTH));
	do {
		shift -= LEVEL_BITS;
		entry = entry_of(entry, (address >> shift) % BIT(LEVEL_BITS));
		if (!(entry & READ_OR_WRITE))
			fatal("DMA at %#" PRIx64 " is not mapped in the IOMMU", address);
	} while (BIT_ULL(shift) > IO_PAGE && !(entry & LARGE_PAGE));
	return (entry & ADDRESS_BITS) + address % BIT_ULL(shift);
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
