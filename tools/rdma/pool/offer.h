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

#define POOL_MAX_DEVICES	24
#define POOL_DEVICE_MAX		64
#define POOL_MAX_HOPS		16
#define POOL_MAX_NODES		1024
#define POOL_TIMEOUT_MS		30000

enum pool_status {
	POOL_STATUS_OK,
	POOL_STATUS_BUSY,
};

enum pool_fd {
	POOL_FD_EXPORT,		/* of the first registration; absent if it is not shared */
	POOL_FD_FILE,		/* absent if it would give more than the grant */
	POOL_FD_LABEL,		/* with the other two, restarts a server */
	POOL_FD_BELL,		/* hangs up when this offer is no longer the server's */
	POOL_FD_MARK,		/* tells a later server that a holder lives */
	POOL_FD_MORE = 8,	/* the export fds of the other registrations */
	POOL_NR_FDS = POOL_FD_MORE + POOL_MAX_DEVICES - 1,
};

/* The export fds yield only views. */
#define POOL_MSG_GRANTED	0x1
/* Always set: struct pool_more follows. */
#define POOL_MSG_MORE		0x2
/* With either of these there is no registration. */
#define POOL_MSG_NO_DEVICE	0x4
#define POOL_MSG_DAMAGED	0x8
/* The file is served by a path, so it is damaged once it has no link. */
#define POOL_MSG_NAMED		0x10
/* No fd that can write the file is hidden from inotify. */
#define POOL_MSG_AUDIBLE	0x20
/* struct pool_missing follows the via. */
#define POOL_MSG_MISSING	0x40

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
	uint32_t lkey;		/* these and @device repeat the first registration */
	uint32_t rkey;
	uint32_t reserved;
	char device[POOL_DEVICE_MAX];
};

static_assert(sizeof(struct pool_msg) == 136, "the wire format is fixed");

struct pool_reg {
	char device[POOL_DEVICE_MAX];
	uint64_t serial;	/* see device.h. If it is 0, only the name is known. */
	uint32_t uverbs;	/* the N of uverbsN */
	uint32_t lkey;		/* the keys are 0 if granted */
	uint32_t rkey;
	uint32_t reserved;
};

struct pool_more {
	uint64_t id;		/* of the memory: larger for a later pool, and 0 if unknown */
	uint64_t max_length;
	uint64_t page_size;	/* or 0 */
	uint64_t huge_length;	/* bytes in huge pages */
	uint64_t nodes[POOL_MAX_NODES / 64];
	uint32_t nr_regs;
	uint32_t epoch;		/* changes when private registrations are to be made again */
	struct pool_reg regs[POOL_MAX_DEVICES];	/* only @nr_regs are sent */
};

/* The devices that the pool is wanted on, and is not offered on */
struct pool_missing {
	uint32_t count;
	char devices[POOL_MAX_DEVICES][POOL_DEVICE_MAX];	/* only @count are sent */
};

struct pool_offer {
	struct pool_msg msg;
	struct pool_more more;
	uint32_t via[POOL_MAX_HOPS];	/* the servers that it has passed, and then zeros */
	struct pool_missing missing;
	int fds[POOL_NR_FDS];	/* close-on-exec, or -1 */
};

/* Which fd belongs to more.regs[@reg] */
static inline enum pool_fd pool_export_slot(unsigned int reg)
{
	return reg ? POOL_FD_MORE + reg - 1 : POOL_FD_EXPORT;
}

static inline bool pool_same_memory(const struct pool_offer *a, const struct pool_offer *b)
{
	return a->more.id == b->more.id &&
	       a->msg.file_dev == b->msg.file_dev && a->msg.file_ino == b->msg.file_ino;
}

bool pool_more_valid(const struct pool_more *more, const struct pool_msg *msg);

/*
 * Unless it says otherwise, each of the rest returns 0, or -1 with errno and the
 * last error set. An offer that was not received has no fds.
 */

/* The @deadline of the calls below. A @timeout_ms of 0 is the default. */
int64_t pool_deadline(unsigned int timeout_ms);
int pool_ms_left(int64_t deadline);
/* Whether @fd came to be readable, or hung up, in time */
bool pool_wait_readable(int fd, int64_t deadline);

/* Explain the errno of pool_connect(). */
int pool_connect_failed(const char *dir, const char *name);
/* Returns the socket on which the server will answer. This does not wait. */
int pool_offer_ask(const char *dir, const char *name);
int pool_offer_receive(int sock, const char *name, int64_t deadline, struct pool_offer *offer);
/* A copy of the offer that is waiting in @sock, and stays there. This does not wait. */
int pool_offer_peek(int sock, const char *name, struct pool_offer *offer);
/* Ask and receive, until the server is not busy */
int pool_offer_fetch_at(const char *dir, const char *name, int64_t deadline,
			struct pool_offer *offer);
/* The same, where a client looks. If @dir is not NULL, the caller frees *@dir. */
int pool_offer_find(const char *name, int64_t deadline, struct pool_offer *offer, char **dir);
int pool_offer_fetch(const char *name, unsigned int timeout_ms, struct pool_offer *offer);

/* Fails if the pool has no device or is damaged. */
int pool_offer_usable(const struct pool_offer *offer, const char *name);
/* Whether this errno means that a server or a device is not there, and may yet come */
bool pool_absent(int err);
/* After such a failure, pause and return true, unless time is up. */
bool pool_try_again(int64_t deadline);

/* @to gets fds of its own. */
int pool_offer_copy(struct pool_offer *to, const struct pool_offer *from);
void pool_offer_close(struct pool_offer *offer);

/* Neither blocks, nor sets the last error. @fds stands in for the offer's. */
int pool_send_fds(int sock, const void *buf, size_t size, const int *fds, size_t count);
int pool_offer_send(int sock, const struct pool_offer *offer, const int fds[POOL_NR_FDS]);

#endif /* POOL_OFFER_H */
