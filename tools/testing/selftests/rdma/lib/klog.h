/* SPDX-License-Identifier: GPL-2.0 */
/* Many bugs show only as a report in the kernel's log. */
#ifndef RDMA_LIB_KLOG_H
#define RDMA_LIB_KLOG_H

/* Copies of the fd share one position. */
int klog_open(void);
/* Moves to the end. */
void klog_skip(int fd);
/* Reads on to the end. Prints each warning or bug, and returns how many. */
int klog_reports(int fd);

#endif /* RDMA_LIB_KLOG_H */
