/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The last resort of a process that has closed one of the run's fds, and may not take
 * it from the keeper itself: as when it has changed its user. One datagram each way.
 */
#ifndef RUN_HATCH_H
#define RUN_HATCH_H

#include "environment.h"

/* Fills in how to reach it, and returns the keeper's socket, or -1. */
int hatch_open(struct run *run);
/* Answers one request, and never waits. */
void hatch_serve(const struct run *run, int sock);
/* Returns a close-on-exec copy of the keeper's @fd, or -1. Anyone may have sent it. */
int hatch_ask(const struct run *run, int fd);

#endif /* RUN_HATCH_H */
