/* SPDX-License-Identifier: GPL-2.0 */
/* What rdma(8) does, without the cost of running it. */
#ifndef RDMA_LIB_NLDEV_H
#define RDMA_LIB_NLDEV_H

#include <stdbool.h>
#include <stdint.h>

struct nldev_counts {
	long pds;
	long mrs;
	long cqs;
	long qps;
};

int nldev_link_add(const char *name, const char *driver, const char *netdev);
int nldev_link_del(uint32_t index);
int nldev_driver_id(uint32_t index, uint32_t *driver_id);
int nldev_counts(uint32_t index, struct nldev_counts *counts);
/* Dumps with an RDMA_NLDEV_CMD_RES_*_GET, and returns the number of entries. */
int nldev_dump(uint32_t index, unsigned int cmd);
int nldev_move(uint32_t index, int netns_fd);
int nldev_get_netns_shared(bool *shared);
int nldev_set_netns_shared(bool shared);

#endif /* RDMA_LIB_NLDEV_H */
