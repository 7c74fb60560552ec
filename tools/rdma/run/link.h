/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * How the processes of a run talk to its keeper: the one process that lasts as
 * long as the run, and holds the fds that the others have in common.
 */
#ifndef RUN_LINK_H
#define RUN_LINK_H

#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "environment.h"

/**
 * struct piece - What an export fd is believed to hold
 * @device: st_rdev of the uverbs device
 * @file_dev: st_dev of the file
 * @file_ino: st_ino of the file
 * @offset: First byte in the file
 * @length: Number of bytes, or 0 for the run's PD
 * @access: IB_UVERBS_ACCESS_* rights
 *
 * All these numbers get reused, so they only pick an fd to try. The kernel says
 * whether it is the right one.
 */
struct piece {
	uint64_t device;
	uint64_t file_dev;
	uint64_t file_ino;
	uint64_t offset;
	uint64_t length;
	uint64_t access;
};

enum link_op {
	/* Stay until this connection closes. It alone has no answer. */
	LINK_HOLD,
	/* Give an fd of the pool with index @id. */
	LINK_POOL_EXPORT,
	LINK_POOL_FILE,
	/* Give the memfd that holds a struct tally. */
	LINK_TALLY,
	/* Print the summary, as the command is exiting. */
	LINK_SUMMARY,
	/*
	 * Give the next fd after @id that holds @piece. An answer with no fd is a
	 * claim: the asker is to register it, and whoever wants the same waits until
	 * it publishes or hangs up.
	 */
	LINK_FIND,
	/* Keep this fd, which holds @piece. */
	LINK_PUBLISH,
	/* Drop the fd @id, or with 0 every fd, if its memory has no view. */
	LINK_RELEASE,
};

struct link_msg {
	uint64_t token;
	uint64_t op;
	uint64_t id;
	struct piece piece;
};

socklen_t link_address(const struct run *run, struct sockaddr_un *addr);

/* Each returns -1 and sets errno on failure. An fd of -1 is none. */
int link_send(int sock, const struct link_msg *msg, int fd);
int link_receive(int sock, struct link_msg *msg, int *fd);

/* These return a close-on-exec socket. The second has sent LINK_HOLD. */
int link_connect(const struct run *run);
int link_hold(const struct run *run);
/* Unlike close(), this ends a claim even if another thread has forked meanwhile. */
void link_hang_up(int *sock);
#define scoped_link __attribute__((cleanup(link_hang_up))) int

/* Send @msg and @give, and wait for the answer, which overwrites @msg. */
int link_call(const struct run *run, int sock, struct link_msg *msg, int give, int *got);
/* One call on a connection of its own. Returns the fd in the answer, or -1. */
int link_ask(const struct run *run, enum link_op op, uint64_t id);

#endif /* RUN_LINK_H */
