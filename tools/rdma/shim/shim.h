/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The library that "rdma-share run" preloads. It gives the program a domain's PD in
 * place of its own, turns a registration of a pool's memory into a mapped view, and
 * reports what the kernel made of the others.
 *
 * It stands between libibverbs and the kernel, at ioctl(). So it does not matter
 * which copy of libibverbs a program has, or how it finds its entry points.
 * It only ever picks an export fd to try: the kernel checks the pages.
 */
#ifndef SHIM_SHIM_H
#define SHIM_SHIM_H

#include <stddef.h>
#include <rdma/ib_user_verbs.h>

#include "../run/environment.h"
#include "../run/tally.h"
#include "../verbs/ioctl.h"

/* A uverbs ioctl that the program is making. Ours go to the same context. */
struct call {
	int fd;
	struct ib_uverbs_ioctl_hdr *hdr;
};

/**
 * struct request - A call that registers memory
 * @call: As the program made it
 * @pd: Handle of the PD
 * @address: Of the first byte
 * @length: Number of bytes
 * @iova: Of the first byte, in work requests
 * @access: IB_UVERBS_ACCESS_*
 * @odd: It has an attribute that a view cannot have
 * @mr: Set to the handle and keys of a view
 * @pool: Set to the pool that the view is of, if any
 * @pool_offset: Set to where in that pool it starts
 * @pinned: Set to the bytes that it pinned, or -1 if the kernel does not tell
 * @error: Set to an errno that adds to the outcome
 */
struct request {
	struct call call;
	uint32_t pd;
	uint64_t address;
	uint64_t length;
	uint64_t iova;
	uint32_t access;
	bool odd;

	struct ib_uverbs_reg_mr_resp mr;
	const struct run_pool *pool;
	uint64_t pool_offset;
	int64_t pinned;
	int error;
};

/* process.c */

/* Empty if the program was not started by "rdma-share run". */
const struct run_env *shim_env(void);
/* The outermost run that has one of these RUN_* flags, or NULL. */
const struct run *shim_run(unsigned int flags);
/*
 * An inherited fd, not to be closed. If the program has closed it, it is taken again
 * from the keeper, or from @path unless that is NULL. Returns -1 if that fails.
 */
int shim_fd(const struct run *run, const struct run_fd *known, const char *path);
/* If @fd is that file, a copy takes the inherited one's place, and is returned. */
int shim_keep_fd(const struct run_fd *known, int fd);

/* report.c: all keep errno. */

/* True for one caller in the whole run. @notice is an outcome or a notice. */
bool shim_first(unsigned int notice);
void shim_report(const struct request *req, enum outcome outcome, bool refused);
/* The kernel has failed it, with errno. */
void shim_report_failure(const struct request *req, enum outcome outcome);
void shim_summarize(const struct run *run);

/* calls.c */

/* The ioctl() that the program would have had without us */
int shim_next_ioctl(int fd, unsigned long request, void *arg);
struct ib_uverbs_attr *call_attr(const struct call *call, uint16_t id);
/* What an attribute points to, or NULL if it is absent or shorter than @size, which is over 8. */
void *call_buffer(const struct call *call, uint16_t id, size_t size);
/* Fills an output attribute, if there is one, and pads it with zeros. */
void call_output(const struct call *call, uint16_t id, const void *data, size_t size);

/* methods.c: each returns 0, or -1 with errno set. */

int method_open_pd(const struct call *call, int fd, uint32_t flags, uint32_t *pd);
int method_import_pd(const struct call *call, int fd, uint32_t flags, uint32_t *pd);
int method_query_pdn(const struct call *call, uint32_t pd, uint32_t *pdn);
int method_query_reuse(const struct call *call, uint32_t mr,
		       struct ib_uverbs_share_reuse_info *info);
/* Sets req->mr, and returns an errno. @offset counts from the start of what @fd offers. */
int method_view(struct request *req, int fd, uint64_t offset);
/* These keep errno. */
void method_destroy_pd(const struct call *call, uint32_t pd);
void method_destroy_mr(const struct call *call, uint32_t mr);

/* mapping.c */

/**
 * struct mapping - Addresses that map consecutive bytes of one file, or no file
 * @start: The first
 * @end: The one after the last
 * @offset: Where in the file @start is
 * @file_dev: st_dev of the file, or 0
 * @file_ino: st_ino of the file
 * @shared: The first is MAP_SHARED
 */
struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t file_dev;
	uint64_t file_ino;
	bool shared;
};

/* Returns the @maps of the calls below, or -1. */
int mapping_open(void);
/* The first mapping that ends above @address. Returns 0, or -1 with errno set. */
int mapping_find(int maps, uint64_t address, struct mapping *map);
/* Add neighbours that continue the same file, until @map reaches @end. */
void mapping_extend(int maps, struct mapping *map, uint64_t end);

/* pools.c */

/* Whether @map is worth trying against the pool */
bool pool_may_be_mapped(const struct request *req, const struct run_pool *pool,
			const struct mapping *map);
/* True if @map only has the device and inode numbers of the pool's file. */
bool pool_is_mimicked(const struct request *req, const struct run_pool *pool,
		      const struct mapping *map);
/* @offset is where in the file the request starts. */
enum outcome pool_view(struct request *req, const struct run_pool *pool, uint64_t offset);
/* The same, from what the pool's server offers now. Returns whether a view was made. */
bool pool_view_newest(struct request *req, const struct run_pool *pool, uint64_t offset);
/* @flags are IB_UVERBS_SHARE_PD_*. */
bool pool_import_pd(const struct call *call, const struct run_pool *pool, uint32_t flags,
		    uint32_t *pd);
/* For a program that was started with its fds closed. RDMA_SHARE_FILE then opens. */
void pool_restore_fds(const struct run_pool *pool);

/* domain.c */

/* The file that names the run's PD, or -1. */
int domain_fd(void);
/* Answer a call that allocates a PD, as ioctl() would. */
int domain_alloc_pd(const struct call *call);

/* register.c */

/* Whether to make a view is decided, and with VIEW it is made. */
enum outcome register_view(struct request *req);

#endif /* SHIM_SHIM_H */
