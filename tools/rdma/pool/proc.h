/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What /proc says about shared MRs. Each walk skips what it may not read or
 * what has gone, and stops at the first nonzero result, which it returns.
 */
#ifndef POOL_PROC_H
#define POOL_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define POOL_EXPORT_LINK "anon_inode:[rdma-share]"

/* The length is 0 where there is no such range. */
struct proc_range {
	uint64_t offset;
	uint64_t length;
	uint32_t access;
};

/* One "rdma-mr:" line of fdinfo, or an "rdma-revoked:" one, which has no @mr or @pdn. */
struct proc_hold {
	char device[64];
	uint64_t mr_id;		/* of an export fd's MR, if the kernel has them; or 0 */
	uint32_t mrn;
	uint32_t pdn;
	uid_t uid;
	struct proc_range mr;
	struct proc_range grant;
	struct proc_range view;
	uint64_t tag;
	bool is_handle;
	bool revoked;
};

struct proc_fd {
	pid_t pid;
	int fd;
	const char *link;
};

int proc_each_process(int (*visit)(pid_t pid, void *arg), void *arg);
int proc_each_fd(pid_t pid, int (*visit)(const struct proc_fd *fd, void *arg), void *arg);
int proc_each_hold(const struct proc_fd *fd,
		   int (*visit)(const struct proc_hold *hold, void *arg), void *arg);

/* Whether the walks show every process of the host */
bool proc_shows_all(void);
/* Whether this process may not read that one's fds */
bool proc_is_hidden(pid_t pid);

/* False unless @fd is an export fd that holds an MR. */
bool proc_export_hold(const struct proc_fd *fd, struct proc_hold *hold);
bool proc_own_export_hold(int fd, struct proc_hold *hold);

/* Whether these live holds are on one MR */
bool proc_same_mr(const struct proc_hold *a, const struct proc_hold *b);

#define PROC_COMMAND_MAX 128
/* A process's name and real user. False if it has gone. */
bool proc_status(pid_t pid, char command[PROC_COMMAND_MAX], uid_t *uid);

/* An O_PATH fd, which has no effect on whatever the file turns out to be. */
int proc_open_path(const struct proc_fd *fd);

#endif /* POOL_PROC_H */
