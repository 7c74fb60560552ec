/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A label is a sealed memfd that ties a name to a registration and its file.
 * Every full holder keeps it open, so this record lasts exactly as long as
 * there is something to take back, and never needs cleaning up. Only the user
 * who owns the memfd can have written it.
 */
#ifndef POOL_LABEL_H
#define POOL_LABEL_H

#include "name.h"
#include "offer.h"
#include "proc.h"

#define POOL_LABEL_SHARED	0x1	/* mrn is valid */
#define POOL_LABEL_FILE		0x2	/* the user supplied the file */
#define POOL_LABEL_HUGEPAGES	0x4

/* Servers of later releases read this, so it only grows. */
struct pool_label {
	struct pool_msg msg;
	uint32_t flags;
	uint32_t mrn;
	uint64_t dir_dev;	/* tells one container's /run from another's */
	char name[POOL_NAME_MAX + 1];
	char dir[PATH_MAX];
};

/* Returns the memfd, or -1. */
int pool_label_make(const struct pool_label *label);
/* If @fd is a label, reads it and returns an fd of the caller's own for it. */
int pool_label_open(const struct proc_fd *fd, struct pool_label *label, uid_t *author);
/* Whether @hold is on the MR that @author described in @label. */
bool pool_label_names(const struct pool_label *label, uid_t author,
		      const struct proc_hold *hold);

#endif /* POOL_LABEL_H */
