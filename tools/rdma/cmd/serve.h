/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMD_SERVE_H
#define CMD_SERVE_H

#include <stdbool.h>
#include <rdma-share/pool.h>

struct serve_options {
	const char *name;
	struct rdma_share_serve_attr attr;
	uint32_t wait_seconds;
	bool wait_for_file;
	bool progress;
};

/* serve_options.c */
void serve_parse(struct serve_options *options, int argc, char **argv);
extern const char serve_help[];

/* store.c: systemd's fd store */
/* Returns whether there were any. */
bool store_forget_inherited(void);
void store_update(struct rdma_share_server *server);

#endif /* CMD_SERVE_H */
