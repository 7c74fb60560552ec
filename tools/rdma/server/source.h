/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a server has to offer: memory, and its registration on each adapter. */
#ifndef SERVER_SOURCE_H
#define SERVER_SOURCE_H

#include "../pool/mapping.h"
#include "../pool/proc.h"
#include "attr.h"

/* One registration. @mr and @fd are NULL and -1 together. */
struct pool_keys {
	struct ibv_mr *mr;
	int fd;
	struct proc_hold hold;
};

/**
 * struct pool_adapter - A device that the pool is wanted on
 * @listed: False in the one after the last
 * @spare: Nobody named it, and it has yet to be of use: the pool is whole without it
 * @asked: The name that the user gave it
 * @reg: What clients are told
 * @context: NULL while the device is not there
 * @name_fd: For pool_device_read_name()
 * @pd: NULL too if the device cannot share, and clients register for themselves
 * @keys: The registration on offer
 * @failures: Attempts to use the device since one succeeded
 * @pause: Ticks until the next
 */
struct pool_adapter {
	bool listed;
	bool spare;
	char asked[POOL_DEVICE_MAX];
	struct pool_reg reg;
	struct ibv_context *context;
	int name_fd;
	struct ibv_pd *pd;
	struct pool_keys keys;
	unsigned int failures;
	unsigned int pause;
};

/**
 * struct pool_source - The part that a pool's registrar and a relay have in common
 * @config: The server's
 * @offer: The full offer. Its export fds are the adapters', and the others its own.
 * @map: Its memory
 * @mrs: The MR of each of its registrations
 * @adapters: In the user's order
 * @nr_adapters: How many
 * @domain_fd: The file that names a registrar's PDs, or -1
 * @all_devices: Use every device that comes
 * @uninformed: Its offer comes from a server that does not say which devices it lacks
 * @registrations: How many it has made
 * @named: Its file was served by a path, which must go on leading to it
 * @audible: Whoever takes pages out of that file causes an inotify event
 * @watch_fd: Gets those, or is -1
 * @hugetlb: That file is on hugetlbfs, if @whole_at is set
 * @whole_at: The file's change time when the MRs were known to have its pages, or 0
 * @compare_after: Until this time, only a client or a request has those compared again
 * @unchecked: The errno that kept the last comparison from running, or 0
 * @changed: @offer is out of date, or clients have yet to be told of it
 */
struct pool_source {
	const struct pool_config *config;
	struct pool_offer offer;
	struct pool_mapping map;
	struct ibv_mr *mrs[POOL_MAX_DEVICES];
	struct pool_adapter adapters[POOL_MAX_DEVICES + 1];
	unsigned int nr_adapters;
	int domain_fd;
	bool all_devices;
	bool uninformed;
	unsigned int registrations;
	bool named;
	bool audible;
	int watch_fd;
	bool hugetlb;
	int64_t whole_at;
	int64_t compare_after;
	int unchecked;
	bool changed;
};

#define for_each_adapter(source) \
	for (struct pool_adapter *adapter = (source)->adapters; adapter->listed; adapter++)

/* Ticks to wait after one more failure, as registering a large pool takes long */
static inline unsigned int pool_pause(unsigned int failures)
{
	return failures < 6 ? 1U << failures : 64;
}

/* Those that release something keep errno and the last error. */

void pool_keys_drop(struct pool_keys *keys);
/* Registers in @adapter's PD, with IOVA 0. */
int pool_keys_make(struct pool_keys *keys, const struct pool_adapter *adapter, void *addr,
		   const struct pool_msg *msg);

/* Takes @context, which may be NULL after a failure, whatever the result. */
int pool_adapter_open(struct pool_adapter *adapter, struct ibv_context *context);
/* Takes the PD and the MR of the export fd @fd. */
int pool_adapter_import(struct pool_adapter *adapter, int fd);
void pool_adapter_close(struct pool_adapter *adapter);

void pool_source_init(struct pool_source *source, const struct pool_config *config);
/* A new adapter, whose device is not there yet; or NULL. */
struct pool_adapter *pool_source_add(struct pool_source *source, const char *name);
struct pool_adapter *pool_source_add_spare(struct pool_source *source, const char *name);
/* Stop offering the pool of that name, as it has lost pages, and let go of its MRs. */
void pool_source_damaged(struct pool_source *source, const char *pool);
/* Follow renames, and let go of devices that are being removed. */
void pool_source_check(struct pool_source *source);
/* Bring @offer and @mrs up to date with the adapters. */
void pool_source_describe(struct pool_source *source);
/* Before the offer gets another file */
void pool_source_forget_file(struct pool_source *source);
void pool_source_close(struct pool_source *source);

#endif /* SERVER_SOURCE_H */
