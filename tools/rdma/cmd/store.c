// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Keeping a pool in systemd's fd store. Outside a service this does nothing. */
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "../pool/fd.h"
#include "cmd.h"
#include "serve.h"

#define STORE	"FDSTORE=1\nFDPOLL=0\nFDNAME="
#define REMOVE	"FDSTOREREMOVE=1\nFDNAME="

/* The library has already found, and copied, whatever it needs of them. */
bool store_forget_inherited(void)
{
	int count = sd_listen_fds(0);

	for (int i = 0; i < count; i++)
		close(SD_LISTEN_FDS_START + i);
	return count > 0;
}

/*
 * The server can be killed between any two of these messages, so the store has a
 * spare file and label meanwhile. systemd ignores a file that it has already, so
 * those are opened afresh.
 */
void store_update(struct rdma_share_server *server)
{
	const int *fds;
	int count = rdma_share_server_state(server, &fds), spare[2];

	if (!getenv("NOTIFY_SOCKET"))
		return;
	if (count) {
		for (int i = 0; i < 2; i++)
			spare[i] = pool_reopen(fds[i], O_RDONLY);
		if (spare[0] >= 0 && spare[1] >= 0)
			sd_pid_notify_with_fds(0, 0, STORE "spare", spare, 2);
		pool_close(&spare[0]);
		pool_close(&spare[1]);
	}
	sd_notify(0, REMOVE "pool");
	if (count && sd_pid_notify_with_fds(0, 0, STORE "pool", fds, count) < 0)
		cmd_note("cannot use the fd store; the pool may last only while it has holders");
	else
		sd_notify(0, REMOVE "spare");
}
