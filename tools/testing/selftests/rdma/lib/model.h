/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the sharing ABI promises, as plain data. The model makes no system
 * call and keeps no count: an object lives while a holder can reach it, and
 * every charge is a sum over what lives.
 */
#ifndef RDMA_LIB_MODEL_H
#define RDMA_LIB_MODEL_H

#include <stdbool.h>
#include <stdint.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_share.h>

#include "stress.h"

#define MODEL_PROCS		6
#define MODEL_CGROUPS		2
#define MODEL_USERS		3
#define MODEL_HANDLES		16	/* of each process */
#define MODEL_FDS		6	/* of each process */
#define MODEL_IN_FLIGHT		8
#define MODEL_NAMES		2	/* files that name domains */

/* Low enough that a run keeps meeting them. */
#define MODEL_CGROUP_MAX	44
#define MODEL_MEMLOCK_PAGES	22

/* A holder reaches at most a view, its parent and the PDs of both. */
#define MODEL_OBJECTS \
	(4 * (MODEL_PROCS * (MODEL_HANDLES + MODEL_FDS) + MODEL_IN_FLIGHT))

/* No small MR is longer than this, or starts further into the pool. */
#define MODEL_MR_PAGES		4
/* The rest of the pool is in chunks, each just large enough to be reused. */
#define MODEL_CHUNKS		2
#define MODEL_CHUNK_PAGES	9
#define MODEL_CHUNK_START(n)	(2 * MODEL_MR_PAGES + (n) * MODEL_CHUNK_PAGES)

/* Object 0 never lives, and a slot that names it is empty. */
#define MODEL_NONE 0

enum model_kind { MODEL_PD = 1, MODEL_MR, MODEL_QP, MODEL_REVOKED, MODEL_KINDS };

/* What each process has mapped. All but the last are of the pool. */
enum model_mapping {
	MODEL_SHARED,
	MODEL_READ_ONLY,
	MODEL_PRIVATE,
	MODEL_OTHER_FILE,
	MODEL_MAPPINGS
};

enum model_op {
	MODEL_ALLOC_PD,
	MODEL_ALLOC_SHAREABLE,
	MODEL_OPEN_PD,
	MODEL_REG_MR,
	MODEL_REG_CHUNK,
	MODEL_CREATE_QP,
	MODEL_EXPORT_PD,
	MODEL_EXPORT_MR,
	MODEL_IMPORT_PD,
	MODEL_IMPORT_MR,
	MODEL_VIEW,
	MODEL_REVOKE,
	MODEL_DEALLOC_PD,
	MODEL_DEREG_MR,
	MODEL_DESTROY_QP,
	MODEL_PUNCH,
	MODEL_CLOSE,
	MODEL_SEND,
	MODEL_RECEIVE,
	MODEL_OPS
};

/* Each grant has an id of its own, which is not 0. */
struct model_grant {
	unsigned int id;
	uint64_t tag;
};

struct model_object {
	enum model_kind kind;
	bool shareable;		/* such a PD, or an MR registered in one */
	bool exported;
	bool orphan;		/* its creator has died */
	int creator;
	int pd;
	int name;		/* of a domain, from 1 */
	int parent;		/* of a view, or of a registration that reuses */
	bool hidden;		/* the parent of such registrations */
	unsigned int version;	/* of the chunk whose pages it has, or 0 */
	bool foreign;		/* its pages are no longer the pool's, or never were */
	struct model_grant grant;	/* that a view came from, and still has */
	bool revoked;
	unsigned int pages;	/* that it has pinned for itself */
	uint64_t start;		/* of a registration, in the pool */
	uint64_t iova;
	uint64_t length;
	uint32_t access;
};

struct model_handle {
	int object;
	int pd_slot;		/* the handle it was made through, or -1 */
	bool reuse;
};

struct model_fd {
	int object;
	bool granted;
	struct model_grant grant;	/* once revoked, @object is MODEL_REVOKED */
	struct ib_uverbs_share_range range;	/* the whole MR unless granted */
};

struct model {
	uint64_t page_size;
	unsigned int cq_pins;	/* what each process pins for its CQ */
	struct model_object objects[MODEL_OBJECTS];
	struct model_handle handles[MODEL_PROCS][MODEL_HANDLES];
	struct model_fd fds[MODEL_PROCS][MODEL_FDS];
	struct model_fd in_flight[MODEL_IN_FLIGHT];
	unsigned int sent, received;
	unsigned int grants;
	unsigned int punches[MODEL_CHUNKS];
	enum ib_uverbs_share_reuse outcome;	/* of the last registration */
	int revoked;		/* by the last MODEL_REVOKE */
};

/*
 * @handle and @fd are slots of @proc, and may be empty or of the wrong kind.
 * A new handle or fd goes to the empty slot @result. MODEL_REG_MR takes its
 * bytes of the pool, and its rights, from @range. So does MODEL_REG_CHUNK, for
 * which they are all of @chunk. A registration is of @mapping, and the address of
 * a mapped view is @position bytes into that. A @name of 0 is no file.
 */
struct model_call {
	enum model_op op;
	int proc;
	int handle;
	int fd;
	int result;
	int name;
	int chunk;
	bool reuse;
	bool has_range;
	bool has_iova;
	bool has_address;
	struct ib_uverbs_share_range range;
	uint64_t iova;
	enum model_mapping mapping;
	uint64_t position;
	bool has_match;		/* MODEL_REVOKE uses this and not @fd */
	struct ib_uverbs_share_match match;	/* also a new grant's tag */
};

static inline int model_cgroup(int proc)
{
	return proc % MODEL_CGROUPS;
}

static inline int model_user(int proc)
{
	return proc % MODEL_USERS;
}

/* A random call for @proc. Most are valid, and the rest wrong in every way. */
struct model_call model_draw(const struct model *m, struct rng *rng, int proc);
/* Returns the error that @call must give, or applies it and returns 0. */
int model_apply(struct model *m, const struct model_call *call);
/* @proc dies, and a new process takes its place. */
void model_kill(struct model *m, int proc);

unsigned int model_live(const struct model *m, enum model_kind kind);
unsigned int model_pins(const struct model *m);
unsigned int model_vm_pin(const struct model *m, int proc);
unsigned int model_charge(const struct model *m, int cgroup);

#endif /* RDMA_LIB_MODEL_H */
