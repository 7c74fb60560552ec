/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The server that registers a pool. The pool is its memory. Another adapter, a reset,
 * a larger size and new keys are all met by registering that memory again, in the
 * same PD if it is still there, and offering that from then on.
 */
#ifndef SERVER_REGISTRAR_H
#define SERVER_REGISTRAR_H

#include "../pool/label.h"
#include "../pool/ledger.h"
#include "claim.h"
#include "file.h"
#include "memory.h"
#include "source.h"

/**
 * struct pool_registrar - A source that registers
 * @source: What it offers
 * @label: The last that was made, or what is known of the next
 * @ledger: Open for as long as the registrar is
 * @holes: To be restored, unless what was allocated comes to be offered
 * @origin: Of the user's file. What was made is removed, unless it comes to be offered.
 * @flags: RDMA_SHARE_POOL_RECLAIMED, _REPLACING or _FOUND
 */
struct pool_registrar {
	struct pool_source source;
	struct pool_label label;
	struct pool_ledger ledger;
	struct pool_holes holes;
	enum pool_file_origin origin;
	uint32_t flags;
};

#define POOL_KEEPS_NODES	"warning: pinned pages cannot move, so the pool keeps its nodes"

typedef int pool_progress(void *arg, uint64_t done, uint64_t total);

/* Record the pool as it is now, for a later server. Its offer is then up to date. */
int pool_registrar_record(struct pool_registrar *registrar);
/* If the pool has a file, name its PDs: the @same as its last server's, or new ones. */
int pool_registrar_open_domain(struct pool_registrar *registrar, bool same);
/* After the pool's directory has been cleaned away, and claimed again */
int pool_registrar_restore(struct pool_registrar *registrar, const struct pool_claim *claim);
/* What was allocated or made is on offer, and stays whatever fails later. */
void pool_registrar_commit(struct pool_registrar *registrar);
/* Describe a pool in the offer's file and of its length. An @id of 0 makes it a new one. */
void pool_registrar_begin(struct pool_registrar *registrar, uint64_t id);
/* Work out what a pool of @length may grow to. */
void pool_registrar_set_limit(struct pool_registrar *registrar, uint64_t length);
/* Allocate up to @length, and register that on each adapter that is there: all or nothing. */
int pool_registrar_grow(struct pool_registrar *registrar, uint64_t length,
			pool_progress *progress, void *arg);
int pool_registrar_resize(struct pool_registrar *registrar, uint64_t size,
			  pool_progress *progress, void *arg);
int pool_registrar_rekey(struct pool_registrar *registrar);
void pool_registrar_close(struct pool_registrar *registrar);

#endif /* SERVER_REGISTRAR_H */
