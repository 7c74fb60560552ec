/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Each of these dies on failure. */
#ifndef CMD_KEEPER_H
#define CMD_KEEPER_H

#include "../pool/offer.h"
#include "../run/environment.h"

/* A copy of @fd, which may be -1, that both the command and the keeper will have */
struct run_fd keeper_bequeath(int fd);
/* The keeper is to hold @offer, and each that follows it. Returns the pool's shelf. */
struct run_fd keeper_add_pool(const char *dir, const char *name, const struct pool_offer *offer);
/*
 * Fill in the rest of @run, and start a keeper if it needs one. That blanks its copy
 * of @args, so that it is not taken for the command.
 */
void keeper_start(struct run *run, char **args);
/* The command could not be run, so there is nothing to sum up. */
void keeper_cancel(void);

#endif /* CMD_KEEPER_H */
