/* SPDX-License-Identifier: GPL-2.0 */
/* A context that holds a shared PD and MR, in this process or in a child. */
#ifndef RDMA_LIB_HOLDER_H
#define RDMA_LIB_HOLDER_H

#include "conn.h"
#include "dev.h"
#include "peer.h"
#include "proc.h"
#include "share.h"

/**
 * struct holder - Its pointers and fds are those of the process that it is in
 * @proc: That process, unless it is the caller
 * @ibv: The device
 * @context: Opened by the first call that needs it
 * @pd: Its handle for the PD
 * @mr: Its handle for the MR
 * @copy: What @mr points to
 * @pd_handle: The handle in @pd
 * @info: Of @mr
 * @conn: Made by holder_connect()
 * @kept_fd: An export fd from holder_keep(), or -1
 */
struct holder {
	struct proc proc;
	struct ibv_device *ibv;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_mr copy;
	uint32_t pd_handle;
	struct ib_uverbs_share_mr_info info;
	struct conn conn;
	int kept_fd;
};

void holder_init(struct holder *h, const struct dev *dev);
/* The same in a new child, which ends by proc_wait() or proc_kill(). */
int holder_spawn(struct holder *h, const struct dev *dev);
int holder_drop_privileges(struct holder *h, uid_t uid, rlim_t memlock);

/* Registers in the holder's PD, which is a new shareable one if it has none. */
int holder_register(struct holder *h, void *buf, size_t size, unsigned int access);
/* These two return an fd of the caller's: the MR's export fd, and the context. */
int holder_export(struct holder *h);
int holder_context_fd(struct holder *h);
/* Registers, and returns the export fd. */
int holder_share(struct holder *h, void *buf, size_t size, unsigned int access);

/* These leave @fd open in the caller. A holder with no PD imports the MR's. */
int holder_import(struct holder *h, int fd);
int holder_keep(struct holder *h, int fd);

/* Destroys or closes all that it holds, one by one, except the context. */
int holder_release(struct holder *h);

int holder_connect(struct holder *h, struct peer *peer);
/* Connects, and has @peer read and write the whole MR, which should be @mem. */
int holder_check(struct holder *h, struct peer *peer, const void *mem);

/*
 * Runs @fn in the holder's process, on a @request of @size bytes that starts
 * with a copy of the holder. @fn owns its copy of the fd @in. Returns the fd that
 * @fn made, if it made one.
 */
int holder_call(struct holder *h, proc_fn fn, struct holder *request, size_t size, int in);
/* For such a function. A NULL @mr gives -errno. */
struct ibv_context *holder_context(struct holder *h);
int holder_set_mr(struct holder *h, struct ibv_mr *mr);

#endif /* RDMA_LIB_HOLDER_H */
