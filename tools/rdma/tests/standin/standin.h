/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A stand-in for the kernel, under the real libibverbs and its providers.
 * Linking it replaces ioctl(), and hides the machine's own devices. They are
 * read from $SYSFS_PATH instead, and each is opened as /dev/zero.
 */
#ifndef TESTS_STANDIN_H
#define TESTS_STANDIN_H

#include <stdbool.h>
#include <stdint.h>
#include <rdma/ib_user_share.h>

/* What a handle names. Nothing in it changes, so an import is a copy. */
struct standin_object {
	uint16_t type;			/* UVERBS_OBJECT_* */
	bool shareable;
	uint32_t pdn;
	struct ib_uverbs_share_mr_info info;
};

struct standin {
	unsigned int calls;
	unsigned int live_handles;
	/* If not 0, the errno of PD_QUERY and QUERY_MR. */
	int query_errno;
	/* Be a kernel without the series. */
	bool stock;
	/* The PD of the last QP made. */
	uint32_t qp_pdn;
};

extern struct standin standin;

/* NULL if there is no such handle. */
struct standin_object *standin_lookup(uint32_t handle);

#endif /* TESTS_STANDIN_H */
