// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Interrupts. One that is raised while it is masked stays pending. */
#include <linux/pci_regs.h>

#include "model.h"

struct vector msix_table[MSIX_VECTORS];
static uint32_t pending;
static bool enabled;

void msix_update(bool enable)
{
	enabled = enable;
	for (int i = 0; enabled && i < MSIX_VECTORS; i++) {
		if (!(pending & BIT(i)) || (msix_table[i].masked & PCI_MSIX_ENTRY_CTRL_MASKBIT))
			continue;
		pending &= ~BIT(i);
		guest_interrupt(msix_table[i].address, msix_table[i].data);
	}
}

void msix_raise(unsigned int vector)
{
	pending |= BIT(vector);
	msix_update(enabled);
}
