/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMD_KEEPER_H
#define CMD_KEEPER_H

#include <sys/types.h>

#include "../run/environment.h"

/*
 * Start the keeper of the last run in @env, and fill in how to reach it. It blanks
 * its copy of @args, so that it is not taken for the command. Dies on failure.
 */
pid_t keeper_start(struct run_env *env, char **args);

/* keeper_serve.c */

/**
 * struct keeper - What a keeper starts with
 * @env: Its run is the last
 * @listener: Its socket
 * @command: A pidfd of the command
 * @tally_fd: A memfd of a struct tally
 * @tally: That, mapped
 */
struct keeper {
	const struct run_env *env;
	int listener;
	int command;
	int tally_fd;
	struct tally *tally;
};

/* Returns when the command has exited and no process of the run is connected. */
void keeper_serve(const struct keeper *keeper);

#endif /* CMD_KEEPER_H */
