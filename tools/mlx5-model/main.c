// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <stdio.h>

#include "qp.h"

#define TIMER_MS 2

int main(int argc, char **argv)
{
	bool waiting = false;
	uint64_t due = 0;

	if (argc < 3)
		errx(2, "usage: mlx5-model LOG QEMU [ARG...]");
	qemu = qemu_start(argv + 2);
	if (!freopen(argv[1], "w", stderr))
		fatal("cannot write %s: %m", argv[1]);
	setlinebuf(stderr);

	iommu_init(argv + 2);
	pci_init();
	while (qemu_serve(&pci_function, waiting ? TIMER_MS : -1)) {
		/* Any access may have left something waiting. */
		waiting = true;
		if (now_ms() < due)
			continue;
		waiting = command_timer();
		waiting |= qp_timer();
		due = now_ms() + TIMER_MS;
	}
	return 0;
}
