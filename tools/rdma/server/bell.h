/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A pipe whose read end goes out with an offer. Closing it tells all who have that offer. */
#ifndef SERVER_BELL_H
#define SERVER_BELL_H

#include "private.h"

struct pool_bell {
	struct pool_private private;
	int fd;		/* for clients, or -1 */
	int rope;
};

/* Ring it if it is there, and hang a new one. Returns 0, or -1 with errno set. */
int pool_bell_renew(struct pool_bell *bell);
void pool_bell_ring(struct pool_bell *bell);

#endif /* SERVER_BELL_H */
