// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Serve a pool from a program's own event loop.
 *
 *	cc server.c -o server $(pkg-config --cflags --libs rdma-share)
 *	./server NAME [DEVICE]
 */
#include <err.h>
#include <poll.h>
#include <string.h>
#include <rdma-share/pool.h>

int main(int argc, char **argv)
{
	struct rdma_share_serve_attr attr = {
		.flags = RDMA_SHARE_SERVE_FALLBACK,
		.size = 4 << 20,
		.device = argc > 2 ? argv[2] : NULL,
	};
	struct rdma_share_server *server = rdma_share_serve(argv[1], &attr);
	struct pollfd ready = { .events = POLLIN };

	if (!server)
		errx(1, "%s", rdma_share_last_error());
	strcpy(rdma_share_server_pool(server)->addr, "hello from the server");

	ready.fd = rdma_share_server_fd(server);
	while (!rdma_share_server_dispatch(server))
		poll(&ready, 1, -1);
	errx(1, "%s", rdma_share_last_error());
}
