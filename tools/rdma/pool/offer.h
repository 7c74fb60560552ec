/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a server hands to a client. rdma-share-protocol(7) describes it. */
#ifndef POOL_OFFER_H
#define POOL_OFFER_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define POOL_MAGIC	"RDMAPOOL"
#define POOL_VERSION	1

enum pool_status {
	POOL_STATUS_OK,
	POOL_STATUS_BUSY,
};

enum pool_fd {
	POOL_FD_EXPORT,		/* absent if the server cannot share */
	POOL_FD_FILE,		/* absent if it would give more than the grant */
	POOL_FD_LABEL,		/* with the other two, restarts a server */
	POOL_NR_FDS,
};

/* The export fd yields only views. */
#define POOL_MSG_GRANTED	0x1

struct pool_msg {
	char magic[8];
	uint32_t version;
	uint32_t status;
	uint32_t fds;		/* bit N: enum pool_fd N is attached */
	uint32_t flags;
	uint64_t offset;	/* in the file, of the export fd's first byte */
	uint64_t length;
	uint64_t file_dev;	/* st_dev */
	uint64_t file_ino;	/* st_ino */
	uint32_t access;	/* IBV_ACCESS_* */
	uint32_t lkey;		/* the keys are 0 if granted */
	uint32_t rkey;
	uint32_t reserved;
	char device[64];
};

static_assert(sizeof(struct pool_msg) == 136, "the wire format is fixed");

struct pool_offer {
	struct pool_msg msg;
	int fds[POOL_NR_FDS];	/* close-on-exec, or -1 */
};

/*
 * Ask the server of @name for its offer, without opening a device. A
 * @timeout_ms of 0 is the default. Returns 0, or -1 with errno and
 * rdma_share_last_error() set.
 */
int pool_offer_fetch(const char *name, unsigned int timeout_ms,
		     struct pool_offer *offer);
/* The same, from one directory. */
int pool_offer_fetch_at(const char *dir, const char *name,
			unsigned int timeout_ms, struct pool_offer *offer);
void pool_offer_close(struct pool_offer *offer);

/* Neither blocks. Each returns 0, or -1 with errno set. */
int pool_send_fds(int sock, const void *buf, size_t size, const int *fds, size_t count);
int pool_offer_send(int sock, const struct pool_offer *offer);

#endif /* POOL_OFFER_H */
