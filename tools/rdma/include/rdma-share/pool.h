/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Named pools: shared memory that is registered once and joined by name.
 * See rdma_share_join(3), rdma_share_move(3) and rdma_share_serve(3).
 *
 * A call that fails returns NULL or -1, sets errno, and leaves one line for
 * the user in rdma_share_last_error(). Attribute structures grow at their end,
 * and a bit in comp_mask announces each new field: zero them before use.
 */
#ifndef RDMA_SHARE_POOL_H
#define RDMA_SHARE_POOL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

enum rdma_share_pool_flags {
	/* The kernel or driver cannot share: mr is a private registration. */
	RDMA_SHARE_POOL_PRIVATE = 1 << 0,
	/* mr is a view: its keys are the caller's own. */
	RDMA_SHARE_POOL_VIEW = 1 << 1,
	/* The server took this pool back from an earlier one, contents and all. */
	RDMA_SHARE_POOL_RECLAIMED = 1 << 2,
	/* The server made this pool although an earlier one of its name lives. */
	RDMA_SHARE_POOL_REPLACING = 1 << 3,
	/* The pool has outgrown the caller's mapping, which is all that length covers. */
	RDMA_SHARE_POOL_PARTIAL = 1 << 4,
	/* The server would have made the file, but found it there with its contents. */
	RDMA_SHARE_POOL_FOUND = 1 << 5,
};

/* The library allocates this, owns what is in it, and may add fields. */
struct rdma_share_pool {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	void *addr;		/* NULL if the offer comes with no mapping */
	size_t length;
	uint64_t iova;		/* of the first byte, in work requests */
	uint64_t offset;	/* of a slice in the whole pool */
	uint32_t access;	/* IBV_ACCESS_* */
	uint32_t flags;		/* enum rdma_share_pool_flags */
};

enum rdma_share_join_flags {
	/* Register privately if the server's kernel or driver cannot share. */
	RDMA_SHARE_JOIN_FALLBACK = 1 << 0,
	/* Wait, until the timeout, for a server or a device that is not there. */
	RDMA_SHARE_JOIN_WAIT = 1 << 1,
	/* Make a view whose IOVAs are the caller's pointers, as rdma_post_recv() needs. */
	RDMA_SHARE_JOIN_POINTERS = 1 << 2,
	/* Open the device, even if the caller makes queue pairs with librdmacm. */
	RDMA_SHARE_JOIN_OWN_CONTEXT = 1 << 3,
};

struct rdma_share_join_attr {
	uint32_t comp_mask;
	uint32_t flags;			/* enum rdma_share_join_flags */
	struct ibv_context *context;	/* NULL: one for the pool's device */
	struct ibv_pd *pd;		/* if set, make a view in this PD */
	uint32_t timeout_ms;		/* for the server's answer; 0: 30 s */
};

/* @attr may be NULL. The pool stays usable when its server has gone. */
struct rdma_share_pool *rdma_share_join(const char *name,
					const struct rdma_share_join_attr *attr);
/* On EBUSY, destroy what you made in pool->pd and call it again. */
int rdma_share_leave(struct rdma_share_pool *pool);
/* Polls POLLHUP once the client is revoked or the device has gone. A move closes it. */
int rdma_share_pool_fd(struct rdma_share_pool *pool);

enum rdma_share_move_result {
	RDMA_SHARE_UNCHANGED,
	/* There are new keys, and perhaps more bytes. */
	RDMA_SHARE_MOVED,
	/* Destroy all that you made on the device. The next call closes it. */
	RDMA_SHARE_DEVICE_GONE,
};

/* Call rdma_share_move() while this is readable. It stays the pool's. */
int rdma_share_event_fd(struct rdma_share_pool *pool);
/*
 * Move to the pool's newest registration. @attr may be NULL. If @old is not, it
 * gets the MR that was replaced, or NULL, for the caller to deregister.
 */
int rdma_share_move(struct rdma_share_pool *pool, const struct rdma_share_join_attr *attr,
		    struct ibv_mr **old);

/* The address in work requests of the byte that @ptr points to. */
static inline uint64_t rdma_share_iova(const struct rdma_share_pool *pool,
				       const void *ptr)
{
	return pool->iova + ((uintptr_t)ptr - (uintptr_t)pool->addr);
}

enum rdma_share_serve_flags {
	RDMA_SHARE_SERVE_HUGEPAGES = 1 << 0,
	RDMA_SHARE_SERVE_READ_ONLY = 1 << 1,
	/* If the kernel or driver cannot share, hand out the memory alone. */
	RDMA_SHARE_SERVE_FALLBACK = 1 << 2,
	/* Give the pool, and the views of all who join it, IBV_ACCESS_RELAXED_ORDERING. */
	RDMA_SHARE_SERVE_RELAXED_ORDERING = 1 << 3,
	/* Give the clients of a restricted offer no mapping, which could not be revoked. */
	RDMA_SHARE_SERVE_NO_MAPPING = 1 << 4,
	/* Clients can write, and their peers can only read. */
	RDMA_SHARE_SERVE_REMOTE_READ = 1 << 5,
	/* The program does not use the pool itself: rdma_share_server_pool() is NULL. */
	RDMA_SHARE_SERVE_NO_HOLD = 1 << 6,
};

/* If an earlier pool of the name lives, the first two both take it back or fail. */
enum rdma_share_reclaim {
	RDMA_SHARE_RECLAIM_TRY,
	RDMA_SHARE_RECLAIM_REQUIRE,
	RDMA_SHARE_RECLAIM_NEVER,
};

enum rdma_share_serve_attr_mask {
	RDMA_SHARE_SERVE_ATTR_NUMA_NODE = 1 << 0,
	RDMA_SHARE_SERVE_ATTR_OWNER = 1 << 1,
	RDMA_SHARE_SERVE_ATTR_GROUP = 1 << 2,
	RDMA_SHARE_SERVE_ATTR_MODE = 1 << 3,
	RDMA_SHARE_SERVE_ATTR_SLICE = 1 << 4,
	RDMA_SHARE_SERVE_ATTR_MAX_SIZE = 1 << 5,
	RDMA_SHARE_SERVE_ATTR_PAGE_SIZE = 1 << 6,
	RDMA_SHARE_SERVE_ATTR_NUMA_NODES = 1 << 7,
	RDMA_SHARE_SERVE_ATTR_RECLAIM = 1 << 8,
	RDMA_SHARE_SERVE_ATTR_FROM = 1 << 9,
	RDMA_SHARE_SERVE_ATTR_NOTICE = 1 << 10,
};

struct rdma_share_serve_attr {
	uint32_t comp_mask;		/* enum rdma_share_serve_attr_mask */
	uint32_t flags;			/* enum rdma_share_serve_flags */

	/* The memory: new, a file (made if there is a size), or a pool that the caller holds. */
	uint64_t size;
	const char *file;
	struct rdma_share_pool *pool;

	/* A context's device; or a name, "A,B" or "all"; or the only one there is. */
	struct ibv_context *context;
	const char *device;

	/* Called as memory is allocated. A nonzero result gives ECANCELED. */
	int (*progress)(void *arg, uint64_t done, uint64_t total);
	void *progress_arg;

	/* Each of these counts only with its bit in comp_mask. */
	uint64_t slice_offset;
	uint64_t slice_length;
	uint32_t numa_node;
	uid_t owner;
	gid_t group;
	mode_t mode;
	uint64_t max_size;
	uint64_t page_size;
	const uint32_t *numa_nodes;	/* to interleave */
	uint32_t nr_numa_nodes;
	uint32_t reclaim;		/* enum rdma_share_reclaim */
	const char *from;		/* as @pool, by its name */
	/* Called with one line for the operator's log. */
	void (*notice)(void *arg, const char *text);
	void *notice_arg;
};

/* What a server offers now. The library owns this, and may add fields. */
struct rdma_share_server_info {
	uint64_t generation;	/* changes whenever the rest, or the server's state, does */
	uint64_t length;
	const char *devices;	/* those that it is registered on, with commas between */
	uint32_t flags;		/* enum rdma_share_pool_flags */
	uint32_t same_keys;	/* it was reclaimed with every registration, and no other made */
};

struct rdma_share_server;

struct rdma_share_server *rdma_share_serve(const char *name,
					   const struct rdma_share_serve_attr *attr);
/* The server's own hold on the whole pool, valid until it is closed. */
struct rdma_share_pool *rdma_share_server_pool(struct rdma_share_server *server);
const struct rdma_share_server_info *rdma_share_server_info(struct rdma_share_server *server);
/* Call rdma_share_server_dispatch(), which waits for no client, while this is readable. */
int rdma_share_server_fd(struct rdma_share_server *server);
int rdma_share_server_dispatch(struct rdma_share_server *server);
/*
 * The fds that a later server must inherit to take the pool back. Returns how
 * many there are. They remain the server's, and last until its generation changes.
 */
int rdma_share_server_state(struct rdma_share_server *server, const int **fds);
/* As rdma_share_resize() and rdma_share_rekey(), from the server's own thread */
int rdma_share_server_resize(struct rdma_share_server *server, uint64_t size);
int rdma_share_server_rekey(struct rdma_share_server *server);
/* Gives up the name. Fails as rdma_share_leave() does. */
int rdma_share_server_close(struct rdma_share_server *server);

/* Cause and remedy of this thread's last failure in one of these calls. */
const char *rdma_share_last_error(void);
/* The attribute that it blames, in lower case ("max_size", "fallback"), or NULL. */
const char *rdma_share_last_error_attr(void);

#ifdef __cplusplus
}
#endif

#endif /* RDMA_SHARE_POOL_H */
