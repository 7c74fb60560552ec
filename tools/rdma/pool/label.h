/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A label is a sealed memfd that ties a name to a file and its registrations.
 * Every full holder keeps it open, so this record lasts exactly as long as
 * there is something to take back, and never needs cleaning up. Only the user
 * who owns the memfd can have written it. Each change to a pool makes a new one.
 */
#ifndef POOL_LABEL_H
#define POOL_LABEL_H

#include "name.h"
#include "offer.h"
#include "proc.h"

#define POOL_LABEL_TITLE	"rdma-share-label"
#define POOL_LABEL_LINK		"/memfd:" POOL_LABEL_TITLE " (deleted)"

#define POOL_LABEL_SHARED	0x1	/* in version 1: mrn is valid */
#define POOL_LABEL_FILE		0x2	/* the user supplied the file */
#define POOL_LABEL_HUGEPAGES	0x4	/* hugetlb memory */
#define POOL_LABEL_SMALL_PAGES	0x8	/* the user wants no huge pages at all */
#define POOL_LABEL_RESTRICTED	0x10	/* clients of this name get grants */

/* A device that the pool is wanted on, whether or not it is there */
struct pool_label_device {
	char asked[POOL_DEVICE_MAX];	/* the name that the user gave */
	char name[POOL_DEVICE_MAX];	/* the last that it had */
	uint64_t mr_id;
	uint32_t mrn;
	uint32_t shared;		/* the two above are valid */
};

/* Servers of other releases read this, so it only grows. */
struct pool_label {
	/* Version 1 has only these, which describe the first registration. */
	struct pool_msg msg;
	uint32_t flags;
	uint32_t mrn;
	uint64_t dir_dev;	/* tells one container's /run from another's */
	char name[POOL_NAME_MAX + 1];
	char dir[PATH_MAX];

	uint32_t version;
	uint32_t nr_devices;
	uint64_t generation;	/* counts the pool's labels */
	uint64_t asked_size;	/* what its server was started with, before any resize */
	struct pool_more more;
	struct pool_label_device devices[POOL_MAX_DEVICES];
};

/* Returns the memfd, or -1. */
int pool_label_make(struct pool_label *label);
/* If @fd is a label of any version, reads it and returns an fd of the caller's own for it. */
int pool_label_open(const struct proc_fd *fd, struct pool_label *label, uid_t *author);
/*
 * Which of the label's devices has the MR that the export fd @hold is on, or -1.
 * Unless that device has an mr_id, this may be a later MR with the same number.
 */
int pool_label_device_of(const struct pool_label *label, uid_t author,
			 const struct proc_hold *hold);

#endif /* POOL_LABEL_H */
