/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A ledger tells whether a pool lives, even if its holders cannot be seen. It is a
 * file beside the socket, and outlasts its server for as long as there are any.
 *
 * A mark is an fd for that file which has a lock on one byte. Full holders are
 * given one to keep, so the lock lasts until the last of them has gone. Other
 * holders show only in that an MR still exists, so the file lists the MRs.
 * If they have a mapping, which outlasts the device, a lock on the pool's file shows it.
 *
 * An empty file comes and goes with the ledger, and names the PDs of a pool that is served
 * from a file. That file would not do: restricted clients may have it open for writing.
 */
#ifndef POOL_LEDGER_H
#define POOL_LEDGER_H

#include <sys/types.h>

#include "label.h"
#include "name.h"
#include "offer.h"
#include "tag.h"

#define POOL_LEDGER_RECORDS	128

enum pool_mark {
	POOL_MARK_OWN,		/* one that a successor is expected to see in /proc */
	POOL_MARK_ROOT,		/* root, which may since have become the server's user */
	POOL_MARK_OTHER,
	POOL_NR_MARKS,
};

struct pool_record {
	uint64_t pool;		/* its id */
	uint64_t length;
	uint64_t serial;	/* of the device */
	uint32_t uverbs;
	uint32_t mrn;
	uint32_t pdn;
	uint32_t current;
};

/* The file's contents. Servers of other releases read this, so it only grows. */
struct pool_ledger_data {
	char boot[40];
	uint32_t version;
	uint32_t nr_records;
	/* Of the pool that was served last */
	uint64_t id;
	uint64_t generation;
	uint64_t length;
	uint64_t file_dev;
	uint64_t file_ino;
	uint64_t access;
	struct pool_record records[POOL_LEDGER_RECORDS];
	/* These are 0 in a ledger of version 1. */
	uint32_t seeds[POOL_NR_SEEDS];	/* of the directory, as the records' first server saw it */
	uint32_t restricted;		/* the last server's offer was */
	/* So many of the first records are version 1.1's, whose tags are of an unknown path. */
	uint32_t nr_unplaced;
	uint64_t unplaced_generation;	/* of its last label */
	uint64_t growing_to;		/* a resize to this had begun, and was not on offer */
};

struct pool_ledger {
	struct pool_ledger_data data;
	struct pool_file_name name;
	struct pool_file_name domain;
	int dir_fd;
	int fd;
	int marks[POOL_NR_MARKS];
};

/* A ledger as a reader finds it. @fd is for pool_ledger_marks(). */
struct pool_ledger_file {
	const char *dir;
	char name[POOL_NAME_MAX + 1];
	uid_t user;
	int fd;
	struct pool_ledger_data data;
};

/*
 * Visit those of this boot in @dir: only the pool @only's, unless that is NULL.
 * Returns false if some could not be opened.
 */
bool pool_each_ledger(const char *dir, const char *only,
		      void (*visit)(const struct pool_ledger_file *file, void *arg), void *arg);
/* Bit N is set if someone has enum pool_mark N of pool @id. */
unsigned int pool_ledger_marks(int fd, uint64_t id);
/* Whether the record's device is still there. If so, @device is its name. */
bool pool_record_device(const struct pool_record *record, char device[POOL_DEVICE_MAX]);
/* Whether the MR exists, or may on a device that cannot be opened. If so, @device is its name. */
bool pool_record_lives(const struct pool_record *record, char device[POOL_DEVICE_MAX]);
/*
 * Whether a label of version 1.1's has the path of this record's tags. Its servers passed a PD
 * on only under one path, but a pool in a file under any. So the label must name an MR of that PD.
 */
bool pool_label_places(const struct pool_label *label, const struct pool_ledger_data *data,
		       const struct pool_record *record);

/* Take that lock, with the fd that restricted clients are given. */
void pool_mark_mapped(int file);

/* The rest are for the server that has the name. */
void pool_ledger_init(struct pool_ledger *ledger);
/* Opens it, and keeps only the records that live. */
int pool_ledger_open(struct pool_ledger *ledger, int dir_fd, const char *name);
/* Replaces *@fd. Unless it is to be the @same, it is a domain that nobody is in. */
int pool_ledger_open_domain(struct pool_ledger *ledger, bool same, int *fd);
bool pool_ledger_removed(const struct pool_ledger *ledger);
void pool_ledger_add(struct pool_ledger *ledger, const struct pool_record *record);
/* Writes @data, having made the marks of its pool. */
int pool_ledger_write(struct pool_ledger *ledger);
/* Before another pool is written, whose holders must not share the marks of this one's */
void pool_ledger_drop_marks(struct pool_ledger *ledger);
/* Removes the file if nothing lives. Keeps errno and the last error. */
void pool_ledger_close(struct pool_ledger *ledger);

#endif /* POOL_LEDGER_H */
