/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef MODEL_MKEY_H
#define MODEL_MKEY_H

#include "model.h"

#define ANY_QP 0xffffff

struct umem {
	struct object object;
	struct buffer buffer;
};

/* Its context is kept as the driver wrote it. It holds its PD, then any umem. */
struct mkey {
	struct object object;
	uint32_t context[DEVX_ST_SZ_DW(mkc)];
	/* MTTs or KLMs, as they came */
	void *list;
	uint64_t list_bytes;
};

#define MKEY(mkey, field) DEVX_GET(mkc, (mkey)->context, field)

enum right {
	LOCAL_READ,
	LOCAL_WRITE,
	REMOTE_READ,
	REMOTE_WRITE,
	REMOTE_ATOMIC,
};

/* The queue that uses a key. Only the driver's QP for UMRs has no @pd. */
struct actor {
	struct object *pd;
	uint32_t qpn;
	/* Its fre bit, which the driver sets only for the kernel's QPs */
	bool fast_registers;
};

/* mkey.c */

enum status umem_create(struct command *cmd);
enum status mkey_create(struct command *cmd);
bool mkey_is_indirect(const struct mkey *mkey);
bool mkey_is_crossing(const struct mkey *mkey);
void mkey_set_free(struct mkey *mkey, bool free);
/* The mkey with that key, if it is in @actor's PD and not bound to another QP */
struct mkey *mkey_find(const struct actor *actor, uint32_t key);

/* translate.c */

/* Adds the bytes behind a key to @span, or returns false. */
bool translate(struct span *span, const struct actor *actor, enum right right, uint32_t key,
	       uint64_t address, uint64_t length);

/* umr.c */

/* Carries out a UMR work request, given what follows its control segment. */
bool umr_execute(const struct actor *actor, uint32_t key, void *request, size_t length);
bool umr_invalidate_remotely(const struct actor *actor, uint32_t key);

#endif /* MODEL_MKEY_H */
