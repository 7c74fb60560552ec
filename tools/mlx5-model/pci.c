// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The PCI function: its configuration space and its registers. */
#include <linux/pci_regs.h>

#include "qp.h"

#define DEVICE_CONNECTX5_VF 0x1018
#define CLASS_INFINIBAND 0x0207
#define MSIX_CAP 0x40

/* BAR 0 starts with these, and each of its later pages is a UAR. */
#define REG_FIRMWARE_REVISION 0x0
#define REG_INTERFACE_REVISION 0x4
#define REG_QUEUE_HIGH 0x10
#define REG_QUEUE_LOW 0x14
#define REG_QUEUE_DOORBELL 0x18
#define REG_HEALTH_COUNTER 0x1010
#define MSIX_TABLE 0x4000
#define MSIX_PENDING 0x5000
#define BAR0_SIZE BIT(LOG_UARS + PAGE_SHIFT)

#define INTERFACE_REVISION 5
/* 2^5 commands of 2^6 bytes */
#define QUEUE_SHAPE 0x56

/* Of a doorbell of 8 bytes, the last 4 name the queue. */
#define UAR_ARM_CQ 0x24
#define UAR_ARM_EQ 0x40
#define UAR_SEND 0x804
#define UAR_SEND_STRIDE 0x100

static uint8_t config[PCI_CFG_SPACE_SIZE], writable[PCI_CFG_SPACE_SIZE];
static uint32_t queue_high, queue_low, health;

static void define(unsigned int offset, unsigned int size, uint32_t value, uint32_t mask)
{
	memcpy(config + offset, &value, size);
	memcpy(writable + offset, &mask, size);
}

void pci_init(void)
{
	define(PCI_VENDOR_ID, 2, CONTROL_VENDOR, 0);
	define(PCI_DEVICE_ID, 2, DEVICE_CONNECTX5_VF, 0);
	define(PCI_COMMAND, 2, 0,
	       PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE);
	define(PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0);
	define(PCI_CLASS_DEVICE, 2, CLASS_INFINIBAND, 0);
	define(PCI_BASE_ADDRESS_0, 4, 0, (uint32_t)-BAR0_SIZE);
	define(PCI_BASE_ADDRESS_0 + 4 * CONTROL_BAR, 4, 0, (uint32_t)-BIT(PAGE_SHIFT));
	define(PCI_SUBSYSTEM_VENDOR_ID, 2, CONTROL_SUBSYSTEM_VENDOR, 0);
	define(PCI_SUBSYSTEM_ID, 2, CONTROL_SUBSYSTEM_ID, 0);
	define(PCI_CAPABILITY_LIST, 1, MSIX_CAP, 0);
	define(MSIX_CAP, 1, PCI_CAP_ID_MSIX, 0);
	define(MSIX_CAP + PCI_MSIX_FLAGS, 2, MSIX_VECTORS - 1,
	       PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
	define(MSIX_CAP + PCI_MSIX_TABLE, 4, MSIX_TABLE, 0);
	define(MSIX_CAP + PCI_MSIX_PBA, 4, MSIX_PENDING, 0);
}

static uint32_t pci_config_read(unsigned int offset, unsigned int size)
{
	uint32_t value = 0;

	if (offset + size <= sizeof(config))
		memcpy(&value, config + offset, size);
	return value;
}

static void deliver_pending(void)
{
	uint32_t flags = pci_config_read(MSIX_CAP + PCI_MSIX_FLAGS, 2);

	msix_update((flags & PCI_MSIX_FLAGS_ENABLE) && !(flags & PCI_MSIX_FLAGS_MASKALL));
}

static void pci_config_write(unsigned int offset, unsigned int size, uint32_t value)
{
	for (; size && offset < sizeof(config); size--, offset++, value >>= 8)
		config[offset] = (config[offset] & ~writable[offset]) | (value & writable[offset]);
	deliver_pending();
}

static uint64_t bar_offset(unsigned int bar, uint64_t address)
{
	return address - pci_config_read(PCI_BASE_ADDRESS_0 + 4 * bar, 4);
}

/* The bytes at @address, if they are plain memory of the device */
static void *plain_memory(uint64_t address, unsigned int size)
{
	uint64_t offset = bar_offset(CONTROL_BAR, address);

	if (offset <= sizeof(control) - size)
		return (char *)&control + offset;
	offset = bar_offset(0, address) - MSIX_TABLE;
	return offset <= sizeof(msix_table) - size ? (char *)msix_table + offset : NULL;
}

static uint64_t pci_memory_read(uint64_t address, unsigned int size)
{
	void *bytes = plain_memory(address, size);
	uint64_t value = 0;

	if (bytes) {
		memcpy(&value, bytes, size);
		return value;
	}
	switch (bar_offset(0, address)) {
	case REG_FIRMWARE_REVISION:
		return htobe32(1);
	case REG_INTERFACE_REVISION:
		return htobe32(INTERFACE_REVISION << 16);
	case REG_QUEUE_LOW:
		return htobe32(queue_low | QUEUE_SHAPE);
	case REG_HEALTH_COUNTER:
		return htobe32(++health);
	default:
		return 0;
	}
}

static void write_register(uint64_t offset, uint32_t value)
{
	uint32_t uar = offset >> PAGE_SHIFT, at = offset % BIT(PAGE_SHIFT);

	if (offset == REG_QUEUE_HIGH)
		queue_high = value;
	else if (offset == REG_QUEUE_LOW)
		queue_low = value & -BIT(PAGE_SHIFT);
	else if (offset == REG_QUEUE_DOORBELL)
		command_doorbell((uint64_t)queue_high << 32 | queue_low, value);
	else if (!object_find(KIND_UAR, uar))
		return;
	else if (at == UAR_ARM_CQ)
		cq_arm(uar, value);
	else if (at == UAR_ARM_EQ)
		eq_arm(value >> 24, value & 0xffffff);
	else if (at >= UAR_SEND && (at - UAR_SEND) % UAR_SEND_STRIDE == 0)
		qp_doorbell(uar, value >> 8);
}

static void pci_memory_write(uint64_t address, unsigned int size, uint64_t value)
{
	void *bytes = plain_memory(address, size);

	if (bytes) {
		memcpy(bytes, &value, size);
		deliver_pending();
		return;
	}
	for (unsigned int done = 0; done + 4 <= size; done += 4, value >>= 32)
		write_register(bar_offset(0, address) + done, be32toh(value));
}

const struct function pci_function = {
	pci_config_read, pci_config_write, pci_memory_read, pci_memory_write
};
