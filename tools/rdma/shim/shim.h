/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The library that "rdma-share run" preloads. It turns a registration of shared
 * memory into a mapped view, and passes every other one on.
 *
 * It stands between libibverbs and the kernel, at ioctl(). So it does not matter
 * which copy of libibverbs a program has, or how it finds its entry points.
 * It only ever picks an export fd to try: the kernel checks the pages.
 */
#ifndef SHIM_SHIM_H
#define SHIM_SHIM_H

#include <stddef.h>
#include <rdma/ib_user_verbs.h>

#include "../run/link.h"
#include "../run/tally.h"
#include "../verbs/ioctl.h"

#define ACCESS_WRITE	(IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_WRITE | \
			 IB_UVERBS_ACCESS_REMOTE_ATOMIC)
#define ACCESS_RIGHTS	(ACCESS_WRITE | IB_UVERBS_ACCESS_REMOTE_READ)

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
 * @release: Set to the id of an fd that the keeper must drop with its last view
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
	uint64_t release;
	int error;
};

/* process.c */

/* Empty if the program was not started by "rdma-share run". */
const struct run_env *shim_env(void);
/* The outermost run that has one of these RUN_* flags, or NULL. */
const struct run *shim_run(unsigned int flags);

/* report.c: all keep errno. */

void shim_say(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
/* True for one caller in the whole run. @notice is an outcome or a notice. */
bool shim_first(unsigned int notice);
void shim_report(const struct request *req, enum outcome outcome, bool refused);

/* calls.c */

/* The ioctl() that the program would have had without us */
int shim_next_ioctl(int fd, unsigned long request, void *arg);
struct ib_uverbs_attr *call_attr(const struct call *call, uint16_t id);
/* What an input attribute holds, or NULL if it is absent or shorter than @size. */
const void *call_input(const struct call *call, uint16_t id, size_t size);
/* Fills an output attribute, if there is one, and pads it with zeros. */
void call_output(const struct call *call, uint16_t id, const void *data, size_t size);

/* methods.c: each returns 0 or an fd, or -1 with errno set. */

/* SHARED if the device has @cap, or else why not. */
enum outcome method_supported(const struct call *call, uint64_t cap);
uint64_t method_device(const struct call *call);
int method_alloc_pd(const struct call *call, uint32_t *pd);
int method_import_pd(const struct call *call, int fd, uint32_t *pd);
int method_export_pd(const struct call *call, uint32_t pd);
int method_query_pdn(const struct call *call, uint32_t pd, uint32_t *pdn);
/* Registers, exports and leaves no handle. */
int method_export_memory(const struct call *call, const struct ib_uverbs_reg_mr *cmd);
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
 * @shared: All is MAP_SHARED
 * @readable: All has PROT_READ
 * @writable: All has PROT_WRITE
 */
struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t file_dev;
	uint64_t file_ino;
	bool shared;
	bool readable;
	bool writable;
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
/* Imports the pool's PD. Returns 0, or -1. */
int pool_import_pd(const struct call *call, const struct run_pool *pool, uint32_t *pd);
/* Make RDMA_SHARE_FILE open, in a program that was started with its fds closed. */
void pool_restore_file(const struct run_pool *pool);

/* auto.c */

enum outcome auto_view(struct request *req, const struct mapping *map);

/* one_pd.c */

/* A new handle for the run's PD. */
enum outcome one_pd_import(const struct call *call, uint32_t *pd);
/* Answer a call that allocates a PD, as ioctl() would. */
int one_pd_alloc(const struct call *call);

/* register.c */

/* Whether to make a view is decided, and with SHARED it is made. */
enum outcome register_view(struct request *req);

/* handles.c */

void handles_add_view(const struct request *req);
/* The program has itself made a shareable PD, or imported one. It may since have gone. */
void handles_add_own_pd(int fd, uint32_t handle);
bool handles_is_own_pd(int fd, uint32_t handle);
/* Returns what a view's request had in @release, or 0. */
uint64_t handles_remove(int fd, uint32_t handle);

#endif /* SHIM_SHIM_H */
