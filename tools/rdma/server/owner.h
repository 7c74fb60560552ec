/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The server that owns a pool. The pool is its memory. Another adapter, a reset,
 * a larger size and new keys are all met by registering that memory again, in the
 * same PD if it is still there, and offering that from then on.
 */
#ifndef SERVER_OWNER_H
#define SERVER_OWNER_H

#include "../pool/label.h"
#include "../pool/ledger.h"
#include "claim.h"
#include "memory.h"
#include "source.h"

/**
 * struct pool_owner - A source that registers
 * @source: What it offers
 * @label: The last that was made, or what is known of the next
 * @ledger: Open for as long as the owner is
 * @holes: To be restored, unless what was allocated comes to be offered
 * @flags: RDMA_SHARE_POOL_RECLAIMED or _REPLACING
 */
struct pool_owner {
	struct pool_source source;
	struct pool_label label;
	struct pool_ledger ledger;
	struct pool_holes holes;
	uint32_t flags;
};

typedef int pool_progress(void *arg, uint64_t done, uint64_t total);

/* Record the pool as it is now, for a later server. Its offer is then up to date. */
int pool_owner_record(struct pool_owner *owner);
/* After the pool's directory has been cleaned away, and claimed again */
int pool_owner_restore(struct pool_owner *owner, const struct pool_claim *claim);
/* Notice what has happened to the devices and the file. @tick is true once a second. */
void pool_owner_check(struct pool_owner *owner, bool tick);
/* Allocate up to @length, and register that on each adapter that is there: all or nothing. */
int pool_owner_grow(struct pool_owner *owner, uint64_t length, pool_progress *progress, void *arg);
int pool_owner_resize(struct pool_owner *owner, uint64_t size, pool_progress *progress, void *arg);
int pool_owner_rekey(struct pool_owner *owner);
void pool_owner_close(struct pool_owner *owner);

#endif /* SERVER_OWNER_H */
