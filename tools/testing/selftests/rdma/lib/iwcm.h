/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Connecting iWARP QPs, for conn.c. librdmacm opens a context and a PD of its
 * own and keeps them across fork(), where they would upset every count and
 * delay device removal, so this talks to the kernel's CM itself.
 */
#ifndef RDMA_LIB_IWCM_H
#define RDMA_LIB_IWCM_H

#include <netinet/in.h>
#include <stdint.h>

/* An fd for one connection. Closing it disconnects. */
int iwcm_open(void);
/* Stores the port that it was given in @addr. */
int iwcm_listen(int fd, struct sockaddr_in *addr);
int iwcm_connect(int fd, const struct sockaddr_in *src, const struct sockaddr_in *dst,
		 uint32_t qpn, uint8_t depth);
int iwcm_accept(int fd, uint32_t qpn, uint8_t depth);
int iwcm_wait_established(int fd);

#endif /* RDMA_LIB_IWCM_H */
