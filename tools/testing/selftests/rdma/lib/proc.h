/* SPDX-License-Identifier: GPL-2.0 */
/* Child processes, messages between them, and privileges. */
#ifndef RDMA_LIB_PROC_H
#define RDMA_LIB_PROC_H

#include <stddef.h>
#include <sys/resource.h>
#include <sys/types.h>

/**
 * struct proc - A child, which is killed when its parent dies
 * @pid: Its process id
 * @sock: A SOCK_SEQPACKET socket to it
 *
 * It starts with no fds but stdio and its end of @sock, so that it holds none
 * of its parent's objects. The mappings of a CQ or QP hold their context too,
 * and are inherited: start children before making those.
 */
struct proc {
	pid_t pid;
	int sock;
};

/* The child runs @fn, then exits with 0 if that returned 0. */
int proc_start(struct proc *p, int (*fn)(int sock, void *arg), void *arg);
/* Hangs up and waits for the child to exit with 0. Its files are then closed. */
int proc_wait(struct proc *p);
/* The same by SIGKILL. It fails if the child had already ended. */
int proc_kill(struct proc *p);

/* The child does what proc_call() asks, and exits when its parent hangs up. */
int proc_serve(struct proc *p);

/*
 * Runs @fn in the child on a copy of @arg, copies that back, and returns what
 * @fn did. If *@fd is not -1, @fn finds a copy in its own *fd, which it may
 * keep. If @fn stores another fd there, that one moves to the caller's *@fd.
 * @fd may be NULL.
 */
#define PROC_ARG_MAX 1024
typedef int proc_fn(void *arg, int *fd);
#define PROC_FN(name, arg, fd) \
	int name(void *(arg) __attribute_maybe_unused__, int *(fd) __attribute_maybe_unused__)
int proc_call(struct proc *p, proc_fn fn, void *arg, size_t size, int *fd);

/* One message of exactly @size bytes, not 0, with an fd or -1. */
int msg_send(int sock, const void *buf, size_t size, int fd);
/* Waits until the deadline. -EPIPE if the other end hung up. @fd may be NULL. */
int msg_recv(int sock, void *buf, size_t size, int *fd);

/* Becomes @uid for good, with no capabilities and this RLIMIT_MEMLOCK. */
int drop_privileges(uid_t uid, rlim_t memlock);

#endif /* RDMA_LIB_PROC_H */
