// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* pool_churn DEVICE: keep replacing the oldest of many MRs, as a registration cache does. */
#include "pool/fixture.h"

/* More than one netlink message holds */
#define MRS	300

int main(int argc, char **argv)
{
	struct ibv_pd *pd = argc == 2 ? ibv_alloc_pd(open_device(argv[1])) : NULL;
	static struct ibv_mr *mrs[MRS];
	static char byte;

	CHECK(pd);
	for (unsigned long i = 0;; i++) {
		struct ibv_mr **mr = &mrs[i % MRS];

		CHECK(!*mr || !ibv_dereg_mr(*mr));
		*mr = ibv_reg_mr(pd, &byte, 1, 0);
		CHECK(*mr);
		if (i == MRS)
			dprintf(STDOUT_FILENO, "up\n");
	}
}
